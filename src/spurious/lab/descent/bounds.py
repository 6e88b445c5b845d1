"""What projected gradient descent achieves on the unit ball (docs/theory/descent.md).

Descent starts at zero and takes `steps` steps of size `step_size`. Its output is the mean of the
points at which it asked, and *excess* is that point's population loss above the ball's minimum.
"""

import math

from spurious.bounds.rounding import round_up


def inexact_descent_bound(
    steps: int, step_size: float, error: float, lipschitz: float = 1.0
) -> float:
    """Bound the excess on every run whose gradients are all within `error` (Theorem 3.1).

    The population loss is convex, with gradients of norm at most `lipschitz`.
    """
    reach = lipschitz + error
    return round_up(1 / (2 * step_size * steps) + step_size * reach * reach / 2 + 2 * error)


def stability_bound(steps: int, step_size: float, rows: int, lipschitz: float = 1.0) -> float:
    """Bound the distance between two full-batch runs on samples that differ in one row.

    It holds at every step of every run, if each row's loss is convex and `lipschitz`-Lipschitz.
    """
    return round_up(lipschitz * step_size * (2 * math.sqrt(steps) + 4 * steps / rows))


def full_batch_bound(steps: int, step_size: float, rows: int, lipschitz: float = 1.0) -> float:
    """Bound the *mean* excess of full-batch descent over samples of i.i.d. rows (Eq. 4).

    Each row's loss is convex and `lipschitz`-Lipschitz. Nothing is claimed for a single run, nor
    about the gradients. A value of `lipschitz` or more is vacuous: the start is that good.
    """
    on_sample = inexact_descent_bound(steps, step_size, 0.0, lipschitz)
    return round_up(on_sample + lipschitz * stability_bound(steps, step_size, rows, lipschitz))


def stable_schedule(rows: int) -> tuple[int, float]:
    """Return the steps m² and step size m^−1.5, for which Eq. 4 gives 6.5/√m + m^−1.5/2."""
    return int(rows) ** 2, math.pow(rows, -1.5)
