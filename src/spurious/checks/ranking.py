"""The area under the ROC curve, by the permanent test of docs/theory/metrics.md."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spurious.bounds.permanent import log_brackets
from spurious.checks.evidence import Evidence

Floats = NDArray[np.float64]

# The least that a factor may be, so that one bad pair cannot sink a whole product.
LEAST_FACTOR = 0.02


class Ranking(Evidence):
    """The AUC of `new`, or its gain over `old`. Scores are any finite reals; a tie counts ½."""

    by_markov = True

    def __init__(self, positive: NDArray[np.bool_], new: Floats, old: Floats | None = None) -> None:
        self._positive, self._new, self._old = positive, new, old
        self._least = 0.0 if old is None else -1.0
        positives = int(np.count_nonzero(positive))
        self._counts = positives, len(positive) - positives

    @cached_property
    def value(self) -> float:
        if not min(self._counts):
            return math.nan
        return float(self._wins_of_positives.sum() / math.prod(self._counts))

    @property
    def error(self) -> float:
        return self._error_with(self._counts) if min(self._counts) else math.nan

    @property
    def unseen(self) -> float:
        return (self.value - self._least) / (min(self._counts) + 1)

    def passes(self, bar: float, log_level: float, tuned_on: Self, scale: float = 1.0) -> bool:
        if not self.value > bar:
            return False
        if bar < self._least:
            return True
        for floor, ceiling in self._brackets(1, log_level, tuned_on, scale):
            if floor > bar or ceiling <= bar:
                return floor > bar
        return False

    def lower(self, log_level: float, tuned_on: Self) -> float:
        return max([self._least, *(floor for floor, _ in self._brackets(1, log_level, tuned_on))])

    def upper(self, log_level: float, tuned_on: Self) -> float:
        return min([1.0, *(-floor for floor, _ in self._brackets(-1, log_level, tuned_on))])

    def _brackets(
        self, sign: int, log_level: float, tuned_on: Self, scale: float = 1.0
    ) -> Iterator[tuple[float, float]]:
        """Yield lower bounds on sign·θ, each with a value that no later one will exceed."""
        fewer, more = sorted(self._counts)
        if not fewer:
            return
        least = self._least if sign > 0 else -1.0
        shift = 1 - least
        if min(tuned_on._counts) >= 2:
            spread = fewer * math.sqrt(scale) * tuned_on._error_with(self._counts)
            best = spread / math.sqrt(-2 * log_level) - sign * tuned_on.value
            shift = max(LEAST_FACTOR - least, best)

        def over_positives(weights: Floats) -> Floats:
            return shift * float(weights.sum()) + sign * self._over_positives(weights)

        def over_negatives(weights: Floats) -> Floats:
            return shift * float(weights.sum()) + sign * self._over_negatives(weights)

        def bound(log_mean: float) -> float:
            return math.exp((log_mean + log_level / scale) / fewer) - shift

        products = [over_negatives, over_positives]
        times, transposed_times = products if fewer == self._counts[0] else reversed(products)
        for floor, ceiling in log_brackets(times, transposed_times, (fewer, more), shift + least):
            yield bound(floor), bound(ceiling)

    def _error_with(self, counts: tuple[int, int]) -> float:
        """DeLong's standard error, had there been so many positives and negatives like these."""
        return math.sqrt(sum(v / n for v, n in zip(self._variances, counts, strict=True)))

    @cached_property
    def _variances(self) -> list[float]:
        """Of each positive's mean over its pairs, and of each negative's."""
        positives, negatives = self._counts
        means = (
            self._wins_of_positives / negatives,
            self._over_positives(np.ones(positives)) / positives,
        )
        return [float(side.var(ddof=1)) if len(side) > 1 else 0.0 for side in means]

    @cached_property
    def _wins_of_positives(self) -> Floats:
        return self._over_negatives(np.ones(self._counts[1]))

    def _over_negatives(self, weights: Floats) -> Floats:
        """For each positive, the weighted sum of the kernel over the negatives."""
        new, *old = (negatives.below(weights) for _, negatives in self._sorted)
        return new - old[0] if old else new

    def _over_positives(self, weights: Floats) -> Floats:
        """For each negative, the weighted sum of the kernel over the positives."""
        new, *old = (positives.below(weights) for positives, _ in self._sorted)
        return (old[0] if old else float(weights.sum())) - new

    @cached_property
    def _sorted(self) -> list[tuple["_Ladder", "_Ladder"]]:
        """Each model's positives and negatives."""
        rows = np.flatnonzero(self._positive), np.flatnonzero(~self._positive)
        models = [self._new] if self._old is None else [self._new, self._old]
        return [_ladders(scores[rows[0]], scores[rows[1]]) for scores in models]


class _Ladder:
    """One class in order of score, and where each row of the other class falls in it."""

    def __init__(
        self, order: NDArray[np.intp], scores: Floats, other_order: NDArray[np.intp], others: Floats
    ) -> None:
        self._order = order
        self._under, self._up_to = np.empty((2, len(others)), np.intp)
        self._under[other_order] = np.searchsorted(scores, others, "left")
        self._up_to[other_order] = np.searchsorted(scores, others, "right")

    def below(self, weights: Floats) -> Floats:
        """For each row of the other class, the weight that scores below it, and half of a tie's."""
        running = np.zeros(len(weights) + 1)
        np.cumsum(weights[self._order], out=running[1:])
        return (running[self._under] + running[self._up_to]) / 2


def _ladders(positives: Floats, negatives: Floats) -> tuple[_Ladder, _Ladder]:
    first, second = np.argsort(positives), np.argsort(negatives)
    positives, negatives = positives[first], negatives[second]
    return (
        _Ladder(first, positives, second, negatives),
        _Ladder(second, negatives, first, positives),
    )
