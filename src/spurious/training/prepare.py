"""A table as shuffled rows in the unit ball, mapped by rules that only its open rows shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats, Rows
from spurious.core.errors import InputError, option
from spurious.oracles.traits import Traits
from spurious.tables.frames import as_column, as_table
from spurious.tables.table import Column, Table
from spurious.tables.text import fold
from spurious.training.features import FeatureMap
from spurious.training.model import mapped_rows
from spurious.training.split import Split, split_rows
from spurious.training.targets import Classes, Scale, Sides, Target


@dataclass(frozen=True, eq=False)
class Prepared:
    rows: Rows
    """Mapped features, then the target."""
    targets: Floats
    """±1, the numbers of classes, or standardised amounts. NaN is a class that no open row has."""
    shrink: Floats
    """By how much each row was shortened to fit the ball."""
    split: Split
    features: FeatureMap
    target: Target


def prepare(
    X: object,
    y: object,
    oracle: Traits,
    rng: np.random.Generator,
    *,
    regression: bool,
    many_classes: bool = False,
    positive: object = None,
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
) -> Prepared:
    """Share the rows out as this oracle needs, and map them; or refuse the table as a whole."""
    table, labels = _separate(X, y)
    categorical, missing = (
        [words] if isinstance(words, str) else words for words in (categorical, missing)
    )
    order, split = rng.permutation(len(table)), split_rows(len(table), oracle)
    if regression and positive is not None:
        raise InputError(f"a regression has no positive class; leave out {option('positive')}")
    open_rows = order[split.open]
    named = [name for name in categorical if not _is_target(name, y, table, labels)]
    coded, categorical = len(named) < len(categorical), named
    target: Target
    if regression:
        target = Scale.fit(labels, open_rows, missing)
    elif many_classes and positive is None:
        target = Classes.fit(labels, open_rows, missing, coded)
    else:
        target = Sides.fit(labels, open_rows, positive, missing)
    features = FeatureMap.fit(table, open_rows, categorical=categorical, missing=missing)
    rows, shrink = mapped_rows(features, table, order)
    targets = target.encode(labels)[order]
    # Shrinking a long row's target too makes it a down-weighted row of the same linear model.
    rows[:, -1] = targets * shrink if regression else targets
    return Prepared(rows, targets, shrink, split, features, target)


def _separate(X: object, y: object) -> tuple[Table, Column]:
    table = as_table(X)
    if isinstance(y, str):
        return table.drop([y]), table.column(y)
    labels = as_column(y, "y")
    if len(labels) != len(table):
        raise InputError(f"X has {len(table):,} rows but y has {len(labels):,}")
    return table, labels


def _is_target(name: str, y: object, table: Table, labels: Column) -> bool:
    """Match as columns are matched. Targets given apart are called `y` only if no column is."""
    if isinstance(y, str) and name == labels.name:
        return True
    return fold(str(name)) == fold(labels.name) and fold(str(name)) not in map(fold, table.names)
