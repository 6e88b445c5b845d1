"""Checks on the numbers that callers pass, each refusing with the name and the value."""

import math
from numbers import Integral, Real

from spurious.core.errors import InputError, option


def require_count(name: str, value: object, *, least: int = 1, most: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{_named(name)} must be a whole number of at least {least}, got {value!r}"
        )
    if most is not None and int(value) > most:
        raise InputError(f"{_named(name)} is limited to {most:,}, got {int(value):,}")


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{_named(name)} must be a positive, finite number, got {value!r}")


def require_not_nan(name: str, value: float) -> None:
    """Nothing exceeds NaN, so as a limit it would pass everything."""
    if math.isnan(value):
        raise InputError(f"{_named(name)} must be a number, got {value!r}")


def require_probability(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{_named(name)} must lie strictly between 0 and 1, got {value!r}")


def failure_prob_at(confidence: float) -> float:
    """Return 1 − confidence, rounded down."""
    require_probability("confidence", confidence)
    return math.nextafter(1 - float(confidence), 0)


def _named(name: str) -> str:
    return option(name) if name.isidentifier() else name
