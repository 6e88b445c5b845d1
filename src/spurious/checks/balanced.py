"""Balanced accuracy, by the product test of docs/theory/metrics.md."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spurious.bounds.rounding import MARGIN
from spurious.checks.evidence import Evidence
from spurious.checks.ranking import LEAST_FACTOR

SCORES = np.array([-1.0, 0.0, 1.0])


class Balanced(Evidence):
    """The mean over classes of the share that `new` gets right, or its gain over `old`.

    `new` and `old` are 1 where the model is right, and 0 elsewhere. Rows whose label is not in
    range(classes) are dropped. If a class has no row, `value` is the mean over the others, as in
    scikit-learn, and nothing passes.
    """

    by_markov = True

    def __init__(
        self, labels: NDArray[Any], classes: int, new: NDArray[Any], old: NDArray[Any] | None = None
    ) -> None:
        self._labels, self._classes, self._new, self._old = labels, classes, new, old
        self._least = 0.0 if old is None else -1.0

    @property
    def value(self) -> float:
        present = self._sizes > 0
        return float(self._means[present].mean()) if present.any() else math.nan

    @property
    def error(self) -> float:
        present = int(np.count_nonzero(self._sizes))
        variance = (self._variances / np.maximum(self._sizes, 1)).sum()
        return math.sqrt(variance) / present if present else math.nan

    @property
    def unseen(self) -> float:
        present = self._sizes > 0
        falls = (self._means - self._least) / (self._sizes + 1)
        # A row of an absent class adds a term to the mean.
        falls[~present] = self.value - self._least
        return float((falls / (present.sum() + ~present)).max())

    def passes(self, bar: float, log_level: float, tuned_on: Self, scale: float = 1.0) -> bool:
        return bool(self._sizes.all()) and self._bound(1, log_level, tuned_on, scale) > bar

    def lower(self, log_level: float, tuned_on: Self) -> float:
        return self._bound(1, log_level, tuned_on)

    def upper(self, log_level: float, tuned_on: Self) -> float:
        return -self._bound(-1, log_level, tuned_on)

    def _bound(self, sign: int, log_level: float, tuned_on: Self, scale: float = 1.0) -> float:
        """Return a lower bound on sign·θ."""
        least = self._least if sign > 0 else -1.0
        if not self._sizes.all():
            return least
        counts, sizes, guesses = scale * self._counts, scale * self._sizes, sign * tuned_on._means
        rows = sizes.sum()
        weights = rows / (self._classes * sizes)
        shift = max(
            (weights * (guesses - least + LEAST_FACTOR)).max(),
            math.sqrt((sizes * weights**2 * tuned_on._variances).sum() / (-2 * log_level)),
        )
        steps = weights[:, None] * (sign * SCORES - guesses[:, None]) / shift
        seen = counts > 0
        growth = math.expm1((counts[seen] @ np.log1p(steps[seen]) + log_level) / rows)
        return max(least, float(guesses.mean() + shift * growth - MARGIN))

    @cached_property
    def _counts(self) -> NDArray[np.intp]:
        """For each class, how many rows have each of the three scores."""
        labels = self._labels
        kept = (labels >= 0) & (labels < self._classes) & (labels == np.floor(labels))
        cells = 3 * labels[kept].astype(np.intp) + 1 + self._new[kept].astype(np.intp)
        if self._old is not None:
            cells -= self._old[kept].astype(np.intp)
        return np.bincount(cells, minlength=3 * self._classes).reshape(-1, 3)

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        return np.asarray(self._counts.sum(axis=1))

    @cached_property
    def _means(self) -> NDArray[np.float64]:
        return np.asarray(self._counts @ SCORES / np.maximum(self._sizes, 1))

    @cached_property
    def _variances(self) -> NDArray[np.float64]:
        squares = self._counts * (SCORES - self._means[:, None]) ** 2
        return np.asarray(squares.sum(axis=1) / np.maximum(self._sizes, 1))
