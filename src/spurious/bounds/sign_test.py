"""The paired test for scores that are 0 or 1 (docs/theory/holdout.md)."""

import math

from scipy.special import betainc, xlogy

from spurious.bounds.rounding import round_up


def sign_test_log_tail(wins: int, losses: int) -> float:
    """Return an upper bound on ln P(Bin(wins + losses, ½) ≥ wins), exact unless it underflows."""
    if wins == 0:
        return 0.0
    tail = float(betainc(wins, losses + 1, 0.5))
    if tail > 1e-250:
        return math.log(round_up(tail))
    half = (wins + losses) / 2
    return round_up(-float(xlogy(wins, wins / half) + xlogy(losses, losses / half)))  # Chernoff.
