"""What the majority attack achieves against a noisy sample mean (docs/theory/lower-bounds.md)."""

import math

import numpy as np
from scipy.special import betainc, erf

from spurious.bounds.binomial import binomial_masses


def expected_gap(rows: int, coins: int, sigma: float = 0.0) -> float:
    """Return the vote's expected sample mean, when each answer has N(0, sigma²) noise added."""
    heads, mass = binomial_masses(rows, 0.5)
    means = 2 * heads / rows - 1
    expected_sign = erf(means / (sigma * math.sqrt(2))) if sigma else np.sign(means)
    # A sample row agrees with each answer's sign independently, with probability (1 + edge)/2.
    edge = float(mass @ (means * expected_sign))
    wins = coins // 2 + 1
    agree, disagree = betainc(wins, coins - wins + 1, [(1 + edge) / 2, (1 - edge) / 2])
    return float(agree - disagree)
