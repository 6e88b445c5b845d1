"""The Dirichlet test of "the mean exceeds a bar" (docs/theory/dirichlet.md).

The rows are i.i.d. and, by construction, never below `least`. With one phantom row at `least` and
independent standard exponentials E_i, the p-value is P(Σ (x_i − bar)·E_i ≤ 0).

`counts` says how many rows take each value. Fractions are allowed, to ask what other rows like
these would show, but the guarantee is for the counts observed.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]

LOG_MARGIN = 1e-6
"""Added to ln p before it meets a level. Far above the rounding error measured in ln p."""

_NEAREST = 1e-100  # A bar nearer than this to `least`, as a share of the range, is raised to it.
_MOST_TERMS = 20_000
_TAIL = 1e-9  # The share of p at which the omitted terms stop mattering.
_FEW = 128  # So few values are summed one by one. More are summed by a series where it is short.
_SERIES_REACH, _SERIES_ORDER = 1 / 3, 14


def passes(
    values: ArrayLike, least: float, bar: float, log_level: float, counts: ArrayLike | None = None
) -> bool:
    """Test "mean > bar". A false claim passes with probability at most exp(log_level)."""
    target = log_level - LOG_MARGIN
    return _Sample(values, least, counts).log_p(bar, target) <= min(target, -LOG_MARGIN)


def log_p_value(
    values: ArrayLike, least: float, bar: float, counts: ArrayLike | None = None
) -> float:
    """Return an upper bound on ln p, but for rounding. It is 0 unless the rows' mean is > bar."""
    return _Sample(values, least, counts).log_p(bar)


def lower_bound(
    values: ArrayLike, least: float, log_level: float, counts: ArrayLike | None = None
) -> float:
    """Return a value that the mean falls below with probability at most exp(log_level)."""
    sample = _Sample(values, least, counts)
    room = sample.mean - least
    if not room > 0:
        return float(least)
    deviations = (sample.values - sample.mean) / room
    error = math.sqrt(_dot(sample.counts * deviations, deviations)) / sample.rows
    # The search is in ln(bar − least), in which ln p is straight where the bar is near `least`.
    top = math.log(room)
    found = last_passing(
        lambda x: sample.log_p(least + math.exp(x)),
        top + math.log(_NEAREST),
        top,
        top - rough_slack(error, 1 / sample.rows, log_level),
        log_level,
    )
    return float(least + math.exp(found))


