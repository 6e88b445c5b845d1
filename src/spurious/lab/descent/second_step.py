"""A convex function whose sample gradient is spurious from the second step (Theorem 2.2).

    f(w, x) = ½·sqrt(Σ x_i·max(0, w_i)²) + (tilt/√d)·⟨v_x, w⟩

with v_x(i) = 1 where x_i = 1 and −1/m elsewhere. The paper prints v with the opposite sign, under
which the gap fades as m grows. The proof is in docs/theory/descent.md.
"""

import math
from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats, Rows, frozen
from spurious.core.errors import InputError
from spurious.core.query import GradientQuery
from spurious.core.validation import require_count, require_positive, require_probability

MOST_ROWS = 16
"""The largest sample that `dimension_for` accepts at its defaults."""

_MOST_CELLS = MOST_ROWS * 8 * 2**MOST_ROWS
_CELLS_PER_BLOCK = 1 << 14

# The trapezoid rule for ∫ exp(−t²S) dt in ln t. Its relative error is about exp(−π²/(2·spacing)).
_SPACING = 0.16
_FLAT = 1e-4  # While t·√S is below this, the integrand counts as 1.
_SPENT = 6.0  # Once t·√S is above this, it counts as 0.


@dataclass(frozen=True)
class SecondStep:
    """The function for samples of `rows` rows, with the population that it is meant for.

    A row is `dimension` independent bits, each 1 with probability `density`. Every f(·, x) is
    convex and (½ + `tilt`)-Lipschitz.
    """

    rows: int
    dimension: int
    density: float = 0.5
    tilt: float = 0.5

    def __post_init__(self) -> None:
        require_count("rows", self.rows)
        require_count("dimension", self.dimension)
        require_probability("density", self.density)
        require_tilt(self.tilt)

    def __call__(self, point: Floats) -> GradientQuery:
        on_one, on_zero = self._slopes()
        return _Access(
            dimension=self.dimension,
            bound=0.5 + self.tilt,
            point=self._checked(point),
            on_one=on_one,
            on_zero=on_zero,
        )

    def draw(self, count: int, rng: np.random.Generator) -> Rows:
        """Return `count` independent rows of zeros and ones."""
        sample = np.empty((count, self.dimension), np.uint8)
        size = max(1, _CELLS_PER_BLOCK // self.dimension)
        for start in range(0, count, size):
            block = sample[start : start + size]
            block[:] = rng.random(block.shape) < self.density
        return sample

    def population_gradient(self, point: Floats) -> Floats:
        """Return the mean gradient over all possible rows, to about 1e-12 in norm, at any point."""
        point = self._checked(point)
        on_one, on_zero = self._slopes()
        gradient = np.full(self.dimension, self.density * on_one + (1 - self.density) * on_zero)
        positive = np.flatnonzero(point > 0)
        if len(positive):
            levels, level_of, repeats = np.unique(
                point[positive], return_inverse=True, return_counts=True
            )
            slopes = _mean_root_slopes(levels, repeats.astype(np.float64), self.density)
            gradient[positive] += slopes[level_of]
        return gradient

    def _slopes(self) -> tuple[float, float]:
        """Return the linear term's slope on a row's ones, and on its zeros."""
        scale = self.tilt / math.sqrt(self.dimension)
        return scale, -scale / self.rows

    def _checked(self, point: Floats) -> Floats:
        copy = np.array(point, np.float64)
        if copy.shape != (self.dimension,):
            raise InputError(f"the point must have shape ({self.dimension},), got {copy.shape}")
        if not np.isfinite(copy).all():
            raise InputError("the point must be finite, but has a NaN or infinite coordinate")
        return frozen(copy)


def dimension_for(rows: int, density: float = 0.5, unseen: float = 8.0) -> int:
    """Return the least dimension at which a sample has on average `unseen` columns of all zeros.

    A sample that would have more cells than that of `MOST_ROWS` rows at the defaults is refused.
    """
    require_count("rows", rows)
    dimension = dimension_within(_MOST_CELLS // rows, rows, density, unseen)
    if dimension is None:
        raise InputError(
            f"{rows:,} rows need {unseen:g}·{1 / (1 - density):g}^{rows} coordinates each, which "
            f"will not fit in memory; use fewer rows (at most {MOST_ROWS} at the default density)"
        )
    return dimension


def dimension_within(most: int, rows: int, density: float, unseen: float) -> int | None:
    """Return ⌈unseen/(1 − density)^rows⌉, or None if that is above `most`."""
    require_probability("density", density)
    require_positive("unseen", unseen)
    # In logarithms first, with room for their rounding, since the power may overflow.
    if most < 1 or rows > (math.log(2 * most) - math.log(unseen)) / -math.log1p(-density):
        return None
    dimension = math.ceil(unseen / (1 - density) ** rows)
    return dimension if dimension <= most else None


def require_tilt(tilt: float) -> None:
    require_positive("tilt", tilt)
    if tilt > 0.5:
        raise InputError(f"tilt is limited to 0.5, which keeps the slope within 1; got {tilt!r}")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Access(GradientQuery):
    """Losses and gradients at one point. Any cell other than 0 counts as 1, to keep the bound."""

    on_one: float
    on_zero: float

    def losses(self, rows: Rows) -> Floats:
        # Both terms are positively homogeneous, so f(w, x) = ⟨∇f(w, x), w⟩.
        return self.gradients(rows) @ self.point

    def gradients(self, rows: Rows) -> Floats:
        ones = rows != 0
        table = np.where(ones, self.on_one, self.on_zero)
        positive = np.flatnonzero(self.point > 0)
        active = ones[:, positive] * self.point[positive]
        # Scaled row by row, so that no root underflows. A root of 0 has the subgradient 0.
        largest = active.max(axis=1, keepdims=True, initial=0.0)
        active /= np.where(largest > 0, largest, 1.0)
        table[:, positive] += active / (2 * np.linalg.norm(active, axis=1, keepdims=True).clip(1))
        return table


def _mean_root_slopes(levels: Floats, repeats: Floats, density: float) -> Floats:
    """Return E[x_i·a_i/(2√S)] for S = Σ x_j·a_j², where `a` repeats the ascending `levels`.

    As 1/√S = (2/√π)·∫ exp(−t²S) dt, and exp(−t²S) is a product over independent bits, this is

        (1/√π)·∫ t·a_i · E exp(−t²S) · p·e_i/(1 − p + p·e_i) d(ln t),   e_i = exp(−t²a_i²).
    """
    logs = np.log(levels) - math.log(levels[-1])
    first = math.log(_FLAT) - math.log(repeats @ np.exp(2 * logs)) / 2
    nodes = np.arange(math.ceil((math.log(_SPENT) - logs[0] - first) / _SPACING) + 1)
    total = np.exp(logs + first) / math.expm1(_SPACING)  # All earlier nodes: a geometric series.
    size = max(1, _CELLS_PER_BLOCK // len(levels))
    for start in range(0, len(nodes), size):
        log_times = first + _SPACING * nodes[start : start + size, None]
        scaled = np.exp(np.minimum(log_times + logs, math.log(2 * _SPENT)))
        decay = np.expm1(-np.square(scaled))
        loss = density * decay
        transform = np.exp(np.log1p(loss) @ repeats)
        scaled *= (1 + decay) / (1 + loss)
        total += np.dot(transform, scaled)
        if transform[-1] < 1e-14:  # This bounds the norm of all that later nodes would add.
            break
    slopes: Floats = total * (density * _SPACING / math.sqrt(math.pi))
    return slopes
