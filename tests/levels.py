"""How often the ends of an Evidence's interval miss, beside those of the normal interval."""

import itertools
import math

import numpy as np
from scipy.special import gammaln, ndtri, xlogy


def tallies(rows, kinds):
    """Every way to count so many rows into so many kinds."""
    samples = itertools.combinations_with_replacement(range(kinds), rows)
    return np.array([np.bincount(sample, minlength=kinds) for sample in samples])


def chances(counts, laws):
    """The multinomial chance of each row of counts (columns), under each law (rows)."""
    ways = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)
    return np.exp(ways + xlogy(counts, laws[:, None]).sum(axis=2))


def ends(evidence, level, tuned_on):
    """Our lower and upper ends, then the normal approximation's."""
    slack, log_level = -ndtri(level) * evidence.error, math.log(level)
    ours = evidence.lower(log_level, tuned_on), evidence.upper(log_level, tuned_on)
    return *ours, evidence.value - slack, evidence.value + slack


def misses(all_ends, truth):
    """Which of the four ends are on the wrong side."""
    return (np.asarray(all_ends) - truth) * [1, -1, 1, -1] > 0


def worst_misses(all_ends, masses, truths):
    """For each of the four ends, its greatest chance of a miss under any of the laws."""
    assert np.allclose(masses.sum(axis=1), 1)
    missed = misses(all_ends, np.asarray(truths)[:, None, None])
    return np.einsum("ls,lse->le", masses, missed).max(axis=0)


def assert_coherent(evidence, tuned_on, least, log_level):
    """The interval is in range and holds the value, and the test agrees with its lower end."""
    lower, upper = evidence.lower(log_level, tuned_on), evidence.upper(log_level, tuned_on)
    assert least <= lower <= upper <= 1
    if math.isnan(evidence.value):
        assert (lower, upper) == (least, 1)
        assert np.isnan([evidence.error, evidence.unseen]).all()
        assert not evidence.passes(least - 1, log_level, tuned_on)
        return
    assert lower <= evidence.value <= upper
    assert min(evidence.error, evidence.unseen) >= 0
    for bar in (lower + 1e-4, 1.0, math.inf, math.nan):
        assert not evidence.passes(bar, log_level, tuned_on)
    if lower > least + 1e-4:
        assert evidence.passes(lower - 1e-4, log_level, tuned_on)
