"""What the majority attack achieves against a noisy sample mean (docs/lower-bounds.md)."""

import math

import numpy as np
from scipy.special import betainc, erf, gammaln


def expected_gap(rows: int, coins: int, sigma: float = 0.0) -> float:
    """Return the vote's expected sample mean, when each answer has N(0, sigma²) noise added."""
    reach = 10 * math.isqrt(rows) + 10  # Twenty standard deviations of the count of heads.
    heads = np.arange(max(0, rows // 2 - reach), min(rows, rows // 2 + reach) + 1)
    log_mass = -gammaln(heads + 1) - gammaln(rows - heads + 1)
    mass = np.exp(log_mass - log_mass.max())
    means = 2 * heads / rows - 1
    expected_sign = erf(means / (sigma * math.sqrt(2))) if sigma else np.sign(means)
    # A sample row agrees with each answer's sign independently, with probability (1 + edge)/2.
    edge = float(mass @ (means * expected_sign) / mass.sum())
    wins = coins // 2 + 1
    agree, disagree = betainc(wins, coins - wins + 1, [(1 + edge) / 2, (1 - edge) / 2])
    return float(agree - disagree)