def tally(values: _Floats) -> tuple[_Floats, _Floats]:
    """Return values and their counts, with equal values merged if that is worth a sort."""
    probe = values[:: max(1, len(values) // 256)]
    if len(values) > 1024 and 2 * len(np.unique_counts(probe).values) > len(probe):
        return values, np.ones(len(values))
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, counts.astype(np.float64)


def rough_slack(error: float, unseen: float, log_level: float) -> float:
    """Guess how far the lower bound is below the mean, to start a search."""
    surprise = max(-log_level, 1.0)
    normal = math.sqrt(max(2 * surprise - math.log(4 * math.pi * surprise), 0.25))
    return math.hypot(normal * error, surprise * unseen)


def last_passing(
    log_p: Callable[[float], float], low: float, high: float, guess: float, log_level: float
) -> float:
    """Return nearly the largest x in (low, high) that passes, or −∞ if none was seen to.

    `log_p` rises with x, to about ln ½ at `high`. Secants only propose: the result was tested.
    """
    target, top, best = min(log_level, 0.0) - LOG_MARGIN, high, -math.inf
    goal = math.sqrt(LOG_MARGIN / 2 - target)  # √(−ln p) is nearly straight in x.
    x, before, depth_before = guess, high, math.sqrt(math.log(2))
    for step in range(200):
        if not low < x < high or (step > 10 and step % 2):
            x = (low + high) / 2
        if not low < x < high or high - low < 1e-9 * (top - low):
            break
        found = log_p(x)
        if found <= target:
            low = best = x
            if found >= target - LOG_MARGIN:
                break
        else:
            high = x
        depth = math.sqrt(-found)
        slope = (depth - depth_before) / (x - before)
        before, depth_before = x, depth
        x = x + (goal - depth) / slope if slope < 0 else math.nan
    return best


class _Sample:
    """Checked values, with the counts that are not zero."""

    def __init__(self, values: ArrayLike, least: float, counts: ArrayLike | None) -> None:
        x = np.asarray(values, np.float64)
        if x.ndim != 1:
            raise ValueError("the values must be a 1-D array")
        self.least, self.most = float(least), float(x.max(initial=least))
        if not (x.min(initial=least) >= least and abs(self.most) + abs(self.least) < 1e150):
            raise ValueError("every value must be finite, and at least `least`")
        if counts is None:
            x, weights = tally(x)
        else:
            weights = np.asarray(counts, np.float64)
            fewest = weights.min(initial=1.0)
            if weights.shape != x.shape or not (fewest >= 0 and weights.max(initial=0.0) < 1e50):
                raise ValueError("give one finite count, not negative, for each value")
            if fewest == 0:
                x, weights = x[weights > 0], weights[weights > 0]
        self.values, self.counts, self.rows = x, weights, float(weights.sum())
        self.mean = math.nan
        if self.rows:  # Taken about a value, so that equal values have exactly their own mean.
            self.mean = float(x[0]) + _dot(weights, x - x[0]) / self.rows

    def log_p(self, bar: float, target: float | None = None) -> float:
        """Bound ln p from above: tightly, or just well enough to compare it with `target`."""
        if not self.mean > bar:
            return 0.0
        if bar <= self.least:
            return -math.inf
        unit = max(bar - self.least, _NEAREST * (self.most - self.least))
        if unit > bar - self.least:
            y = (self.values - self.least) / unit - 1
        else:
            y = (self.values - bar) / unit
        if y.min() >= 0:  # Then p = P(E_0 ≥ Σ y_i E_i) is a product.
            return -_dot(self.counts, np.log1p(y))
        return _log_tail(np.concatenate((y, [-1.0])), np.concatenate((self.counts, [1.0])), target)


def _log_tail(y: _Floats, counts: _Floats, target: float | None) -> float:
    """Bound ln P(Σ y_i E_i ≤ 0) by inverting M(s) = Π (1 + s·y_i)⁻¹ along the line Re s = c.

    Every c in (0, 1), every step and every number of terms gives an upper bound.
    """
    c, v, curvature = _saddle(y, counts)
    chernoff = -_dot(counts, np.log1p(c * y))
    estimate = -math.log(2 * math.pi * curvature) / 2  # Of ln(p/M(c)); never too high by 1.
    if target is not None and not chernoff + estimate - 1 <= target < chernoff:
        return min(chernoff, 0.0)
    # With s = c·(1 + it), M(s)/M(c) = Π (1 + i·t·v_i)⁻¹.
    step = 2 * math.pi * min(1, (1 - c) / c) / (20 - min(chernoff, 0.0) - estimate)
    total, done, tail = step / (2 * math.pi), 0, math.inf
    while done < _MOST_TERMS and tail > _TAIL * total:
        upto = min(max(16, 4 * done), _MOST_TERMS)
        t = np.arange(done + 1, upto + 1, dtype=np.float64) * np.float64(step)
        log_size, angle, doubt, decay = _transform(v, counts, t)
        size = np.exp(log_size)
        terms = size * ((np.cos(angle) - t * np.sin(angle)) / (1 + t * t) + doubt)
        total, done = total + step / math.pi * float(terms.sum()), upto
        tail = float(size[-1] * (1 + doubt[-1])) / (math.pi * decay)
        if target is not None and abs(total - math.exp(target - chernoff)) > tail:
            break
    share = total + tail
    return min(chernoff + (math.log(share) if 0 < share < 1 else 0.0), 0.0)


def _saddle(y: _Floats, counts: _Floats) -> tuple[float, _Floats, float]:
    """Return a c near the minimum of M(c)/c, v = cy/(1 + cy), and 1 + Σ v²."""
    weighted = counts * y
    total, squares = float(weighted.sum()), _dot(weighted, y)
    normal = (total + math.hypot(total, 2 * math.sqrt(squares))) / (2 * squares)
    low, high, proposed = 0.0, 1.0, min(max(normal, 1e-3), 0.9)
    for _ in range(50):  # Newton's method, in a bracket.
        c = proposed if low < proposed < high else (low + high) / 2
        v = y / (1 / c + y)
        weighted = counts * v
        slope, curvature = 1 + float(weighted.sum()), 1 + _dot(weighted, v)
        if slope * slope < 0.01 * curvature or c > 1 - 1e-8:
            break
        low, high = (c, high) if slope > 0 else (low, c)
        proposed = c * (1 + slope / curvature)
    return c, v, curvature


def _transform(v: _Floats, counts: _Floats, t: _Floats) -> tuple[_Floats, _Floats, _Floats, float]:
    """Describe Π (1 + i·t·v_i)⁻¹ at each of the rising t.

    Return the logarithm of its size, minus its angle, a bound on their joint relative error, and
    a lower bound on the power of t with which it falls from the last t on.
    """
    if len(v) <= _FEW:
        products = t[:, None] * v
        squares = products * products
        return (
            np.einsum("kn,n->k", np.log1p(squares), counts) / -2,
            np.einsum("kn,n->k", np.arctan(products), counts),
            np.zeros(len(t)),
            _dot(counts, squares[-1] / (1 + squares[-1])),
        )
    x = t[-1] * v
    far = np.flatnonzero(np.abs(x) > _SERIES_REACH)
    x[far] = 0
    sums, power = np.zeros(_SERIES_ORDER + 1), counts.copy()
    for order in range(1, _SERIES_ORDER + 1):
        power *= x
        sums[order] = power.sum() / order
    # For real x, cutting the series of ln(1 + ix) before x^j changes it by at most |x|^j/j.
    ratio = t / t[-1]
    series = np.polyval(sums[-2::-1], -1j * ratio)
    log_size, angle = series.real, -series.imag
    doubt = np.expm1(np.minimum(sums[-1] * ratio**_SERIES_ORDER, 700))
    decay = 2 * float(sums[2]) / (1 + _SERIES_REACH**2)
    for start in range(0, len(far), _FEW):
        part = far[start : start + _FEW]
        more_size, more_angle, _, more_decay = _transform(v[part], counts[part], t)
        log_size, angle, decay = log_size + more_size, angle + more_angle, decay + more_decay
    return log_size, angle, doubt, decay


def _dot(left: _Floats, right: _Floats) -> float:
    """Not by `@`, which stalls on BLAS threads when cores are busy."""
    return float(np.einsum("i,i->", left, right))
