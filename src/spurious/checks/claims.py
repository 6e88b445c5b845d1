"""One-bit claims about scores in [0, 1], larger being better (docs/theory/holdout.md).

A claim is set up from the open rows alone. Its test, on rows that are independent of it, passes
a false claim with probability at most exp(log_level).
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import ndtri_exp

from spurious.bounds.concentration import bernstein_slack, bernstein_tuning
from spurious.bounds.intervals import lower_bound
from spurious.bounds.sign_test import sign_test_log_tail
from spurious.checks.final_look import Interval
from spurious.core.arrays import Floats

# A test that must pass on both the open and the sealed rows, each 9 times in 10, has power 0.8.
_DEVIATIONS = 1.2816
_MOST_ROWS = 10**12


@dataclass(frozen=True, eq=False)
class Gain:
    """The claim that paired differences, which lie in [−1, 1], have a mean above `margin`.

    `binary` declares that both scores are 0 or 1 on independent rows. Group means are not.
    """

    open_values: Floats
    margin: float
    binary: bool

    @property
    def lead(self) -> float:
        """By how much the claim holds on the open rows."""
        return float(self.open_values.mean()) - self.margin

    def passes(self, differences: Floats, log_level: float) -> bool:
        if self.binary and self.margin == 0:
            wins, losses = np.count_nonzero(differences > 0), np.count_nonzero(differences < 0)
            return sign_test_log_tail(int(wins), int(losses)) <= log_level
        slack = _slack(differences, self.open_values, self._guess, len(differences), log_level)
        return float(differences.mean()) - slack > self.margin

    def expected_slack(self, rows: int, log_level: float) -> float:
        """About what the lead must exceed on so many rows like the open ones."""
        if self.binary and self.margin == 0:
            disagreement = np.count_nonzero(self.open_values) / len(self.open_values)
            return -float(ndtri_exp(log_level)) * math.sqrt(disagreement / rows) + 1 / rows
        return _slack(self.open_values, self.open_values, self._guess, rows, log_level)

    @property
    def _guess(self) -> float:
        return max(0.0, float(self.open_values.mean()))


@dataclass(frozen=True, eq=False)
class AtLeast:
    """The claim that the mean score is at least `bar`."""

    open_values: Floats
    bar: float
    binary: bool

    @property
    def lead(self) -> float:
        return float(self.open_values.mean()) - self.bar

    def passes(self, scores: Floats, log_level: float) -> bool:
        mean = float(scores.mean())
        return lower_bound(mean, len(scores), log_level, binary=self.binary) >= self.bar

    def expected_slack(self, rows: int, log_level: float) -> float:
        mean = float(self.open_values.mean())
        return mean - lower_bound(mean, rows, log_level, binary=self.binary)


Claim: TypeAlias = Gain | AtLeast


def rows_to_tell(claim: Claim, log_level: float) -> int | None:
    """Estimate the sealed rows that would certify the claim, if the open rows are typical.

    None if they suggest that no number of rows would. This is advice, not a certificate.
    """
    lead, spread = claim.lead, float(claim.open_values.std())
    if lead <= 0:
        return None

    def enough(step: int) -> bool:
        rows = math.ceil(1.1**step)
        return claim.expected_slack(rows, log_level) + _DEVIATIONS * spread / math.sqrt(rows) < lead

    steps = range(math.ceil(math.log(_MOST_ROWS, 1.1)))
    step = bisect_left(steps, True, key=enough)
    return math.ceil(1.1**step) if step in steps else None


def final_gain(open_differences: Floats, differences: Floats, log_level: float) -> Interval:
    """Return the mean difference, in an interval that misses with probability ≤ exp(log_level)."""
    mean, guess = float(differences.mean()), float(open_differences.mean())
    slack = _slack(differences, open_differences, guess, len(differences), log_level - math.log(2))
    return Interval(mean, max(-1.0, mean - slack), min(1.0, mean + slack))


def _slack(values: Floats, open_values: Floats, guess: float, rows: int, log_level: float) -> float:
    """Theorem B's slack on a line. Only the variance comes from `values`."""
    reach = abs(guess) + 1
    tuning = bernstein_tuning(_spread(open_values, guess), reach, rows, log_level)
    return bernstein_slack(_spread(values, guess), reach, rows, log_level, tuning)


def _spread(values: Floats, centre: float) -> float:
    return float(np.square(values - centre).mean())
