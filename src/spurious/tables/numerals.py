"""Read text as numbers, under one decimal convention for a column."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spurious.core.arrays import Floats
from spurious.tables.cells import TEXT, Texts, matching
from spurious.tables.text import fold, quote
from spurious.tables.times import durations

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
    | {"?", ".", "-", "--", "–", "—"}
)
CURRENCY = (
    r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|CZK"
    r"|(?:[kK]r|Rs|Fr)\.?|zł|Kč|Ft)"
)
_NEVER_GROUPED_BY_POINTS = (
    r"(?:US|AU?|CA?|NZ|HK|S|NT|MX)?\$|[£¥￥₹₩₪฿₱]|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs"
)
_SPACE, _POWER = r"[\s\pZ]", r"(?:[eE][-+]?\d+)?"


def _decorated(digits: str) -> str:
    before, after = f"(?:{CURRENCY}{_SPACE}?)?", f"(?:{_SPACE}?(?:%|{CURRENCY}))?"
    amount = f"(?:{digits}){_POWER}{after}"
    return rf"(?:[-+−]?{before}|{before}[-+−]){amount}|\({before}{amount}\)|{before}(?:{digits})-"


def _grouped(mark: str, group: str) -> str:
    thousands = rf"[1-9]\d{{0,2}}(?:[{group}'’\s\pZ]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    return rf"(?:\d+|{thousands}|{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+"


_PLAIN = {m: rf"[-+]?(?:(?:\d+[{m}]?\d*|[{m}]\d+){_POWER}|(?i:inf(?:inity)?))" for m in ".,"}
_WRITTEN = {mark: _decorated(_grouped(mark, group)) for mark, group in (".,", ",.")}
SURELY_DECIMAL = {
    mark: _decorated(rf"[\d{group}'’\s\pZ]+[{mark}](?:\d\d?|\d{{4,}})|0[{mark}]\d+")
    for mark, group in (".,", ",.")
}


def numerals(texts: Texts | Sequence[str], mark: str = ".") -> Floats:
    """Read each text by itself, with this decimal mark; NaN if it is no number that way."""
    texts = pa.array(texts, TEXT) if isinstance(texts, Sequence) else texts
    values = np.full(len(texts), np.nan)
    plain = matching(texts, _PLAIN[mark])
    values[plain] = _cast(texts.filter(plain))
    if plain.all():
        return values
    rest, places = _in_ascii_digits(texts.filter(~plain)), np.flatnonzero(~plain)
    values[places] = durations(rest)
    written = matching(rest, _WRITTEN[mark])
    if written.any():
        rest = pc.replace_substring(rest.filter(written), "−", "-")
        signed = pc.replace_substring_regex(rest, r"^\((.*)|^(.*)-$", r"-\1\2")
        bare = pc.replace_substring_regex(signed, rf"{CURRENCY}|[^-+\deE{mark}]", "")
        values[places[written]] = _cast(bare) / np.where(matching(rest, r".*%\)?"), 100, 1)
    return values


def _cast(texts: Texts) -> Floats:
    return np.asarray(pc.replace_substring(texts, ",", ".").cast(pa.float64()))


def _in_ascii_digits(texts: Texts) -> Texts:
    foreign = texts.filter(matching(texts, r".*[^\P{Nd}0-9].*"))
    for mark in set("".join(foreign.to_pylist())):
        plain = str(int(mark)) if mark.isdecimal() else {"．": ".", "，": ",", "－": "-"}.get(mark)
        texts = pc.replace_substring(texts, mark, plain) if plain else texts
    return texts


def among(texts: Texts, words: Sequence[str] | frozenset[str]) -> NDArray[np.bool_]:
    """Return which texts are one of these words, whatever the case."""
    listed = pa.array([form for word in words for form in (fold(word), word.lower())], TEXT)
    return np.asarray(pc.is_in(pc.utf8_lower(texts), listed), bool)


def flags(texts: Texts) -> Floats:
    """1 for true or yes, 0 for false or no, else NaN."""
    return np.select([among(texts, ["true", "yes"]), among(texts, ["false", "no"])], [1, 0], np.nan)


def sentinels(missing: Sequence[str]) -> Floats:
    """Return the numbers, such as -999, among the words declared missing."""
    numbers = numerals([word.strip() for word in missing]) if missing else np.empty(0)
    return numbers[~np.isnan(numbers)]


def natural_order(keys: Sequence[str]) -> list[tuple[bool, float, str]]:
    """Sort keys: numbers by value, then words by alphabet, which puts no before yes."""
    values = numerals(keys)
    return list(zip(np.isnan(values).tolist(), np.nan_to_num(values).tolist(), keys, strict=True))


class Reading(NamedTuple):
    """Cells as numbers, with all that a caller may want to refuse them for."""

    values: Floats
    """NaN where a cell is missing or stray."""
    stray: NDArray[np.bool_]
    """Which cells hold neither a number nor a missing marker."""
    unsure: NDArray[np.bool_]
    """Which cells read two ways, with nothing to settle them."""
    witnesses: NDArray[np.bool_]
    """If some cell reads two ways and was read with a decimal comma, the cells that show why."""
    mixture: str | None = None
    """What the column mixes, if that makes its numbers meaningless."""


def read_numbers(
    texts: Texts, decimal: str | None, doubt_points: Callable[[], bool], missing: Sequence[str]
) -> Reading:
    """Read a column's texts. Without `decimal`, those that read only one way settle the rest."""
    point, comma = numerals(texts, "."), numerals(texts, ",")
    absent = among(texts, MISSING | set(missing))
    absent |= np.isin(point, marks := sentinels(missing)) | np.isin(comma, marks)
    point[absent] = comma[absent] = np.nan
    only_point = ~np.isnan(point) & np.isnan(comma)
    only_comma = np.isnan(point) & ~np.isnan(comma)
    two_ways = (point < comma) | (point > comma)
    mark = decimal or ("," if only_comma.any() and not only_point.any() else ".")
    values, mixture = comma if mark == "," else point, None
    priced = matching(texts, f".*{CURRENCY}.*")
    unsure = witnesses = np.zeros(len(texts), bool)
    if decimal is None and only_point.any() and only_comma.any():
        first, second = (quote(texts[only.argmax()]) for only in (only_point, only_comma))
        mixture = f"decimal marks, as in {first} and {second}; write them one way"
        values = np.where(only_comma, comma, point)
    elif decimal is None and two_ways.any() and not only_point.any():
        if mark == ",":
            witnesses = only_comma
        else:  # Those who write the currency last mostly group with points.
            doubted = matching(texts, rf".*,.*|.*{CURRENCY}")
            safe = matching(texts, rf"[-+−(]?(?:{_NEVER_GROUPED_BY_POINTS}).*")
            unsure = two_ways & (doubted | (priced & ~safe) | doubt_points())
    prices = texts.filter(priced & ~np.isnan(values))
    signs = pc.extract_regex(prices, f"(?P<sign>{CURRENCY})").field(0).unique().to_pylist()
    if len(signs) > 1:
        mixture = f"the currencies {' and '.join(signs[:5])}; convert it to one"
    return Reading(values, np.isnan(values) & ~absent, unsure, witnesses, mixture)
