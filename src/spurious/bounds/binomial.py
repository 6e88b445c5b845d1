"""The binomial law, for any number of trials."""

import math

import numpy as np
from numpy.typing import NDArray


def binomial_masses(
    trials: int, chance: float, log_tail: float = 60.0
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Return counts and their masses, but for tails of at most exp(−log_tail) each (Bernstein)."""
    if chance == 1:
        return np.array([trials]), np.ones(1)
    mean = trials * chance
    reach = math.sqrt(2 * log_tail * mean * (1 - chance)) + 2 * log_tail / 3
    values = np.arange(max(0, math.floor(mean - reach)), min(trials, math.ceil(mean + reach)) + 1)
    # From ratios of neighbours, since log-factorials of a billion cancel to six digits.
    steps = np.log((trials - values[:-1]) / values[1:]) + (math.log(chance) - math.log1p(-chance))
    logs = np.concatenate([[0.0], np.cumsum(steps)])
    masses = np.exp(logs - logs.max())
    kept = masses > 0
    return values[kept], masses[kept] / masses.sum()
