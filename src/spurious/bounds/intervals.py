"""One-sided bounds on the mean of scores in [0, 1] (docs/theory/guarantees.md, Intervals)."""

import math
from collections.abc import Callable

from scipy import special

from spurious.bounds.rounding import MARGIN, round_down

# Below this, binomial tails come too near underflow. Hoeffding's bound, which is computed in
# logarithms and is never smaller, then stands alone.
_LEAST_LOG_LEVEL = -500.0
# How far rounding may have moved a mean, or its complement, from the fraction that it stands for.
_MEAN_ERROR = 2.0**-51


def upper_bound(mean: float, rows: int, log_level: float, *, binary: bool) -> float:
    """Return a value that the population mean exceeds with probability ≤ exp(log_level).

    `mean` is over `rows` i.i.d. scores in [0, 1]. The bound is Hoeffding–Bentkus, or
    Clopper–Pearson if `binary`: the scores are 0 or 1 by declaration, not by inspection.
    """
    if not 0 <= mean <= 1:
        raise ValueError(f"the mean is {mean}; scale the scores to lie in [0, 1]")
    log_level = round_down(log_level)
    count = _count_at_least(mean, rows)
    if not binary:
        bound = min(_hoeffding(mean, rows, log_level), _binomial(count, rows, log_level - 1))
    elif log_level < _LEAST_LOG_LEVEL:
        bound = _hoeffding(count / rows, rows, log_level)
    else:
        bound = _binomial(count, rows, log_level)
    return min(1.0, max(mean, bound) + 4 * _MEAN_ERROR)


def lower_bound(mean: float, rows: int, log_level: float, *, binary: bool) -> float:
    """Return a value that the population mean falls below with probability ≤ exp(log_level).

    The assumptions are those of `upper_bound`.
    """
    if not 0 <= mean <= 1:
        raise ValueError(f"the mean is {mean}; scale the scores to lie in [0, 1]")
    return 1 - upper_bound(1 - mean, rows, log_level, binary=binary)


def _count_at_least(mean: float, rows: int) -> int:
    """Return ⌈rows · mean⌉, without reading 100 · 0.07 = 7.000000000000001 as more than 7."""
    return max(0, math.ceil(rows * (mean - _MEAN_ERROR)))


def _hoeffding(mean: float, rows: int, log_level: float) -> float:
    """Return the p above `mean` at which exp(−rows · kl(mean, p)) falls to the level."""
    mean = max(mean, 1e-300)  # Spares 0 · ln 0 a case of its own.

    def refuted(p: float) -> bool:
        gap = p - mean
        divergence = (1 - mean) * math.log1p(gap / (1 - p)) - mean * math.log1p(gap / mean)
        return -rows * divergence <= log_level

    return _least_refuted(refuted, mean, 1.0)


def _binomial(count: int, rows: int, log_level: float) -> float:
    """Return the p at which P(Bin(rows, p) ≤ count) falls to the level."""
    if count >= rows or log_level < _LEAST_LOG_LEVEL:
        return 1.0
    level = math.exp(log_level)
    shape = float(count + 1), float(rows - count)

    def refuted(p: float) -> bool:
        return bool(special.betaincc(*shape, p) <= level)

    # SciPy's inverse lands on either side, and can miss far out in the tail: it only proposes.
    guess = float(special.betainccinv(*shape, level))
    step = MARGIN * min(guess, 1 - guess) + math.ulp(guess)
    low, high = max(0.0, guess - step), min(1.0, guess + step)
    if refuted(high) and not refuted(low):
        return high
    return _least_refuted(refuted, count / rows, 1.0)


def _least_refuted(refuted: Callable[[float], bool], low: float, high: float) -> float:
    """Bisect for the point from which `refuted` holds, and return the bracket's upper end."""
    while low < (middle := (low + high) / 2) < high:
        if refuted(middle):
            high = middle
        else:
            low = middle
    return high
