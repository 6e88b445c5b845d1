"""A function with known risk whose full-batch gradients go wrong.

See docs/theory/descent.md, Unseen labels.

A row is a label x and a number s. A point is (y, z, u), with a coordinate of u for each label, and

    f = ⅔·(|y − s| + (u_x − mean(u))/4 + max(0, z + u_x/4)).
"""

from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats, Rows
from spurious.core.query import GradientQuery


@dataclass(frozen=True, eq=False, kw_only=True)
class Access(GradientQuery):
    """f at one point. The hinge's subgradient at its corner is 0."""

    def losses(self, rows: Rows) -> Floats:
        y, z, u = self.point[0], self.point[1], self.point[2:]
        own = u[rows[:, 0].astype(np.intp)]
        total: Floats = np.abs(y - rows[:, 1]) + (own - u.mean()) / 4 + np.maximum(0, z + own / 4)
        return 2 / 3 * total

    def gradients(self, rows: Rows) -> Floats:
        return np.array([self.mean(row[None]) for row in rows])

    def mean(self, rows: Rows) -> Floats:
        shares = np.bincount(rows[:, 0].astype(np.intp), minlength=self.dimension - 2) / len(rows)
        return self.slope(shares, np.count_nonzero(rows[:, 1] < self.point[0]) / len(rows))

    def slope(self, shares: Floats, below: float) -> Floats:
        """Return the mean gradient, given each label's share and the share of s under y."""
        rising = shares * (self.point[2:] > -4 * self.point[1])
        on_labels = (shares + rising - 1 / len(shares)) / 4
        total: Floats = np.concatenate([[2 * below - 1, rising.sum()], on_labels])
        return 2 / 3 * total


def excess_risk(point: Floats) -> float:
    """Return the population mean of f above its minimum, exactly."""
    off = abs(point[0] - 7 / 8)
    distance = 4 * off**2 if off < 1 / 8 else off - 1 / 16
    return float(2 / 3 * (distance + np.maximum(0, point[1] + point[2:] / 4).mean()))
