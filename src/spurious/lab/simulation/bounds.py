"""The range in which the GD simulation is proved to work (docs/theory/simulation.md)."""

import math

from spurious.bounds.rounding import round_up

REPLY_FACTOR = round_up(3 / math.sqrt(2))
"""A gradient error of ε moves the implied estimate of a query's mean by at most this times ε."""


def largest_step_size(rounds: int) -> float:
    """Return the largest η at which `rounds` Boolean queries stay inside the unit ball."""
    return 2 / math.sqrt(rounds + 8)


def largest_error(rounds: int) -> float:
    """Return the largest gradient error that cannot push `rounds` queries off the path."""
    return 1 / (17 * rounds)


def bisection_depth(accuracy: float) -> int:
    """Return the number of Boolean queries that Theorem 4.2 spends on each general one."""
    return max(1, math.ceil(-math.log2(accuracy)))


def affordable_queries(accuracy: float, step_size: float, steps: float = math.inf) -> int:
    """Theorem 4.2: the general queries answered by `steps` gradients of error `accuracy`."""
    boolean = min(steps / 2, 1 / (17 * accuracy), 4 / step_size / step_size - 8)
    return max(0, math.floor(boolean)) // bisection_depth(accuracy)
