"""Read one cell as a number, a yes or no, a date or a time of day."""

import re
from datetime import UTC, datetime
from math import nan

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
    | {"?", ".", "-", "--", "–", "—"}
)
CURRENCIES = "$€£¥₹"

_DECORATED = re.compile(
    rf"([-+]?)(?:[{CURRENCIES}]\s?)?([-+]?)([\d.,][\d.,'’\s]*?(?:[eE][-+]?\d+)?)"
    rf"\s?([%{CURRENCIES}]?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_ISO_DATE = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)([T ].+)?")
_CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?([ap]m)?", re.IGNORECASE)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
LOCAL_DATE = re.compile(
    rf"(?:\d\d?([-/. ])(?:\d\d?|{_MONTH})\1|{_MONTH} \d\d?,? )(?:\d\d|\d{{4}})(?:,? .+)?",
    re.IGNORECASE,
)


def read_number(text: str, mark: str) -> float:
    """Read `text` with `mark` as its decimal mark; NaN if it is no number that way."""
    if len(text) > 400 or "_" in text:
        return nan
    if ("," if mark == "." else ".") not in text:
        try:
            return float(text.replace(",", "."))
        except ValueError:
            pass
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    outer = _DECORATED.fullmatch(text.replace("−", "-"))
    if not outer or (outer[1] and outer[2]):
        return nan
    inner = _DIGITS[mark].fullmatch(outer[3])
    if not inner or not (inner[1] or inner[2]):
        return nan
    whole = "".join(filter(str.isdigit, inner[1]))
    value = float(f"{outer[1]}{outer[2]}{whole}.{inner[2] or 0}{inner[3] or ''}")
    return value / 100 if outer[4] == "%" else value


def read_flag(text: str) -> float:
    """1 for true or yes, 0 for false or no, else NaN."""
    return _FLAGS.get(text.casefold(), nan)


def read_date(text: str) -> float:
    """Days since 1970 for a date written year first (UTC unless it has an offset), else NaN."""
    parts = _ISO_DATE.fullmatch(text)
    if not parts:
        return nan
    try:
        moment = datetime.fromisoformat(f"{parts[1]}-{parts[3]:0>2}-{parts[4]:0>2}{parts[5] or ''}")
    except ValueError:
        return nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400


def read_time(text: str) -> float:
    """Hours since midnight for `13:05` or `1:05 PM`, else NaN."""
    parts = _CLOCK.fullmatch(text)
    if not parts:
        return nan
    hour = int(parts[1])
    if parts[4]:
        hour = hour % 12 + 12 * (parts[4].lower() == "pm")
    return hour + int(parts[2]) / 60 + float(parts[3] or 0) / 3600


def natural_order(key: str) -> tuple[bool, float, str]:
    """Numbers by value, then words by alphabet, which puts no before yes and false before true."""
    value = read_number(key, ".")
    return (True, 0.0, key) if value != value else (False, value, key)
