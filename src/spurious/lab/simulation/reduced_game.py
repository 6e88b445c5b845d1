"""Corollary 4.3 with one mean for each round in place of a sample (docs/theory/corollary.md).

Its cost does not depend on the number of rows. Throughout, ε = 2^−depth, `noise` is the size of
the oracle's dithering in units of ε, and `scaled_rows` is m·ε².
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from spurious.lab.fingerprint.post_hoc import USERS_PER_ROW
from spurious.lab.simulation.bounds import affordable_queries
from spurious.lab.simulation.dithering import Worst

SHOWN = math.sqrt(2) / 6
"""κ: a gradient's gap for each unit of the general query's."""

_HALVINGS = 9  # Of a factor of two, which leaves 0.14%.


def scoring_rounds(depth: int) -> int:
    """Return the queries that Theorem 4.2 affords at η = ε, less the one that asks for scores."""
    return affordable_queries(2.0**-depth, 2.0**-depth) - 1


class ReducedGame:
    """One trial's random draws, which can be replayed at any number of rows and any noise."""

    def __init__(self, depth: int, rounds: int, rng: np.random.Generator) -> None:
        self._accuracy = 2.0**-depth
        bias = rng.uniform(-1, 1, rounds)
        self._variance = 1 - bias**2
        self._bias = bias / self._accuracy  # Means are held in units of ε.
        self._drift, self._gap = rng.standard_normal((2, rounds)) * np.sqrt(self._variance)
        self._drift /= math.sqrt(USERS_PER_ROW)
        self._dither, self._scramble = rng.choice([-1.0, 1.0], (2, rounds))
        self._counts = np.arange(1.0, rounds + 1)

    def play(self, scaled_rows: float, noise: float, *, control: bool = False) -> Worst:
        """In the control, each round enters the scores with a random sign."""
        gap = SHOWN * self._gap / math.sqrt(scaled_rows)
        earlier = max(np.abs(gap).max(), np.abs(gap + noise * self._dither).max())
        return Worst(float(earlier), self._last(scaled_rows, noise, control))

    def rows_needed(self, noise: float, *, control: bool = False) -> float:
        """Return the m·ε² from which no error or gap exceeds ε. The noise must be below 1."""
        room = np.where(self._gap * self._dither > 0, 1 - noise, 1.0)
        accurate = float((SHOWN * np.abs(self._gap) / room).max() ** 2)
        return _first_passing(lambda scaled: self._last(scaled, noise, control) <= 1, accurate)

    def _last(self, scaled_rows: float, noise: float, control: bool) -> float:
        gap = self._gap / math.sqrt(scaled_rows)
        truth = self._bias + self._drift / math.sqrt(scaled_rows)
        heard = truth + gap + self._dither * (noise / SHOWN)
        edge = 1 / self._accuracy - 1
        answer = np.clip(2 * np.floor(heard / 2) + 1, -edge, edge)
        error = np.sqrt(np.cumsum((answer - truth) ** 2) / self._counts)
        residual = np.clip(answer - self._bias, -3 * error, 3 * error)
        if control:
            residual *= self._scramble
        full = 2 * error[-1] * math.sqrt(2 * len(gap) / 3)
        spread = math.sqrt(residual**2 @ self._variance) / full
        return float(SHOWN * abs(residual @ gap) / full * _unclipped(spread))


def predicted_rows(rounds: int, noise: float) -> float:
    """Return the median of `ReducedGame.rows_needed` as formulas give it, with nothing drawn."""
    deviations = SHOWN * np.sqrt(1 - np.linspace(0.0025, 0.9975, 200) ** 2)

    def passes(scaled_rows: float) -> bool:
        reach = math.sqrt(scaled_rows) / deviations
        miss = float(np.mean(ndtr(-(1 - noise) * reach) + ndtr(-reach)))
        error = math.sqrt((noise / SHOWN) ** 2 + 1 / 3 + 2 / (3 * scaled_rows))
        last = SHOWN * _unclipped(0.5) * math.sqrt(rounds / 6) / (scaled_rows * error)
        return last <= 1 and (1 - miss) ** rounds >= 0.5

    return _first_passing(passes, 0.01)


def _unclipped(spread: float) -> float:
    """Return the share of normal scores, of this standard deviation, that lie in [−1, 1]."""
    return math.erf(1 / (spread * math.sqrt(2)))


def _first_passing(passes: Callable[[float], bool], least: float) -> float:
    """Double from `least` until a value passes, then bisect the last doubling."""
    if passes(least):
        return least
    low, high = least, 2 * least
    while not passes(high):
        low, high = high, 2 * high
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high
