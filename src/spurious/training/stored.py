"""Read fields of a saved model, refusing any that is absent or of the wrong kind."""

import sys
from typing import Any

from spurious.core.errors import InputError


def damaged(key: str) -> InputError:
    return InputError(f"the saved model is damaged: {key!r} is missing or invalid; fit it again")


def field(record: object, key: str, *types: type) -> Any:
    """Return `record[key]`, whose type must be one of `types`."""
    if not isinstance(record, dict) or key not in record or type(record[key]) not in types:
        raise damaged(key)
    return record[key]


def items(record: object, key: str, *types: type) -> tuple[Any, ...]:
    """Return the list `record[key]`, each of whose items must have one of `types`."""
    values = field(record, key, list)
    if any(type(value) not in types for value in values):
        raise damaged(key)
    return tuple(values)


def number(record: object, key: str, *, positive: bool = False) -> float:
    """Return the finite number `record[key]`."""
    value = field(record, key, int, float)
    if not abs(value) <= sys.float_info.max or (positive and value <= 0):
        raise damaged(key)
    return float(value)
