"""Descent whose steps are scaled by the open rows' curvature (docs/reference/training.md)."""

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats, Rows, frozen, length
from spurious.core.oracle import Answer
from spurious.core.query import GradientQuery, Objective
from spurious.training.descent import Descent
from spurious.training.model import in_blocks

MOST_FEATURES = 2000
_MOST_ROWS, _MOST_PRODUCTS = 50_000, 10**10


@dataclass(frozen=True, eq=False)
class Moments:
    """The features' second moment on the first open rows, by its axes and eigenvalues."""

    axes: Floats
    sizes: Floats
    rows: int

    @classmethod
    def of(cls, open_rows: Rows) -> "Moments":
        read = open_rows[: min(_MOST_ROWS, _MOST_PRODUCTS // open_rows.shape[1] ** 2), :-1]
        total = sum((block.T @ block for block in in_blocks(read)), np.zeros(1))
        sizes, axes = np.linalg.eigh(total / len(read))
        return cls(axes, np.maximum(sizes, 0.0), len(read))


@dataclass(frozen=True, eq=False)
class PreconditionedDescent:
    """Minimise the loss plus `ridge`·‖w‖²/2 from zero, by w ← Π(w − P·(g + ridge·w)).

    P⁻¹ has these `axes` and `curvatures`. If it bounds the Hessian, every bare step descends.
    With several `scores` a row, P applies to the weights of each, and steps carry Nesterov's
    momentum: the bound is then so loose that 200 bare steps can end far from the minimum.
    """

    objective: Objective
    scores: int
    steps: int
    axes: Floats
    curvatures: Floats
    ridge: float
    ball: float = math.inf

    def __call__(self, seed: int = 0) -> Generator[GradientQuery, Answer, Descent]:
        point = np.zeros(self.scores * len(self.axes))
        total, landed, streak = np.zeros_like(point), self._turned(point), 0
        for _ in range(self.steps):
            answer = yield self.objective(frozen(point))
            total += point
            slope = self._turned(answer.value + self.ridge * point)
            moved = self._projected(self._turned(point) - slope / self.curvatures)
            if self.scores > 1:
                stride, landed = moved - landed, moved
                streak = 0 if np.vdot(slope, stride) > 0 else streak  # It has turned uphill.
                moved = self._projected(landed + streak / (streak + 3) * stride)
                streak += 1
            point = (moved @ self.axes.T).ravel()
        return Descent(last=point, average=total / self.steps)

    def _turned(self, vector: Floats) -> Floats:
        return vector.reshape(self.scores, -1) @ self.axes

    def _projected(self, turned: Floats) -> Floats:
        """Project in the norm of P⁻¹. In the Euclidean norm, descent would settle off the best."""
        norm = length(turned.ravel())
        if norm <= self.ball:
            return turned
        low, high = 0.0, float(self.curvatures.max()) * norm / self.ball
        for _ in range(60):
            pull = (low + high) / 2
            inside = length((turned / (1 + pull / self.curvatures)).ravel()) <= self.ball
            low, high = (low, pull) if inside else (pull, high)
        return turned / (1 + high / self.curvatures)
