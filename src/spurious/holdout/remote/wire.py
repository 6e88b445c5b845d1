"""Tables, results and errors as they travel."""

from typing import Any, get_args

import msgspec
import numpy as np
import pyarrow as pa

from spurious.core import errors
from spurious.holdout.calls import Call
from spurious.holdout.inputs.given import Given, Shape
from spurious.tables import limits
from spurious.tables.cells import TEXT, Written
from spurious.tables.table import Column, Table

PREFIX = "/v1/"
PACKED = "application/msgpack"
"""Unlike JSON it has NaN and infinity, so the Python client gets exactly what a file gives."""
COLUMNS = "application/vnd.spurious.columns"

_ERRORS = (errors.HoldoutClosed, errors.StorageError, errors.InputError, errors.SpuriousError)


class Problem(msgspec.Struct):
    """The body of every refusal."""

    error: str
    message: str
    template: str

    @classmethod
    def of(cls, error: errors.SpuriousError) -> "Problem":
        kind = next(kind for kind in _ERRORS if isinstance(error, kind))
        return cls(kind.__name__, str(error), error.template)

    def exception(self) -> errors.SpuriousError:
        return next((k for k in _ERRORS if k.__name__ == self.error), _ERRORS[-1])(self.template)


def result_type(call: type[Call[Any]]) -> Any:
    return get_args(call.__orig_bases__[0])[0]  # type: ignore[attr-defined]


def is_get(call: type[Call[Any]]) -> bool:
    return not call.__struct_fields__


class _Column(msgspec.Struct, array_like=True):
    name: str
    decimal: str | None
    type: str
    numbers: bytes
    texts: list[str] | None


class _Given(msgspec.Struct, array_like=True):
    shape: Shape
    columns: list[_Column]
    roles: dict[str, _Column]
    numbered: bool
    semicolons: bool


def pack(given: Given) -> bytes:
    table = given.table
    columns = [_packed(table.column(name)) for name in table.names]
    roles = {role: _packed(column) for role, column in given.roles.items()}
    return msgspec.msgpack.encode(
        _Given(given.shape, columns, roles, given.numbered, table.semicolons)
    )


def unpack(body: bytes) -> Given:
    try:
        sent = msgspec.msgpack.decode(body, type=_Given)
        columns = list(map(_unpacked, sent.columns))
        roles = {role: _unpacked(column) for role, column in sent.roles.items()}
        if not columns:
            table = Table([], 0)
        else:
            limits.check_cells(len(columns[0]), len(columns))
            table = Table.of(columns, columns[0].decimal, semicolons=sent.semicolons)
        if sent.shape == "rows" or columns:
            return Given(sent.shape, table, roles, sent.numbered)
    except (ValueError, TypeError, SyntaxError):
        pass
    raise errors.InputError("the columns in this request are malformed")


def _packed(column: Column) -> _Column:
    cells = column.cells
    texts, numbers = (
        (cells.texts.to_pylist(), cells.typed) if isinstance(cells, Written) else (None, cells)
    )
    if numbers is None:
        return _Column(column.name, column.decimal, "", b"", texts)
    return _Column(column.name, column.decimal, numbers.dtype.str, numbers.tobytes(), texts)


def _unpacked(sent: _Column) -> Column:
    numbers = np.frombuffer(sent.numbers, sent.type) if sent.type else None
    if (numbers is not None and numbers.dtype.kind not in "biuf") or sent.decimal not in (
        None,
        ".",
        ",",
    ):
        raise ValueError
    if sent.texts is None:
        if numbers is None:
            raise ValueError
        column = Column(sent.name, numbers)
    else:
        texts = pa.array(sent.texts, TEXT)
        typed = None if numbers is None else numbers.astype(np.float64).reshape(len(texts))
        column = Column(sent.name, texts).with_cells(Written(texts, typed))
    column.decimal = sent.decimal
    return column
