"""Checks on the names and numbers that a holdout's methods take."""

import math
from numbers import Real

from spurious.core.errors import InputError, option
from spurious.tables.text import printed, quote

LONGEST_NAME = 1000


def require_name(name: object) -> None:
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(
            f"a model's name is 1 to {LONGEST_NAME:,} printable characters, not {quote(name)}"
        )


def require_pair(new: str, old: str) -> None:
    require_name(new)
    require_name(old)
    if new == old:
        raise InputError(f"{quote(new)} cannot be compared with itself")


def number(name: str, value: object) -> float:
    """Return the number that `value` prints as: a float32 of 0.7 is 0.7."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{option(name)} must be a finite number, not {value!r}")
    return printed(value)
