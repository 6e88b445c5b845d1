"""Read Parquet and JSON, whose cells come with their names and types."""

import json
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spurious.core.errors import InputError
from spurious.tables import limits
from spurious.tables.table import Column
from spurious.tables.text import quote

_BYTES_A_CELL = 8


def read_parquet(data: bytes) -> list[Column]:
    from pyarrow.parquet import ParquetFile

    try:
        layout = ParquetFile(pa.BufferReader(data)).metadata
        limits.check_cells(layout.num_rows, layout.num_columns)
        # A repeated text is read once, so that its copies can be counted before they are made.
        leaves = range(layout.num_columns)
        table = ParquetFile(pa.BufferReader(data), read_dictionary=leaves).read()
    except pa.ArrowException as error:
        raise InputError(f"it is not a readable Parquet file: {quote(error)}") from None
    copies = (
        pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
        for column in table.columns
        if pa.types.is_dictionary(column.type)
        for chunk in column.chunks
    )
    limits.check_bytes(len(data), sum(copies))
    named = zip(table.column_names, table.columns, strict=True)
    # The row labels that pandas saves are no column.
    return [Column(*pair) for pair in named if not pair[0].startswith("__index_level_")]


def read_json(data: bytes) -> list[Column]:
    """Read an array of objects, or one object a line. A key that one lacks is an empty cell."""
    rows = _objects(data)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    limits.check_bytes(len(data), _BYTES_A_CELL * len(rows) * len(names))
    columns = []
    for name in names:
        cells = np.fromiter(map(dict.get, rows, repeat(name)), object, len(rows))
        if {list, dict} & set(map(type, cells)):
            cells = np.fromiter(map(_flattened, cells), object, len(rows))
        columns.append(Column(name, cells))
        columns[-1].given = None
    return columns


def _objects(data: bytes) -> list[dict[str, Any]]:
    lines, text = {}, data.decode()
    if not text.lstrip().startswith("["):
        lines = {n: line.decode() for n, line in enumerate(data.splitlines(), 1) if line.strip()}
        text = "[" + ",\n".join(lines.values()) + "]"
    try:
        rows: list[Any] = json.loads(text, object_pairs_hook=_without_repeats)
        bad = next((place for place, row in enumerate(rows, 1) if type(row) is not dict), None)
        unit = "item"
    except json.JSONDecodeError as error:
        bad, unit = error.lineno, "line"
    except (RecursionError, ValueError) as error:
        raise InputError(str(error).partition(";")[0]) from None
    if bad is not None:
        place = f"line {list(lines)[min(bad, len(lines)) - 1]:,}" if lines else f"{unit} {bad:,}"
        raise InputError(f"{place}: not a JSON object; write one a line, or an array of them")
    return rows


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {quote(max(keys, key=keys.count))} appears twice in an object")
    return row


def _flattened(cell: object) -> object:
    nested = isinstance(cell, list | dict)
    return json.dumps(cell, ensure_ascii=False, separators=(",", ":")) if nested else cell
