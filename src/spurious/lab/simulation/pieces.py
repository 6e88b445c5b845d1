"""The linear pieces of the GD simulation's function, and first-order access to their maximum.

Pieces name their coordinates by slot only, so an oracle that holds them learns nothing about
the analyst beyond the queries in them (docs/theory/simulation.md).
"""

from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats, Indices, Rows, frozen
from spurious.core.errors import InputError
from spurious.core.query import GradientQuery, Query
from spurious.core.scenario import Truth

SCALE = 2 / 3
"""Makes the steepest piece, of slope 3/2, exactly 1-Lipschitz."""

_TILT = np.array([0.0, -0.5, 0.5])


@dataclass(frozen=True)
class Piece:
    """offset + ⟨slope + q(x)·(0, −½, ½), w[slots]⟩; with no query, q is 0."""

    slots: tuple[int, ...]
    slope: tuple[float, ...]
    offset: float = 0.0
    query: Query | None = None

    def slopes(self, q: Floats) -> Floats:
        """Return one slope for each value of q."""
        tilts: Floats = np.outer(q, _TILT[: len(self.slots)])
        return tilts + np.array(self.slope, np.float64)

    def slopes_on(self, rows: Rows) -> Floats:
        q = np.zeros(len(rows)) if self.query is None else self.query.values(rows)[:, 0]
        return self.slopes(q)


def root_shift(step_size: float) -> float:
    """Return s: one exact step raises a coordinate by this much, and the root starts with it."""
    return SCALE * step_size


def floor(step_size: float) -> Piece:
    return Piece((), (), 5 * root_shift(step_size) / 8)


def asking(a: int, p: int, n: int, query: Query | None, shift: float) -> Piece:
    """Return h1, whose gradient moves the weight on `a` to `p` and `n` in the ratio 1+q : 1−q."""
    if query is not None and (query.dimension != 1 or abs(query.center) + query.bound > 1):
        raise InputError("the GD simulation takes only scalar queries with values in [-1, 1]")
    return Piece((a, p, n), (1.0, -0.5, -0.5), shift, query)


def branching(p: int, n: int, child: int, *, plus: bool) -> Piece:
    """Return h2+ or h2−, whose gradient moves the weight on to the next history."""
    return Piece((p, n, child), (1.0, 0.5, -1.0) if plus else (0.5, 1.0, -1.0))


@dataclass(frozen=True, eq=False)
class MaximumQuery(GradientQuery):
    """SCALE times the largest of some pieces. A tie goes to the first."""

    pieces: tuple[Piece, ...]

    @classmethod
    def at(cls, point: Floats, dimension: int, *pieces: Piece) -> "MaximumQuery":
        padded = np.zeros(dimension)
        padded[: len(point)] = point
        return cls(pieces, point=frozen(padded), dimension=dimension)

    @property
    def columns(self) -> Indices:
        return np.array(sorted({slot for piece in self.pieces for slot in piece.slots}), np.intp)

    def losses(self, rows: Rows) -> Floats:
        largest: Floats = self._evaluate(rows)[1].max(axis=0)
        return SCALE * largest

    def gradients(self, rows: Rows) -> Floats:
        slopes, heights = self._evaluate(rows)
        active, columns = heights.argmax(axis=0), self.columns
        table = np.zeros((len(rows), len(columns)))
        for index, piece in enumerate(self.pieces):
            share = SCALE * (active == index)
            table[:, np.searchsorted(columns, piece.slots)] += share[:, None] * slopes[index]
        return table

    def moments(self, rows: Rows) -> tuple[Floats, float]:
        if len(self.pieces) > 1 or not len(rows):
            return super().moments(rows)
        # One piece's gradient is affine in q, with a tilt at right angles to its slope.
        (piece,) = self.pieces
        mean, square = np.zeros(1), 0.0
        if piece.query is not None:
            mean, about_centre = piece.query.moments(rows)
            square = about_centre + piece.query.center * (2 * mean[0] - piece.query.center)
        slope_square = sum(part * part for part in piece.slope)
        return self.gradient_given(mean), float(SCALE**2 * (slope_square + square / 2))

    def gradient_given(self, mean: Floats) -> Floats:
        """Return a lone piece's mean gradient, from the mean of its query."""
        (piece,) = self.pieces
        gradient = np.zeros(self.dimension)
        gradient[list(piece.slots)] = SCALE * piece.slopes(mean)[0]
        return gradient

    def _evaluate(self, rows: Rows) -> tuple[list[Floats], Floats]:
        slopes = [piece.slopes_on(rows) for piece in self.pieces]
        heights = [
            piece.offset + slope @ self.point[list(piece.slots)]
            for piece, slope in zip(self.pieces, slopes, strict=True)
        ]
        return slopes, np.array(heights)


def gradient_truth(truth: Truth) -> Truth:
    """Turn the truth about statistical queries into the truth about one piece's gradient."""

    def population_gradient(query: Query) -> Floats:
        assert isinstance(query, MaximumQuery)
        (piece,) = query.pieces
        return query.gradient_given(np.zeros(1) if piece.query is None else truth(piece.query))

    return population_gradient
