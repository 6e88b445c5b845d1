"""Tidy rows: one observation to a row, one variable to a column."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from spurious.core.arrays import Floats

Cell: TypeAlias = str | int | float | bool
Row: TypeAlias = dict[str, Cell]
Statistic: TypeAlias = Callable[[Floats], Any]


class Results:
    def __init__(self, rows: Iterable[Row]) -> None:
        self.rows = list(rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> Floats:
        return np.array([row[column] for row in self.rows], np.float64)

    def where(self, **wanted: Cell) -> "Results":
        return Results(row for row in self.rows if wanted.items() <= row.items())

    def by(self, column: str) -> dict[Any, "Results"]:
        """Group the rows by a column's values, in order of first appearance."""
        groups: dict[Cell, list[Row]] = {}
        for row in self.rows:
            groups.setdefault(row[column], []).append(row)
        return {value: Results(rows) for value, rows in groups.items()}

    def summary(self, x: str, y: str, statistic: Statistic = np.mean) -> tuple[Floats, Floats]:
        """Return the values of `x` in order, and the statistic of `y` at each."""
        xs, ys = self[x], self[y]
        levels = np.unique(xs)
        return levels, np.array([statistic(ys[xs == level]) for level in levels], np.float64)

    def columns(self) -> dict[str, list[Cell]]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {name: [row.get(name, "") for row in self.rows] for name in names}
