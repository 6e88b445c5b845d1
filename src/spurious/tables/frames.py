"""Arrays, lists and data frames as tables."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from spurious.core.errors import InputError
from spurious.tables.table import Column, Table
from spurious.tables.text import quote


def as_table(data: Any) -> Table:
    """Wrap a frame, a dict of columns, a 2-D array or a nested list. Numbers are not copied.

    The columns of an array or a list are named x0, x1, ...
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, pa.Table | pa.RecordBatch):
        columns = list(map(Column, data.column_names, data.columns))
    elif hasattr(data, "get_columns"):
        columns = [as_column(series, series.name) for series in data.get_columns()]
    elif isinstance(data, Mapping) or (hasattr(data, "iloc") and data.ndim == 2):
        columns = [as_column(series, str(name)) for name, series in data.items()]
    elif hasattr(data, "toarray"):
        raise InputError("sparse matrices are not supported; pass X.toarray()")
    else:
        matrix = _array(data)
        if np.ndim(matrix) != 2:
            raise InputError(
                "expected a data frame, a 2-D array or rows of equal length, "
                f"got {type(data).__name__} of shape {np.shape(matrix)}"
            )
        columns = [Column(f"x{j}", matrix[:, j]) for j in range(matrix.shape[1])]
        if matrix.dtype.kind in "biuf" and not np.ma.isMaskedArray(matrix):
            for j, column in enumerate(columns):
                column.origin = matrix, j
    if not columns or not len(columns[0]):
        raise InputError(f"the table has no {'rows' if columns else 'columns'}")
    return Table.of(columns)


def as_column(data: Any, name: str) -> Column:
    """Wrap a 1-D array, a list, a series, or a table of one column."""
    if isinstance(data, Column):
        return data
    cells = _array(data)
    if isinstance(cells, np.ndarray) and cells.ndim != 1:
        if cells.shape[1:] != (1,):
            raise InputError(
                f"{quote(name)} must hold one value a row, "
                f"got {type(data).__name__} of shape {cells.shape}"
            )
        cells = cells[:, 0]
    return Column(name, cells)


def _array(data: Any) -> Any:
    """Convert without NumPy's promotions, which turn 20-digit ids and nullable ints to floats."""
    if isinstance(data, pa.Array | pa.ChunkedArray | np.ma.MaskedArray):
        return data
    if isinstance(data, range):
        return np.array(data)
    if hasattr(data, "null_count") and hasattr(data, "to_list"):  # A Polars series.
        foreign = str(data.dtype) in ("Int128", "UInt128", "Object")  # To Arrow.
        return np.fromiter(data.to_list(), object, len(data)) if foreign else data.to_arrow()
    if str(getattr(data, "dtype", "")).startswith("Sparse[float"):
        return np.asarray(data, data.dtype.subtype)
    if hasattr(data, "isna") and not isinstance(getattr(data, "dtype", None), np.dtype):
        with suppress(pa.ArrowException, TypeError):  # A pandas type that Arrow may share.
            if data.ndim == 1 and "extension" not in str((shared := pa.array(data)).type):
                return shared
        return np.asarray(data if data.ndim == 2 and data.shape[1] == 1 else data.astype(object))
    if hasattr(data, "__array__"):
        return np.asarray(data)
    try:
        cells = np.array(data, dtype=object)
    except ValueError:
        raise InputError("the rows differ in shape; give each row one value a column") from None
    if cells.ndim == 1 and any(isinstance(cell, list | tuple | dict) for cell in cells[:100]):
        raise InputError("each row must be a list with one value a column, all of one length")
    for place, row in enumerate(data if cells.ndim == 2 else ()):
        if hasattr(row, "dtype") and str(row.dtype) in ("float16", "float32"):
            cells[place] = list(np.asarray(row))  # NumPy has widened them by their bits.
    return cells
