"""The one exact reading of the protected rows (docs/theory/guarantees.md, The final look)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spurious.bounds.intervals import lower_bound, upper_bound


@dataclass(frozen=True)
class Interval:
    """A sample mean, and the range certified to hold the population mean."""

    value: float
    low: float
    high: float


def final_look(scores: ArrayLike, log_level: float, *, binary: bool) -> Interval:
    """Return the mean score, in an interval that misses with probability ≤ exp(log_level).

    There is one score in [0, 1] for each i.i.d. row; `binary` declares that it is 0 or 1. Odd
    scores follow a silent rule, and the interval is for the scores so mended: NaN counts as 0,
    the rest are clipped and, if `binary`, rounded. Nothing is certified on these rows afterwards.
    """
    mended = np.clip(np.nan_to_num(np.asarray(scores, dtype=np.float64)), 0, 1)
    if mended.ndim != 1 or not mended.size:
        raise ValueError(f"the scores have shape {mended.shape}; give a non-empty 1-D array")
    mean = float((mended.round() if binary else mended).mean())
    each_end = log_level - math.log(2)
    return Interval(
        mean,
        lower_bound(mean, mended.size, each_end, binary=binary),
        upper_bound(mean, mended.size, each_end, binary=binary),
    )
