"""Read Parquet and JSON, whose cells come with their names and types."""

import json
from collections import Counter
from importlib import import_module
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
    named = zip(table.schema, table.columns, strict=True)
    # The row labels that pandas saves are no column.
    return [_column(*pair) for pair in named if not pair[0].name.startswith("__index_level_")]


def _column(field: Any, cells: Any) -> Column:
    """Parquet stores a pandas period as a count, which only pandas can spell."""
    if "pandas.period" not in f"{field.type} {field.metadata}":
        return Column(field.name, cells)
    try:
        periods = import_module("pandas").PeriodIndex
    except ImportError:
        raise InputError(f"column {quote(field.name)} holds periods; install pandas") from None
    unit = getattr(field.type, "freq", None)
    unit = unit or json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
    counts = cells.cast(pa.int64())
    spelt = periods.from_ordinals(counts.fill_null(-(2**63)).to_numpy(), freq=unit)
    column = Column(field.name, np.asarray(spelt, object))
    column.ordinals = np.asarray(counts, float)
    return column


def read_json(data: bytes) -> list[Column]:
    """Read an array of objects, or one object a line. A key that one lacks is an empty cell."""
    rows = _objects(data)
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    limits.check_bytes(len(data), _BYTES_A_CELL * len(rows) * len(names))
    columns = []
    for name in names:
        cells = np.fromiter(map(dict.get, rows, repeat(name)), object, len(rows))
        if {list, dict, tuple} & set(map(type, cells)):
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
        rows: list[Any] = json.loads(text, object_pairs_hook=_object)
        bad = next((place for place, row in enumerate(rows, 1) if type(row) is not dict), None)
        unit = "item"
    except json.JSONDecodeError as error:
        bad, unit = error.lineno, "line"
    except (RecursionError, ValueError) as error:
        raise InputError(str(error).partition(";")[0]) from None
    if bad is not None and unit == "item" and type(rows[bad - 1]) is tuple:
        [(key, _)] = Counter(key for key, _ in rows[bad - 1]).most_common(1)
        raise InputError(f"the key {quote(key)} appears twice in an object")
    if bad is not None:
        place = f"line {list(lines)[min(bad, len(lines)) - 1]:,}" if lines else f"{unit} {bad:,}"
        raise InputError(f"{place}: not a JSON object; write one a line, or an array of them")
    return rows


def _object(pairs: list[tuple[str, Any]]) -> object:
    """An object that repeats a key stays a tuple of pairs, which can be a cell but not a row."""
    return row if len(row := dict(pairs)) == len(pairs) else tuple(pairs)


def _flattened(cell: object) -> object:
    nested = isinstance(cell, list | dict | tuple)
    return json.dumps(cell, ensure_ascii=False, separators=(",", ":")) if nested else cell
