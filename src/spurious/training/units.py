"""Serve saved models that learnt durations and periods as the bare counts in a Parquet file."""

import math

import numpy as np

from spurious.core.errors import InputError
from spurious.tables.table import Column, Table
from spurious.tables.text import quote
from spurious.training.features import FeatureMap

_PER_SECOND = {"seconds": 1.0, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_LEEWAY = 10


def in_learnt_units(features: FeatureMap, table: Table) -> tuple[Table, list[str]]:
    """Return the table as the map expects it, and a note for each unit that had to be inferred."""
    if features.in_seconds:
        return table, []
    columns, notes = {name: table.column(name) for name in table.names}, []
    for amount in features.amounts:
        column = table.column(amount.column)
        if amount.kind == "number" and column.ordinals is not None:
            columns[column.name] = Column(column.name, column.ordinals)
        elif column.is_duration:
            unit = _unit(column, math.hypot(amount.center, amount.scale))
            columns[column.name] = Column(column.name, column.numbers() * _PER_SECOND[unit])
            if unit != "seconds":
                notes.append(
                    f"column {quote(column.name)} was read in {unit}, which fits the sizes that "
                    "the model learnt; fit it again to record the unit"
                )
    return Table(list(columns.values())), notes


def _unit(column: Column, learnt: float) -> str:
    """Choose by root mean square. Durations too long even as seconds fit no other unit better."""
    seconds = column.numbers()[~np.isnan(column.numbers())]
    ratio = math.sqrt(np.mean(seconds**2)) / learnt if seconds.any() else 1.0
    for unit, count in _PER_SECOND.items():
        if ratio * count >= 1 / _LEEWAY and (count == 1 or ratio * count <= _LEEWAY):
            return unit
    raise InputError(
        f"the model does not record the unit of the durations in column {quote(column.name)}, "
        "and their sizes do not show it; fit it again, or give them as plain numbers in its unit"
    )
