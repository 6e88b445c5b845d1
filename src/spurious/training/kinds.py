"""Decide from the open rows what a column holds, and read it as that kind."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError, option
from spurious.tables.cells import Texts, matching
from spurious.tables.numerals import CURRENCY, MISSING, among, flags, sentinels
from spurious.tables.table import Column
from spurious.tables.text import category_key, fold, label_key, quote, respelt
from spurious.tables.times import LOCAL_DATE, YEAR_FIRST, dates, times

MAX_CATEGORIES = 1_000
CATEGORY = "category"
MEASURED = ("number", "flag", "date", "time")
_NOUNS = {"flag": "yes or no", "date": "a date such as 2024-01-31", "time": "a time such as 13:05"}
_OTHERWISE = f"or else {option('drop')} the column, or pass {option('categorical')}"
_DIGITS = r"-?\d[\d.,'’ ]*"
_MONEY = rf"{CURRENCY}|Rp\.?|RM|K[Ss]h|S/\.?|(?i:usd|eur|gbp|chf|jpy|inr|aed|sar|mxn|zar|idr|rub)"
_WITH_UNIT = (
    rf"{_DIGITS}(?:[\pL°][\pL./²³]{{0,7}}| \pL[\pL./²³ ]{{0,19}})|(?:{_MONEY}) ?{_DIGITS}\D{{0,20}}"
    rf"|[A-Z]{{3}} {_DIGITS}|\pL{{1,3}}\.? ?\d+[.,]\d+"
)
_FEW_AMOUNTS = 20


def kind_of(column: Column, open_rows: Indices, missing: Sequence[str]) -> str:
    """Return the kind that the open rows show. Other rows can only cause a refusal."""
    if column.stored_numbers is not None:
        return "flag" if column.stored_numbers.dtype.kind == "b" else "number"
    advice = (
        f"correct it, {option('drop')} the column, or pass {option('missing')} or "
        f"{option('categorical')}"
    )
    reading, (texts, codes) = column.reading(missing), column.dictionary
    numeric = ~np.isnan(reading.values)
    worded = bool(reading.stray[open_rows].any())
    present = open_rows[numeric[open_rows] | reading.stray[open_rows]]
    counts = np.bincount(codes[present], minlength=len(texts))
    seen, counts = texts.filter(counts > 0), counts[counts > 0]
    if not len(seen):
        return "number"  # Nothing but gaps: there is no type to hold other rows to.
    if not np.isnan(flags(seen)).any():
        return "flag"
    if not worded:
        if _are_codes(seen):
            return CATEGORY
        column.checked(missing, open_rows=open_rows, advice=advice)
        return "number"

    def mostly(found: NDArray[np.bool_]) -> bool:
        return bool(2 * counts[found].sum() > counts.sum())

    def refuse(pattern: str, reason: str) -> InputError:
        row = int(column.each(partial(matching, pattern=pattern)).argmax())
        return column.refusal(row, f"{reason}, {_OTHERWISE}")

    # A sample is enough to tell a kind, which `check` then holds every cell to.
    every, seen, counts = seen, seen[:5000], counts[:5000]
    for kind, found in [
        ("date", ~np.isnan(dates(seen)) | matching(seen, YEAR_FIRST)),
        ("time", ~np.isnan(times(seen))),
    ]:
        if mostly(found):
            check(column, kind, missing, advice)
            return kind
    if mostly(matching(seen, LOCAL_DATE)):
        raise refuse(LOCAL_DATE, "is a date in a local format; write it year first (2024-01-31)")
    if len(every) > _FEW_AMOUNTS and mostly(matching(seen, _WITH_UNIT)) and _one_unit(seen):
        raise refuse(_WITH_UNIT, "is a number with a unit; write the number alone")
    numbers, words = (np.count_nonzero(np.bincount(codes[m])) for m in (numeric, reading.stray))
    if numeric.sum() >= reading.stray.sum() or numbers > 3 * words:
        column.checked(missing, advice=advice)
    return CATEGORY


def _are_codes(seen: Texts) -> bool:
    """Whether digits are names (`007`, a 20-digit id) and not amounts."""
    if not matching(seen, r"\d+").all():
        return False
    # Many padded values, such as the times 0530 and 1745, serve better as amounts.
    return bool(matching(seen, r"\d{20,}" + (r"|0\d\d+" if len(seen) <= 100 else "")).any())


def _one_unit(seen: Texts) -> bool:
    """Whether most texts differ only in their number, as `70 kg` and `82 kg` do, but not seats."""
    units = pc.value_counts(pc.replace_substring_regex(seen, _DIGITS, "")).field("counts")
    return bool(2 * pc.max(units).as_py() > len(seen))


def check(column: Column, kind: str, missing: Sequence[str], advice: str) -> None:
    """Refuse a cell that is neither of this kind nor missing."""
    if kind == "number":
        if column.stored_numbers is None:
            column.checked(missing, advice=advice)
        return
    present = ~column.each(partial(among, words=MISSING | set(missing)))
    stray = present & np.isnan(measure(column, kind, missing))
    if stray.any():
        raise column.refusal(int(stray.argmax()), f"is not {_NOUNS[kind]}; {advice}")


def measure(column: Column, kind: str, missing: Sequence[str]) -> NDArray[Any]:
    """Return the column as amounts, NaN where a cell is not of this kind. Never raises."""
    stored = column.stored_numbers
    if stored is not None and (
        kind == "flag" or (kind == "number" and not sentinels(missing).size)
    ):
        return stored
    if kind == "number":
        return column.reading(missing).values
    values = column.each(_READERS[kind])
    return np.where(column.each(partial(among, words=missing)), np.nan, values)


def _flags_or_bits(texts: Texts) -> Floats:
    bits = [matching(texts, rf"\+?{bit}(?:\.0+|,00?)?") for bit in "01"]
    return np.select(bits, [0, 1], flags(texts))


_READERS = {"flag": _flags_or_bits, "date": dates, "time": times}


def count_categories(
    column: Column, open_rows: Indices, missing: Sequence[str], declared: bool
) -> dict[str, int]:
    """Count the open rows of each category, in sorted order. An id-like column is refused."""
    if (count := len(column.dictionary[0])) > MAX_CATEGORIES:
        raise InputError(
            f"column {quote(column.name)} has {count:,} different values, past the limit of "
            f"{MAX_CATEGORIES:,} categories; if it is an id or free text, {option('drop')} it"
        )
    texts, codes = column.distinct()
    present = len(codes) - (int((codes == texts.index("")).sum()) if "" in texts else 0)
    if not declared and present >= 10 and len(texts) - ("" in texts) >= 0.9 * present:
        raise InputError(
            f"column {quote(column.name)} looks like an id or free text: nearly every value is "
            f"different; {option('drop')} it, or keep it with {option('categorical')}"
        )
    markers = {fold(word) for word in missing}
    counts = np.bincount(codes[open_rows], minlength=len(texts)).tolist()
    spellings: dict[str, str] = {}
    totals: dict[str, int] = {}
    for text, count in sorted(zip(texts, counts, strict=True), key=lambda p: (-p[1], p[0])):
        if count:
            text = "" if fold(text) in markers else text
            name = spellings.setdefault(category_key(text), text)
            totals[name] = totals.get(name, 0) + count
    return dict(sorted(totals.items(), key=lambda pair: (fold(pair[0]), pair[0])))


def category_codes(column: Column, levels: Sequence[str], missing: Sequence[str]) -> NDArray[Any]:
    """Return each row's place among `levels`, or -1."""
    texts, codes = column.distinct()
    markers = {fold(word) for word in missing}
    places = {category_key(level): place for place, level in enumerate(levels)}
    loose: dict[str, int] = {}
    for place, key in enumerate(map(_loose_key, levels)):
        loose[key] = -1 if key in loose else place
    texts = ["" if fold(text) in markers else text for text in texts]
    found = [places.get(category_key(text), loose.get(_loose_key(text), -1)) for text in texts]
    return np.array(found, np.int32)[codes]


def _loose_key(text: str) -> str:
    """A saved model may have one level for `a1` and `A1`, but never for `a` and `A`."""
    return category_key(text) if text.isalpha() else label_key(respelt(text))
