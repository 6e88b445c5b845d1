"""Slice columns: a code for each row, and names in a space whose size tells nothing of them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Indices
from spurious.core.errors import InputError, option
from spurious.tables.frames import as_table
from spurious.tables.table import Column
from spurious.tables.text import category_key, quote

MOST_VALUES = 1000
_NAME_BYTES = 60_000


def slice_columns(slices: Any, rows: int) -> dict[str, Column]:
    """Read a frame, or a mapping from names to columns."""
    if slices is None or (isinstance(slices, Mapping) and not slices):
        return {}
    if not (isinstance(slices, Mapping) or hasattr(slices, "columns")):
        raise InputError(f"{option('slices')} takes named columns, as in {{'region': regions}}")
    table = as_table(slices)
    if len(table) != rows:
        raise InputError(f"the slice columns have {len(table):,} rows, not {rows:,}")
    return {name: table.column(name) for name in table.names}


def encode(
    column: Column, known: Sequence[str], open_rows: Indices
) -> tuple[NDArray[np.uint8], NDArray[np.uint16]]:
    """Return all the names, packed, and each row's code. Open rows choose the spellings."""
    too_many = InputError(
        f"the slice {quote(column.name)} is past the limit of {MOST_VALUES:,} values, with "
        f"{_NAME_BYTES:,} bytes for their names; put its values into a few bins"
    )
    if len(column.dictionary[0]) > 10 * MOST_VALUES:
        raise too_many
    texts, codes = column.distinct()
    shown, first = np.unique(codes[open_rows], return_index=True)
    names: dict[str, str] = {}
    for text in [*known, *(texts[code] for code in shown[np.argsort(first)]), *texts]:
        names.setdefault(category_key(text), text)
    packed = json.dumps(list(names.values()), ensure_ascii=False).encode()
    if len(names) > MOST_VALUES or len(packed) > _NAME_BYTES:
        raise too_many
    places = {key: place for place, key in enumerate(names)}
    numbers = np.array([places[category_key(text)] for text in texts], np.uint16)
    return np.frombuffer(packed.ljust(_NAME_BYTES), np.uint8), numbers[codes]


def unpack(names: NDArray[np.uint8]) -> list[str]:
    return list(json.loads(names.tobytes()))
