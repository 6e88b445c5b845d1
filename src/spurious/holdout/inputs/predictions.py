"""Read a model's predictions strictly, as its metric takes them.

Nothing here sees a label, so a refusal can reveal nothing about one.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError, option
from spurious.holdout.settings import Settings, refuse_empty, refuse_mostly_clipped
from spurious.tables.classes import NO_CLASS
from spurious.tables.frames import as_column
from spurious.tables.table import Column
from spurious.tables.text import list_few, printed

_SUM_TOLERANCE = 0.02  # Probabilities are often saved to two decimals.


class Predictions(NamedTuple):
    values: NDArray[Any]
    """As the metric reads them, in the holdout's order."""
    digest: bytes
    """It depends on no label and no sealed score, or resubmitting could test a guess at one."""
    former_digest: bytes | None = None
    """What release 0.1 stored instead, where it took narrow floats by their bits."""


def interpret(
    columns: list[Column],
    order: Indices,
    settings: Settings,
    threshold: float | None,
    is_open: NDArray[np.bool_],
) -> Predictions:
    """Read the columns, whose row `order[i]` is the holdout's row i."""
    reads, first = settings.metric.reads, columns[0]
    if threshold is not None and (reads != "classes" or settings.classes.positive == NO_CLASS):
        raise InputError(f"{option('threshold')} is for accuracy with two classes")
    if reads == "scores":
        return _own_scores(first, order, settings, is_open)
    if reads == "amounts":
        return Predictions(finite(first)[order], _digest_numbers(_widened(first)[order]))
    if reads == "probabilities":
        return _probabilities(columns, order, settings)
    if threshold is not None:
        positive = settings.classes.positive
        column = columns[positive] if columns[1:] else first
        values, former = (
            np.where(above[order], positive, 1 - positive)
            for above in (
                finite(column) >= printed(threshold),
                _widened(column) >= float(threshold),
            )
        )
        return Predictions(
            values, _digest_classes(values, settings), _digest_classes(former, settings)
        )
    if columns[1:]:
        values = _largest(columns)[order]
        return Predictions(values, _digest_classes(values, settings))
    return _classes(first, order, settings)


def _digest_numbers(values: Floats) -> bytes:
    """Digest an array of our own."""
    values += 0.0  # This turns −0 into 0.
    return hashlib.sha256(np.ascontiguousarray(values, "<f8").data).digest()


def _digest_classes(values: NDArray[Any], settings: Settings, unnamed: str = "") -> bytes:
    numbers = values.astype("<i2" if settings.classes.count < 2**15 else "<i4")
    return hashlib.sha256(numbers.tobytes() + unnamed.encode(errors="replace")).digest()


def _widened(column: Column) -> Floats:
    """Return the numbers that a digest is of: a narrow float's bits, not what it prints as."""
    stored = column.stored_numbers
    return column.numbers() if stored is None else stored.astype(np.float64, copy=False)


def _largest(columns: list[Column]) -> Indices:
    """Return the place of each row's largest column, and of the first in a tie."""
    best, places = finite(columns[0]).copy(), np.zeros(len(columns[0]), np.intp)
    for place, column in enumerate(columns[1:], 1):
        values = finite(column)
        places[values > best] = place
        np.maximum(best, values, out=best)
    return places


def _classes(column: Column, order: Indices, settings: Settings) -> Predictions:
    classes = settings.classes
    values = classes.encode(column)[order]
    unnamed = values >= classes.count
    if not unnamed.any():
        return Predictions(values, _digest_classes(values, settings))
    refuse_empty(column)
    others = column.take(order[unnamed])
    strangers = others.distinct()[0]
    numbers = as_column(strangers, "").reading().values
    if np.any(np.isinf(numbers)) or np.any(np.modf(numbers[~np.isnan(numbers)])[0]):
        raise InputError(
            f"accuracy takes classes ({list_few(classes.names, 5)}), not {list_few(strangers, 3)}; "
            f"to turn probabilities into classes, give {option('threshold')}"
        )
    if not classes.open_ended or (unnamed.all() and len(strangers) > 1):
        raise InputError(
            f"the predictions {list_few(strangers, 5)} are not among the classes "
            f"{list_few(classes.names)}; spell them so, or list every class in {option('classes')} "
            "at init"
        )
    named = np.where(unnamed, NO_CLASS, values)
    return Predictions(values, _digest_classes(named, settings, "\0".join(others.text())))


def _probabilities(columns: list[Column], order: Indices, settings: Settings) -> Predictions:
    classes = settings.classes
    for column in columns:
        values = finite(column)
        if (outside := (values < 0) | (values > 1)).any():
            raise column.refusal(int(outside.argmax()), "is not a probability between 0 and 1")
    if not columns[1:] and classes.positive == NO_CLASS:
        raise InputError(f"give a column of probabilities for each of {list_few(classes.names)}")

    table = np.empty((len(order), classes.count))
    _fill(table, list(map(_widened, columns)), order, classes.positive)
    digest = _digest_numbers(table)
    if any(c.stored_numbers is not None and c.stored_numbers.itemsize < 8 for c in columns):
        _fill(table, list(map(finite, columns)), order, classes.positive)
    totals = table.sum(axis=1)
    if np.any(off := np.abs(totals - 1) > _SUM_TOLERANCE):
        raise InputError(f"a row's probabilities add up to {totals[off][0]:.4g}, not 1")
    table /= totals[:, None]  # Or adding a little to every class would beat the true chances.
    return Predictions(table, digest)


def _fill(table: Floats, chances: list[Floats], order: Indices, positive: int) -> None:
    if not chances[1:]:
        table[:, positive] = chances[0][order]
        table[:, 1 - positive] = 1 - table[:, positive]
        return
    for start in range(0, len(chances), 8):  # Eight floats fill a cache line.
        table[:, start : start + 8] = np.array([c[order] for c in chances[start : start + 8]]).T


def _own_scores(
    column: Column, order: Indices, settings: Settings, is_open: NDArray[np.bool_]
) -> Predictions:
    """Check the open rows only: the sealed scores are the secret, so they can raise nothing."""
    metric = settings.metric
    column = column.with_flags_as_numbers() if metric.binary else column
    open_part = column.take(order[is_open])
    readable = finite(open_part)
    if metric.binary and not np.isin(readable, [0, 1]).all():
        raise InputError("pass-rate takes 0 or 1; for other scores use the metric score")
    low, high = metric.range
    too_good = readable < low if metric.lower_is_better else readable > high
    refuse_mostly_clipped(too_good, "scores are better than any in", metric)
    values = np.empty(len(column))
    values[is_open] = readable
    values[~is_open] = column.take(order[~is_open]).read_like(open_part)
    # A sealed cell can change how a list's open cells are stored, but not what they print as.
    digest, former = (_digest_numbers(kept.copy()) for kept in (readable, _widened(open_part)))
    return Predictions(values, digest, former)


def finite(column: Column) -> Floats:
    values = column.numbers()
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise column.refusal(row, "is missing, NaN or infinite; every row needs a finite number")
    return values
