"""Measured curves with their 95% bootstrap intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spurious.lab.reproduce.experiment import Curve
from spurious.lab.reproduce.exponents import interval
from spurious.lab.sweep.results import Results

_RESAMPLES = 400


def measured(
    label: str, results: Results, x: str, y: str, statistic: Callable[..., Any] = np.mean
) -> Curve:
    """Return the statistic of `y` at each `x`, from one row a trial. It must take `axis`."""
    levels, values = results.summary(x, y, statistic)
    xs, ys, rng = results[x], results[y], np.random.default_rng(0)
    trials = (ys[xs == level] for level in levels)
    draws = [statistic(rng.choice(each, (_RESAMPLES, len(each))), axis=1) for each in trials]
    return Curve(label, levels, values, band=interval(np.transpose(draws)))
