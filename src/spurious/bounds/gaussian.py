"""The radius of sample means with Gaussian noise (docs/theory/guarantees.md, Theorem A)."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spurious.bounds.rounding import round_up

# Below this, chi tail probabilities come too near underflow to be integrated.
_LEAST_LOG_TAIL = -600.0


def gaussian_radius(
    rows: int,
    rounds: int,
    failure_prob: float,
    noise: float,
    dimension: int = 1,
    bound: float = 0.5,
) -> float:
    """Return the radius that holds for every answer at once, except with `failure_prob`.

    Each of at most `rounds` adaptive queries takes values in a ball of radius `bound`, and is
    answered by its mean over `rows` i.i.d. rows plus secret N(0, noise²) in every coordinate.
    """
    if noise == 0:
        return math.inf
    signal = bound / noise * math.sqrt(rounds) / rows
    return round_up(
        noise * noise_factor(rounds, failure_prob, dimension)
        + bound * bias_factor(signal, failure_prob)
    )


@lru_cache(maxsize=1024)
def best_noise(
    rows: int, rounds: int, failure_prob: float, dimension: int = 1, bound: float = 0.5
) -> float:
    """Return the noise that minimises `gaussian_radius`. Validity does not depend on it."""
    scale = math.sqrt(rounds) / rows
    cost = scale * noise_factor(rounds, failure_prob, dimension)

    def unit_radius(log_signal: float) -> float:
        signal = math.exp(log_signal)
        return cost / signal + bias_factor(signal, failure_prob)

    low, high = math.log(1e-20), math.log(20)
    while high - low > 1e-7:
        left, right = low + 0.45 * (high - low), low + 0.55 * (high - low)
        if unit_radius(left) <= unit_radius(right):
            high = right
        else:
            low = left
    return bound * scale / math.exp(low)


@lru_cache(maxsize=1024)
def noise_factor(rounds: int, failure_prob: float, dimension: int = 1) -> float:
    """Return c: the mean of the top `failure_prob` tail of the longest of `rounds` noise vectors.

    The vectors are independent and standard normal in `dimension` coordinates.
    """
    log_share = math.log(failure_prob) - math.log(rounds)
    if log_share < _LEAST_LOG_TAIL:
        # The formula below, with P(χ_d > √d + t) ≤ exp(−t²/2) and a union over the rounds.
        excess = math.sqrt(-2 * log_share)
        return round_up(math.sqrt(dimension) + excess + 1 / excess)

    # c = min over a of a + (1/δ)∫_a^∞ P(longest > u) du, so an inexact `start` errs upwards.
    tail = -math.expm1(math.log1p(-failure_prob) / rounds)
    start = math.sqrt(2 * special.gammainccinv(dimension / 2, tail))
    # By the same tail bound, less than e⁻⁴⁰ of c lies beyond `stop`.
    stop = math.sqrt(dimension) + math.sqrt(2 * (40 - log_share))
    nodes, weights = special.roots_legendre(16)
    panels = 64
    width = (stop - start) / panels
    lengths = start + width * (np.arange(panels)[:, None] + (nodes + 1) / 2)
    one_longer = special.gammaincc(dimension / 2, lengths**2 / 2)
    any_longer = -special.expm1(special.xlog1py(rounds, -one_longer))
    return round_up(start + width / 2 * float((any_longer * weights).sum()) / failure_prob)


def bias_factor(signal: float, failure_prob: float) -> float:
    """Return B = √(H² − 1), where H is the mean of the top `failure_prob` tail of cosh(νN).

    `signal` is ν: how far one row can move the whole transcript, in units of the noise.
    B bounds the overfitting of the worst query, in units of its bound.
    """
    log_prob = math.log(failure_prob)
    z = -float(special.ndtri_exp(log_prob - math.log(2)))
    if signal >= 0.5:
        tails = np.logaddexp(special.log_ndtr(signal - z), special.log_ndtr(-signal - z))
        log_square = signal * signal + 2 * (float(tails) - log_prob)
        return round_up(math.sqrt(math.expm1(log_square))) if log_square < 700 else math.inf

    # H − 1 cancels at small ν, so sum its series over the moments E[N^2j | |N| > z].
    # One factor ν² stays outside, where it cannot underflow.
    edge = math.sqrt(2 / math.pi) * math.exp(-z * z / 2 - log_prob)
    moment, coefficient, series = 1.0, 0.5, 0.0
    for power in range(2, 82, 2):
        moment = edge * z ** (power - 1) + (power - 1) * moment
        series += coefficient * moment
        coefficient *= signal * signal / ((power + 1) * (power + 2))
    return round_up(signal * math.sqrt(series * (signal * signal * series + 2)))
