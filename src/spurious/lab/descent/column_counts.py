"""The gradient error of full-batch descent on `SecondStep`, without forming the sample.

The error depends only on how many columns hold each number of ones (docs/theory/descent.md), and
those counts can be drawn when the columns themselves would never fit.
"""

import math
from collections.abc import Mapping

import numpy as np

from spurious.bounds.binomial import binomial_masses
from spurious.core.errors import InputError
from spurious.core.validation import require_count, require_probability
from spurious.lab.descent.second_step import dimension_within, require_tilt

MOST_COUNTED_ROWS = 10**9
MOST_EXACT_COLUMNS = 2**53

_MOST_UNSEEN = 1e18  # NumPy draws a Poisson count as a 64-bit integer.
_LOG_TAIL = 90.0  # Even 2^53 columns all miss a tail of mass exp(−90), but for a chance of 1e-23.


def counted_errors(
    rows: int,
    rng: np.random.Generator,
    density: float = 0.5,
    tilt: float = 0.5,
    unseen: float = 8.0,
    dimension: int | None = None,
) -> tuple[float, float]:
    """Draw a sample's counts; return its gradient error at step 1, and at every later step.

    The dimension is by default the one that leaves `unseen` columns of all zeros on average. Up
    to 2^53 columns the errors have the law of the real game's; beyond, they are within about 1e-8.
    """
    require_count("rows", rows, most=MOST_COUNTED_ROWS)
    require_probability("density", density)
    require_tilt(tilt)
    log_chance = rows * math.log1p(-density)
    if dimension is None:
        dimension = dimension_within(MOST_EXACT_COLUMNS, rows, density, unseen)
    else:
        require_count("dimension", dimension)
    if dimension is not None and dimension <= MOST_EXACT_COLUMNS:
        return errors_from_counts(draw_counts(rows, dimension, density, rng), rows, density, tilt)

    log_unseen = math.log(unseen) if dimension is None else math.log(dimension) + log_chance
    if log_unseen > math.log(_MOST_UNSEEN):
        raise InputError(
            f"more than {_MOST_UNSEEN:g} columns would be unseen; lower `unseen` or `dimension`"
        )
    empty = int(rng.poisson(math.exp(log_unseen)))
    share = math.exp(math.log(empty) - log_unseen + log_chance) if empty else 0.0
    return _errors(empty, share, density * (1 - density) / rows, rows, density, tilt)


def draw_counts(
    rows: int, dimension: int, density: float, rng: np.random.Generator
) -> dict[int, int]:
    """Draw how many columns hold each number of ones, leaving out numbers that none holds."""
    ones, masses = binomial_masses(rows, density, _LOG_TAIL)
    # Tails are summed from the far end, since subtracting from 1 would lose the small ones.
    chances = masses / np.cumsum(masses[::-1])[::-1]
    counts, left = {}, int(dimension)
    for number, chance in zip(ones.tolist(), chances.tolist(), strict=True):
        if found := _binomial(left, chance, rng):
            counts[number] = found
            left -= found
        if not left:
            break
    return counts


def errors_from_counts(
    counts: Mapping[int, int], rows: int, density: float = 0.5, tilt: float = 0.5
) -> tuple[float, float]:
    """Return the errors at step 1 and later, for a sample with `counts[c]` columns of c ones."""
    dimension, empty = sum(counts.values()), counts.get(0, 0)
    squares = math.fsum(found * (density - ones / rows) ** 2 for ones, found in counts.items())
    return _errors(empty, empty / dimension, squares / dimension, rows, density, tilt)


def root_gap(empty: int, density: float = 0.5) -> float:
    """Return E√N/(2√K) for N ~ Binomial(K, density): the error that K unseen columns cause."""
    if not empty:
        return 0.0
    if (mean := empty * density) > 1e7:  # The series' next term is of order 1/mean².
        return math.sqrt(density) / 2 * (1 - (1 - density) / (8 * mean))
    ones, masses = binomial_masses(empty, density, _LOG_TAIL)
    return float(masses @ np.sqrt(ones)) / (2 * math.sqrt(empty))


def _errors(
    empty: int, share: float, spread: float, rows: int, density: float, tilt: float
) -> tuple[float, float]:
    """`share` is the fraction of columns that are unseen; `spread` is the mean of (p − c/m)²."""
    slope = tilt * (1 + 1 / rows)
    first, root = slope * math.sqrt(spread), root_gap(empty, density)
    overlap = root * slope * density * math.sqrt(share)
    return first, math.sqrt(first**2 + 2 * overlap + root**2)


def _binomial(trials: int, chance: float, rng: np.random.Generator) -> int:
    if chance > 1e-6 or trials * chance > 1e4:
        return int(rng.binomial(trials, chance))
    # NumPy's sampler forms 1 − chance, which rounds a tiny chance away. The trials hit by a
    # Poisson number of uniform throws have the same law.
    throws = rng.poisson(-trials * math.log1p(-chance))
    return len(np.unique(rng.integers(trials, size=throws))) if throws else 0
