"""How far the mean of one fixed query strays (docs/theory/guarantees.md, Split and Theorem B)."""

import math

from spurious.bounds.rounding import MARGIN, round_up


def fresh_radius(rows: int, log_level: float, dimension: int, bound: float) -> float:
    """Return a distance from the truth that a mean exceeds with probability ≤ exp(log_level).

    The query takes values in a ball of radius `bound`, and was chosen without these i.i.d. rows.
    """
    if dimension == 1:
        width = math.sqrt(2 * (math.log(2) - log_level))  # Hoeffding, on both sides.
    else:
        width = 1 + math.sqrt(-2 * log_level)  # The expected distance, then McDiarmid.
    return round_up(bound * width / math.sqrt(rows))


def bernstein_tuning(expected_variance: float, reach: float, rows: int, log_level: float) -> float:
    """Return the x in (0, 1) that about minimises `bernstein_slack` at the expected variance.

    Any x is valid, provided that it was chosen without the rows that the slack is for.
    """
    relative_variance = expected_variance / reach / reach if reach > 0 else 0.0
    # The floor reach²/rows keeps the slack moderate when the variance was expected too low.
    odds = math.sqrt(-2 * log_level / max(1.0, rows * relative_variance))
    return min(max(MARGIN, odds / (1 + odds)), 1 - MARGIN)


def bernstein_slack(
    variance: float, reach: float, rows: int, log_level: float, tuning: float
) -> float:
    """Return a slack that E Z − mean(Z) exceeds with probability ≤ exp(log_level).

    The Z are i.i.d. and at most `reach`. `variance` is mean(Z²) on the same rows, or any upper
    bound on it; `reach` and `tuning` must not depend on those rows.
    """
    if math.isnan(variance) or math.isinf(reach):
        return math.inf
    if reach == 0:
        return 0.0 if variance <= 0 else math.inf
    spread = _curvature(tuning) * max(variance, 0.0) / reach
    return round_up(spread * tuning - reach * log_level / (rows * tuning))


def _curvature(x: float) -> float:
    """Return κ(x)/x², where κ(x) = −ln(1 − x) − x."""
    if x < 0.01:  # The closed form cancels here.
        return sum(x**power / (power + 2) for power in range(9))
    return (-math.log1p(-x) - x) / (x * x)
