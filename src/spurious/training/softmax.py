"""The logistic loss for more than two classes, on rows of features and then a class's number."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spurious.core.arrays import Floats, Rows, frozen
from spurious.core.query import GradientQuery


@dataclass(frozen=True)
class SoftmaxLoss:
    """Calling it on a point, which is each class's weights in turn, gives the gradient query.

    A row's gradient is (p − e)⊗x, of norm at most √2 if ‖x‖ ≤ 1; a longer one is clipped. A row
    of none of the classes has an infinite loss at every point, and no gradient.
    """

    classes: int
    name: ClassVar[str] = "logistic"
    bound: ClassVar[float] = math.sqrt(2)
    regression: ClassVar[bool] = False

    def __call__(self, point: ArrayLike) -> GradientQuery:
        weights = frozen(np.array(point, np.float64))
        return _SoftmaxQuery(self.classes, point=weights, dimension=len(weights), bound=self.bound)


@dataclass(frozen=True, eq=False)
class _SoftmaxQuery(GradientQuery):
    classes: int

    def losses(self, rows: Rows) -> Floats:
        logs, own = self._log_chances(rows)
        return np.where(own.any(axis=0), -np.where(own, logs, 0.0).sum(axis=0), np.inf)

    @np.errstate(all="ignore")
    def gradients(self, rows: Rows) -> Floats:
        logs, own = self._log_chances(rows)
        slopes = (np.exp(logs) - own) * own.any(axis=0)
        table = np.einsum("ki,ij->ikj", slopes, rows[:, :-1]).reshape(len(rows), -1)
        lengths = np.linalg.norm(table, axis=1, keepdims=True)
        return np.where(np.isfinite(lengths), table / np.maximum(1.0, lengths / self.bound), 0.0)

    def moments(self, rows: Rows) -> tuple[Floats, float]:
        from spurious.training.kernel import SOFTMAX, gradient_sums

        if rows.ndim != 2 or (rows.shape[1] - 1) * self.classes != self.dimension:
            raise ValueError(f"rows of shape {rows.shape} do not suit {self.dimension} weights")
        kind = np.float32 if rows.dtype == np.float32 else np.float64
        rows = frozen(np.ascontiguousarray(rows, kind))
        means = gradient_sums(SOFTMAX, rows, self.point) / len(rows)
        return means[:-1], float(means[-1])

    @np.errstate(all="ignore")
    def _log_chances(self, rows: Rows) -> tuple[Floats, NDArray[np.bool_]]:
        """Return a line for each class: its log chances, and which rows are its own."""
        scores = self.point.reshape(self.classes, -1) @ rows[:, :-1].T
        scores -= scores.max(axis=0)
        scores -= np.log(np.exp(scores).sum(axis=0))
        return scores, np.arange(self.classes)[:, None] == rows[:, -1]
