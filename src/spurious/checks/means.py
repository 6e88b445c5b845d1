"""Evidence on a mean, and on a ratio of two root mean squares (docs/theory/dirichlet.md)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spurious.bounds import dirichlet
from spurious.checks.evidence import Evidence
from spurious.core.arrays import Floats

_MOST_LOG_RATIO = 200.0  # Of two mean squares. Nothing is looked for beyond it.


@dataclass(frozen=True, eq=False)
class Mean(Evidence):
    """The mean of one value for each i.i.d. row, which lies in [least, most] by construction.

    `worst` has missing scores filled in against a lower end, and `best` against an upper end.
    Values outside the range, or NaN, make the evidence degenerate.
    """

    worst: Floats
    best: Floats
    least: float
    most: float

    def negated(self) -> "Mean":
        """Return the evidence on minus this mean."""
        worst = -self.best
        return Mean(
            worst, worst if self.best is self.worst else -self.worst, -self.most, -self.least
        )

    @cached_property
    def value(self) -> float:
        return float(self.worst.mean()) if self._usable else math.nan

    @cached_property
    def error(self) -> float:
        return float(self.worst.std()) / math.sqrt(len(self.worst)) if self._usable else math.nan

    @property
    def unseen(self) -> float:
        return (self.value - self.least) / (len(self.worst) + 1)

    def passes(self, bar: float, log_level: float, tuned_on: Self, scale: float = 1.0) -> bool:
        if not self.value > bar:
            return False
        values, counts = dirichlet.tally(self.worst)
        return dirichlet.passes(values, self.least, bar, log_level, counts * scale)

    def lower(self, log_level: float, tuned_on: Self) -> float:
        if not self._usable:
            return self.least
        return max(
            self.least, min(self.value, dirichlet.lower_bound(self.worst, self.least, log_level))
        )

    def upper(self, log_level: float, tuned_on: Self) -> float:
        negated = self.negated()
        return 0.0 - negated.lower(log_level, negated)  # Never −0.0.

    @cached_property
    def _usable(self) -> bool:
        return _within(self.worst, self.least, self.most)


@dataclass(frozen=True, eq=False)
class RelativeGain(Evidence):
    """1 − RMSE_new/RMSE_old, from both models' squared errors on i.i.d. rows, scaled to [0, 1].

    It exceeds 1 − ρ exactly if ρ²·old − new, which is never below −1, has a positive mean.
    """

    new_squares: Floats
    old_squares: Floats

    @property
    def value(self) -> float:
        new, old = self._means
        return 1 - math.sqrt(new / old) if old > 0 else math.nan

    @cached_property
    def error(self) -> float:
        new, old = self._means
        if not old > 0:
            return math.nan
        if new == 0:
            return 0.0
        with np.errstate(all="ignore"):
            spread = float((self.new_squares / new - self.old_squares / old).std())
        return (1 - self.value) * spread / (2 * math.sqrt(len(self.old_squares)))

    @property
    def unseen(self) -> float:
        new, old = self._means
        if not old > 0:
            return math.nan
        # The root is concave, so one row overstates what several take: average over four.
        return (math.sqrt((new + 4 / len(self.old_squares)) / old) - math.sqrt(new / old)) / 4

    def passes(self, bar: float, log_level: float, tuned_on: Self, scale: float = 1.0) -> bool:
        if not self.value > bar:
            return False
        ratio = min(1 - bar, math.exp(_MOST_LOG_RATIO / 2))
        values, counts = dirichlet.tally(ratio**2 * self.old_squares - self.new_squares)
        return dirichlet.passes(values, -1.0, 0.0, log_level, counts * scale)

    def lower(self, log_level: float, tuned_on: Self) -> float:
        return 1 - self._greatest_ratio(log_level)

    def upper(self, log_level: float, tuned_on: Self) -> float:
        return 1 - 1 / RelativeGain(self.old_squares, self.new_squares)._greatest_ratio(log_level)

    def _greatest_ratio(self, log_level: float) -> float:
        """Bound RMSE_new/RMSE_old from above, by a search in x = −ln ρ²."""
        new, old = self._means
        if not old > 0:
            return math.inf
        top = min(math.log(old) - math.log(new), _MOST_LOG_RATIO) if new else _MOST_LOG_RATIO
        slack = dirichlet.rough_slack(self.error, self.unseen, log_level)
        found = dirichlet.last_passing(
            lambda x: dirichlet.log_p_value(
                math.exp(-x) * self.old_squares - self.new_squares, -1.0, 0.0
            ),
            -_MOST_LOG_RATIO,
            top,
            -2 * math.log(1 - self.value + slack),
            log_level,
        )
        return math.exp(-found / 2)

    @cached_property
    def _means(self) -> tuple[float, float]:
        if not (_within(self.new_squares, 0, 1) and _within(self.old_squares, 0, 1)):
            return math.nan, math.nan
        return float(self.new_squares.mean()), float(self.old_squares.mean())


def _within(values: Floats, least: float, most: float) -> bool:
    return bool(len(values) and least <= values.min() and values.max() <= most)
