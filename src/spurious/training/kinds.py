"""Decide from the open rows what a column holds, and read it as that kind."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError
from spurious.tables import _limits
from spurious.tables._numerals import LOCAL_DATE, MISSING, read_date, read_flag, read_time
from spurious.tables.table import Column
from spurious.tables.text import fold, label_key, quote

CATEGORY = "category"
_READERS = {"flag": read_flag, "date": read_date, "time": read_time}
MEASURED = ("number", *_READERS)
_NOUNS = {"flag": "yes or no", "date": "a date such as 2024-01-31", "time": "a time such as 13:05"}
_PADDED = re.compile(r"0\d\d+")
_TOO_LONG_FOR_A_FLOAT = re.compile(r"\d{20,}")


def kind_of(column: Column, open_rows: Indices, missing: Sequence[str]) -> str:
    """Return the kind that the open rows show. Other rows can only cause a refusal."""
    if column.stored_numbers is not None:
        return "flag" if column.stored_numbers.dtype.kind == "b" else "number"
    reading = column.reading(missing)
    advice = "correct it, or pass --missing WORD, --categorical COLUMN or --drop COLUMN"
    if not np.isin(reading.stray, open_rows).any():
        present = open_rows[~np.isnan(reading.values[open_rows])]
        if not len(present):
            return "number"  # Nothing but gaps: there is no type to hold other rows to.
        if all(isinstance(column.value(row), bool) for row in present):
            return "flag"
        if _are_codes(column, present):
            return CATEGORY
        column.checked(missing, open_rows=open_rows, advice=advice)
        return "number"

    texts, codes = column.distinct()
    markers = MISSING | {fold(word) for word in missing}
    counts = np.bincount(codes[open_rows], minlength=len(texts))
    seen = {texts[i]: counts[i] for i in np.flatnonzero(counts) if fold(texts[i]) not in markers}
    if all(read_flag(text) >= 0 for text in seen):
        return "flag"
    for kind in ("date", "time"):
        readable = sum(n for text, n in seen.items() if not np.isnan(_READERS[kind](text)))
        if 2 * readable > sum(seen.values()):
            check(column, kind, missing, advice)
            return kind
    if 2 * sum(n for text, n in seen.items() if LOCAL_DATE.fullmatch(text)) > sum(seen.values()):
        row = next(i for i, code in enumerate(codes) if LOCAL_DATE.fullmatch(texts[code]))
        raise column.refusal(
            row,
            "is a date in a local format; write it year first "
            "(2024-01-31), or pass --drop COLUMN or --categorical COLUMN",
        )
    numeric = codes[~np.isnan(reading.values)]
    words = len(np.unique(codes[reading.stray]))
    if len(numeric) >= len(reading.stray) or len(np.unique(numeric)) > 3 * words:
        column.checked(missing, advice=advice)
    return CATEGORY


def _are_codes(column: Column, rows: Indices) -> bool:
    """Whether digits are names (`007`, a 20-digit id) and not amounts."""
    if not all(str(column.value(row)).isdigit() for row in rows[:20]):
        return False
    distinct = set(column.text()[rows])
    if not all(text.isdigit() for text in distinct):
        return False
    if any(map(_TOO_LONG_FOR_A_FLOAT.fullmatch, distinct)):
        return True
    # Many padded values, such as the times 0530 and 1745, serve better as amounts.
    return len(distinct) <= 100 and any(map(_PADDED.fullmatch, distinct))


def check(column: Column, kind: str, missing: Sequence[str], advice: str) -> None:
    """Refuse a cell that is neither of this kind nor missing."""
    if kind == "number":
        if column.stored_numbers is None:
            column.checked(missing, advice=advice)
        return
    texts, codes = column.distinct()
    markers = MISSING | {fold(word) for word in missing}
    present = np.array([fold(text) not in markers for text in texts], bool)
    stray = present[codes] & np.isnan(measure(column, kind, missing))
    if stray.any():
        raise column.refusal(int(stray.argmax()), f"is not {_NOUNS[kind]}; {advice}")


def measure(column: Column, kind: str, missing: Sequence[str]) -> NDArray[Any]:
    """Return the column as amounts, NaN where a cell is not of this kind. Never raises."""
    stored = column.stored_numbers
    if stored is not None and kind in ("number", "flag"):
        return stored
    if kind == "number":
        return column.reading(missing).values
    texts, codes = column.distinct()
    markers = {fold(word) for word in missing}
    read = _READERS[kind]
    values: Floats = np.array([np.nan if fold(text) in markers else read(text) for text in texts])
    if kind == "flag":
        for place, text in enumerate(texts):
            if label_key(text) in ("0", "1"):
                values[place] = float(label_key(text))
    return values[codes]


def category_key(text: str) -> str:
    """Identify `Paris` with `PARIS` and `1.0` with `1`. In codes such as `Aa`, case counts."""
    key = label_key(text)
    return text if len(text) <= 2 and text.isalpha() and key != "no" else key


def count_categories(
    column: Column, open_rows: Indices, missing: Sequence[str], declared: bool
) -> dict[str, int]:
    """Count the open rows of each category, in sorted order. An id-like column is refused."""
    texts, codes = column.distinct()
    present = len(codes) - (int((codes == texts.index("")).sum()) if "" in texts else 0)
    if len(texts) > _limits.MAX_CATEGORIES:
        raise InputError(
            f"column {quote(column.name)} has {len(texts):,} different values, past the limit of "
            f"{_limits.MAX_CATEGORIES:,} categories; if it is an id or free text, --drop it"
        )
    if not declared and present >= 10 and len(texts) - ("" in texts) >= 0.9 * present:
        raise InputError(
            f"column {quote(column.name)} looks like an id or free text: nearly every value is "
            "different; --drop it, or keep it with --categorical"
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
    found = [places.get("" if fold(text) in markers else category_key(text), -1) for text in texts]
    return np.array(found, np.int32)[codes]
