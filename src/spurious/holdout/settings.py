"""What is fixed when a holdout is made: its metric, its split and its labels."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError, option
from spurious.core.splitting import split_stream
from spurious.holdout.inputs.ids import refuse_repeats
from spurious.holdout.metrics.metric import Metric
from spurious.tables.classes import ClassNames, order_is_known
from spurious.tables.table import Column
from spurious.tables.text import quote

MOST_ROWS = 10_000_000
_FEW_CLIPPED = 10


@dataclass(frozen=True)
class Settings:
    """A unit is what is drawn independently: a row or, if rows are grouped, a group."""

    metric: Metric
    classes: ClassNames
    failure_prob: float
    rows: int
    open_units: int
    sealed_units: int
    grouped: bool
    id_column: str

    @property
    def binary(self) -> bool:
        """Whether a unit's score is 0 or 1 by declaration."""
        return self.metric.binary and not self.grouped

    def to_json(self) -> str:
        return json.dumps(asdict(self), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        record = json.loads(text)
        metric, classes = record.pop("metric"), record.pop("classes")
        metric["bounds"] = metric["bounds"] and tuple(metric["bounds"])
        classes["names"] = tuple(classes["names"])
        return cls(Metric(**metric), ClassNames(**classes), **record)


class Hints(NamedTuple):
    """What the labels showed about reading predictions. None where a file does not say."""

    target: str | None = None
    """The labels' own name."""
    ordered: bool | None = None
    """Whether the classes are known to be in the order of a bare matrix's columns."""


class Labels(NamedTuple):
    """Class numbers or clipped amounts, with what reading them has settled."""

    values: Floats
    metric: Metric
    classes: ClassNames = ClassNames()
    ordered: bool = True
    open_clipped: NDArray[np.bool_] | None = None
    """For amounts, which of the open rows' labels lay outside the bounds."""


def require_size(rows: int) -> None:
    if not 2 <= rows <= MOST_ROWS:
        raise InputError(f"a holdout takes from 2 to {MOST_ROWS:,} rows, not {rows:,}")


def count_rows(labels: Column | None, ids: Column | None, groups: Column | None) -> int:
    """Check that the columns are complete and of one length, and that no id is repeated."""
    columns = [column for column in (labels, ids, groups) if column is not None]
    if not columns:
        raise InputError("with no labels, give the rows' ids, such as ids=range(1000)")
    require_size(rows := len(columns[0]))
    for column in columns:
        if len(column) != rows:
            raise InputError(f"{quote(column.name)} has {len(column):,} rows, not {rows:,}")
        refuse_empty(column)
    if ids is not None:
        refuse_repeats(ids.strings(), f"; if rows belong together, see {option('groups')}")
    return rows


def refuse_empty(column: Column) -> None:
    numbers = column.stored_numbers
    if numbers is None:
        empty = np.from_dlpack(pc.binary_length(column.strings())) == 0
    else:
        empty = np.isnan(numbers)
    if empty.any():
        raise column.refusal(int(empty.argmax()), "is empty or NaN; every row needs a value")


def refuse_mostly_clipped(open_clipped: NDArray[np.bool_], fault: str, metric: Metric) -> None:
    """Refuse a range in the wrong units, under which any model would look perfect."""
    if np.count_nonzero(open_clipped) > max(_FEW_CLIPPED, len(open_clipped) / 2):
        raise InputError(
            f"most of the open rows' {fault} the range {metric.bounds}; "
            f"give them in the units of {option('bounds')}"
        )


def shuffled_units(rows: int, groups: Column | None, seed: int) -> Indices:
    """Number each row's unit in a random order, without looking at any label."""
    rng = split_stream(seed)
    if groups is None:
        return rng.permutation(rows)
    names, codes = groups.distinct()
    if len(names) < 2:
        raise InputError(f"every row is in the group {quote(names[0])}; two groups are needed")
    return rng.permutation(len(names))[codes]


def encode_labels(
    metric: Metric,
    labels: Column | None,
    open_rows: Indices,
    declared: Sequence[object] | None,
    positive: object,
) -> Labels:
    """Return the labels as class numbers or clipped amounts, or refuse them as a whole."""
    if (labels is None) != (metric.reads == "scores"):
        raise InputError(
            f"{metric.name} needs labels; give them with {option('labels')}"
            if labels is None
            else f"{metric.name} takes your own per-row scores; leave out {option('labels')}"
        )
    if labels is None or metric.reads == "amounts":
        if declared is not None or positive is not None:
            raise InputError(
                f"{metric.name} has no classes; leave out {option('classes')} and "
                f"{option('positive')}"
            )
        if labels is None:
            return Labels(np.empty(0), metric)
        values = labels.checked(open_rows=open_rows).values
        if np.isnan(values).any():
            raise labels.refusal(int(np.isnan(values).argmax()), "is missing; remove the row")
        clipped = np.clip(values, *metric.bounds or ())
        open_clipped = (clipped != values)[open_rows]
        refuse_mostly_clipped(open_clipped, "labels lie outside", metric)
        return Labels(clipped, metric, open_clipped=open_clipped)
    classes = ClassNames.of(labels, open_rows, declared, positive)
    encoded = classes.encode(labels)
    if metric.reads == "probabilities" and encoded.max() >= classes.count:
        raise InputError(
            f"the open rows do not show every class; for {metric.name} give {option('classes')}"
        )
    metric = replace(metric, class_count=classes.count)
    ordered = order_is_known(labels, open_rows, declared)
    return Labels(encoded.astype(np.float64), metric, classes, ordered)
