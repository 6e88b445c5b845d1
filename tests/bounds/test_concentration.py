import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from spurious.bounds.concentration import bernstein_slack, bernstein_tuning, fresh_radius

ROWS = st.integers(1, 10**12)
LOG_LEVELS = st.floats(-2000, -1e-3)
VARIANCES = st.floats(0, 1e6)
REACHES = st.floats(1e-6, 1e6)


@pytest.mark.parametrize(("rounds", "expected"), [(100, "0.346"), (1000, "1.22")])
def test_fresh_radius_references(rounds, expected):
    assert f"{fresh_radius(20_000 // rounds, math.log(0.05 / rounds), 19, 1.0):.3g}" == expected


@given(ROWS, LOG_LEVELS, REACHES)
def test_fresh_radius_inverts_its_tail_bound(rows, log_level, bound):
    with mp.workdps(40):
        scalar = mp.mpf(fresh_radius(rows, log_level, 1, bound)) / bound
        vector = mp.mpf(fresh_radius(rows, log_level, 10**6, bound)) / bound - 1 / mp.sqrt(rows)
        for log_tail in (mp.log(2) - rows * scalar**2 / 2, -rows * vector**2 / 2):
            assert log_level - 1e-6 <= log_tail <= log_level


@given(st.integers(1, 500), st.floats(0.001, 0.999), st.floats(-20, -0.1))
def test_fresh_radius_covers_a_coin_exactly(rows, truth, log_level):
    counts = np.arange(rows + 1)
    missed = abs(counts / rows - truth) > fresh_radius(rows, log_level, 1, 0.5)
    assert stats.binom.pmf(counts[missed], rows, truth).sum() <= math.exp(log_level)


@pytest.mark.parametrize("dimension", [2, 300])
def test_fresh_radius_covers_unit_vectors(dimension):
    rows, games, level = 50, 2000, 0.7
    # Each row is a random signed axis, so the population mean is 0.
    counts = np.random.default_rng(0).multinomial(rows, [0.5 / dimension] * 2 * dimension, games)
    errors = np.linalg.norm(counts[:, :dimension] - counts[:, dimension:], axis=1) / rows
    radius = fresh_radius(rows, math.log(level), dimension, 1.0)
    assert special.bdtrc((errors > radius).sum() - 1, games, level) > 1e-3
    if dimension > rows:  # Control: the radius fails without its term for the expected distance.
        assert (errors > radius - rows**-0.5).mean() > 0.9


@pytest.mark.parametrize(
    ("undecided", "depth", "tuning", "slack"),
    [(0, 3.68888, 0.129974, 0.00635976), (3, 18.5117, 0.250744, 0.0149970)],
)
def test_bernstein_references(undecided, depth, tuning, slack):
    # These levels belong to a run of at most 120 checks.
    log_level = math.log(0.05 / ((undecided + 1) * (undecided + 2) * math.comb(119, undecided)))
    assert -log_level == pytest.approx(depth, rel=3e-6)
    found = bernstein_tuning(0.04, 1.1, 10**4, log_level)
    assert found == pytest.approx(tuning, rel=3e-6)
    assert bernstein_slack(0.05, 1.1, 10**4, log_level, found) == pytest.approx(slack, rel=4e-6)


@pytest.mark.parametrize("tuning", [1e-12, 1e-6, 0.00999, 0.01, 0.5, 1 - 1e-12])
@given(VARIANCES, REACHES, ROWS, LOG_LEVELS)
def test_slack_is_just_above_the_exact_formula(tuning, variance, reach, rows, log_level):
    with mp.workdps(60):
        x = mp.mpf(tuning)
        exact = (-mp.log(1 - x) - x) * variance / (reach * x) - log_level * (reach / x) / rows
    assert exact <= bernstein_slack(variance, reach, rows, log_level, tuning) <= exact * (1 + 1e-9)


@given(
    st.integers(1, 300), st.floats(0.001, 0.999), st.floats(-3, 1), st.floats(-8, -0.1), VARIANCES
)
def test_slack_covers_two_point_laws_exactly(rows, chance, low, log_level, expected_variance):
    # Z is 1 with probability `chance`, and otherwise `low`.
    tuning = bernstein_tuning(expected_variance, 1.0, rows, log_level)
    shares = np.arange(rows + 1) / rows
    slacks = [bernstein_slack(s + (1 - s) * low**2, 1.0, rows, log_level, tuning) for s in shares]
    missed = np.flatnonzero((chance - shares) * (1 - low) > slacks)
    assert stats.binom.pmf(missed, rows, chance).sum() <= math.exp(log_level)


def test_slack_allows_for_rare_values_that_the_sample_missed():
    rows, level = 1000, 0.05
    tuning = bernstein_tuning(0.0, 1.0, rows, math.log(level))
    slack = bernstein_slack(0.0, 1.0, rows, math.log(level), tuning)
    assert (1 - slack) ** rows <= level < (1 - slack / 2) ** rows


@given(st.floats(0.01, 1), st.integers(10**4, 10**12), st.floats(-30, -1))
def test_tuning_is_nearly_the_best(variance, rows, log_level):
    def slack(tuning):
        return bernstein_slack(variance, 1.0, rows, log_level, tuning)

    best = min(map(slack, np.geomspace(1e-7, 0.99, 300)))
    assert slack(bernstein_tuning(variance, 1.0, rows, log_level)) <= 1.02 * best


def test_tuning_floors_the_expected_variance():
    floor = bernstein_tuning(4 / 100, 2.0, 100, -2.0)
    assert bernstein_tuning(0.0, 2.0, 100, -2.0) == floor == pytest.approx(2 / 3)


@pytest.mark.filterwarnings("error")
@given(st.floats(), st.floats(), st.floats(0, 1e300), ROWS, LOG_LEVELS)
def test_odd_variances_never_give_nan(expected_variance, variance, reach, rows, log_level):
    tuning = bernstein_tuning(expected_variance, reach, rows, log_level)
    assert 0 < tuning < 1
    assert bernstein_slack(variance, reach, rows, log_level, tuning) >= 0


def test_an_unknown_variance_certifies_nothing():
    assert bernstein_slack(math.nan, 1.0, 100, -3.0, 0.5) == math.inf
