"""Read text as dates, times of day and durations. Each reader gives NaN for any other text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spurious.core.arrays import Floats
from spurious.tables.cells import Texts

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_SECOND, _HALF = r"(?P<s>[0-5]\d(?:[.,]\d+)?)", r"[\s\pZ]?(?:(?P<half>[ap])\.?m\.?)?"
_DAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]? )?"
    r"(?P<y>\d{4})(?:[-/]|[.年년] ?)(?P<m>\d\d?)(?:[-/]|[.月월] ?)(?P<d>\d\d?)[.日일]?"
)
_MOMENT = (
    rf"(?:(?:[t_]|,? +)(?P<h>\d\d?)(?::?(?P<min>[0-5]\d)(?::?{_SECOND})?)?{_HALF})?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zh>\d\d?)(?::?(?P<zm>\d\d))?(?: \w+|\[.*\])?)?"
)
YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?[T ]\d\d?:.*"
LOCAL_DATE = (
    rf"(?i:(?:[a-z]{{3,9}},? )?(?:\d\d?(?:st|nd|rd|th)?[-/. ]{_MONTH}[-/. ]|{_MONTH} +\d\d?,? "
    rf"|\d\d?(?:{'|'.join(_MONTHS)})"
    r"|\d\d?(?:-\d\d?-|/\d\d?/|\. ?\d\d?\. ?| \d\d? ))(?:\d\d|\d{4})(?:(?:,? |:).+)?)"
)


def dates(texts: Texts) -> Floats:
    """Days since 1970 for a date written year first, in UTC unless it has an offset."""
    for pair in [
        (r"^(\d{4}):?(\d\d):?(\d\d)(T|[ _]\d\d[-.:]?\d\d)", r"\1-\2-\3\4"),
        (r"^(\d{4}.\d\d.\d\d)[-T _](\d\d)[-.](\d\d)[-.](\d\d)", r"\1 \2:\3:\4"),
    ]:
        texts = pc.replace_substring_regex(texts, *pair)
    if pc.any(pc.match_substring_regex(texts, r"^\d{4}[-/. ][A-Za-z]")).as_py():
        for number, name in enumerate(_MONTHS, 1):
            spelt = rf"(?i)^(\d{{4}})[-/. ]{name}[a-z]*[-/. ]"
            texts = pc.replace_substring_regex(texts, spelt, rf"\1-{number}-")
    part = _parts(texts, _DAY + _MOMENT)
    month = np.nan_to_num(12 * (part["y"] - 1970) + part["m"] - 1).astype(int).astype("M8[M]")
    first, after = (start.astype("M8[D]").astype(float) for start in (month, month + 1))
    day, hours = first + part["d"] - 1, _hours(part)
    real = (part["m"] >= 1) & (part["m"] <= 12) & (first <= day) & (day < after) & (hours <= 24)
    offset = np.where(part["sign"], -1, 1) * (part["zh"] + part["zm"] / 60)
    return np.where(real, day + (hours - offset) / 24, np.nan)


def times(texts: Texts) -> Floats:
    """Hours since midnight for `13:05` or `1:05 PM`."""
    return _hours(_parts(texts, rf"(?P<h>\d\d?):(?P<min>[0-5]\d)(?::{_SECOND})?{_HALF}"))


def durations(texts: Texts) -> Floats:
    """Seconds for `1 days 02:00:00`, as pandas and Python write a duration."""
    part = _parts(texts, rf"(?P<d>-?\d+) days?,? \+?(?P<h>\d\d?):(?P<min>\d\d):{_SECOND}")
    return 86400 * part["d"] + 3600 * part["h"] + 60 * part["min"] + part["s"]


def _hours(part: dict[str, Floats]) -> Floats:
    hour = np.where(part["half"] > 0, part["h"] % 12 + 12 * (part["half"] - 1), part["h"])
    return hour + part["min"] / 60 + part["s"] / 3600


def _parts(texts: Texts, pattern: str) -> dict[str, Floats]:
    """Return each named group as numbers: 0 if it is left out, and NaN if nothing matches."""
    found, parts = pc.extract_regex(texts, f"(?i)^{pattern}$"), {}
    for field, group in zip(found.type, found.flatten(), strict=True):
        if words := {"half": ["", "a", "p"], "sign": ["-"]}.get(field.name):
            group = pc.index_in(pc.utf8_lower(group), pa.array(words, group.type))
            group = group.is_valid() if field.name == "sign" else group
        else:
            group = pc.utf8_lpad(pc.replace_substring(group, ",", "."), 1, "0")
        parts[field.name] = np.asarray(group.cast(pa.float64()))
    return parts
