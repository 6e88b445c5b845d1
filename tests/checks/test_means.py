import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import allowed

from spurious.checks.means import Mean, RelativeGain

pytestmark = pytest.mark.filterwarnings("error")

LOG_LEVEL = math.log(0.05)
log_levels = st.floats(-40, -1)
pairs = st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=30).map(np.array)


def mean_of(values, least=0):
    values = np.array(values, float)
    return Mean(values, values, least, 1)


def ends(evidence, log_level=LOG_LEVEL):
    return evidence.lower(log_level, evidence), evidence.upper(log_level, evidence)


def test_reference():
    mean = mean_of([0.9, 0.8, 0.95, 0.7, 1, 0.85, 0.6, 0.9])
    assert mean.value == pytest.approx(0.8375)
    assert ends(mean) == pytest.approx((0.569006, 0.916646), abs=5e-7)
    assert mean.passes(0.569, LOG_LEVEL, mean)
    assert not mean.passes(0.5691, LOG_LEVEL, mean)


def test_missing_scores_count_against_each_end():
    scores = np.random.default_rng(0).uniform(0, 1, 300)
    missing = np.arange(300) < 30
    gaps = Mean(np.where(missing, 0, scores), np.where(missing, 1, scores), 0, 1)
    assert ends(gaps) == (ends(mean_of(gaps.worst))[0], ends(mean_of(gaps.best))[1])
    low, high = ends(mean_of(scores))
    assert ends(gaps)[0] < low < high < ends(gaps)[1]
    assert not gaps.passes(low - 0.01, LOG_LEVEL, gaps)
    assert ends(gaps.negated()) == (-ends(gaps)[1], -ends(gaps)[0])
    assert gaps.negated().value == -gaps.best.mean()


@pytest.mark.parametrize("values", [[], [1] * 99 + [math.nan], [1] * 99 + [2], [1] * 99 + [-2]])
def test_degenerate_rows_pass_nothing_in_silence(values):
    mean, gain = mean_of(values, -1), RelativeGain(np.zeros(len(values)), np.array(values, float))
    for evidence, whole_range in [(mean, (-1, 1)), (gain, (-math.inf, 1))]:
        assert np.isnan([evidence.value, evidence.error, evidence.unseen]).all()
        assert not evidence.passes(-5, LOG_LEVEL, evidence)
        assert ends(evidence) == whole_range


@pytest.mark.parametrize("build", [lambda new, old: mean_of(old - new, -1), RelativeGain])
def test_a_scale_stands_for_repeated_rows(build):
    squares = np.random.default_rng(0).uniform(0, 1, (2, 200)) * [[0.8], [1]]
    once, thrice = build(*squares), build(*np.tile(squares, 3))
    edge = ends(thrice)[0]
    assert once.passes(edge - 1e-5, LOG_LEVEL, once, scale=3)
    assert not once.passes(edge + 1e-5, LOG_LEVEL, once, scale=3)
    assert not once.passes(edge - 1e-5, LOG_LEVEL, once)


@given(pairs, log_levels)
def test_an_interval_holds_its_value_and_its_lower_end_is_where_passing_stops(rows, log_level):
    new, old = rows.T.round(6)
    for evidence in (mean_of(old - new, -1), RelativeGain(new, old)):
        low, high = ends(evidence, log_level)
        assert math.isnan(evidence.value) or low <= evidence.value <= high <= 1
        if math.isfinite(low):
            step = 1e-3 * (1 + abs(low))
            assert evidence.passes(low - step, log_level, evidence)
            assert not evidence.passes(low + step, log_level, evidence)


@given(pairs, log_levels)
def test_extreme_squares_raise_nothing(rows, log_level):
    gain = RelativeGain(*rows.T)
    low, high = ends(gain, log_level)
    assert low <= high <= 1
    assert not gain.passes(1, log_level, gain)


def test_at_no_margin_a_relative_gain_is_a_gain_in_mean_square():
    rng, passed = np.random.default_rng(0), []
    for _ in range(50):
        new, old = rng.uniform(0, 1, (2, 100)) * [[0.85], [1]]
        gain, mean = RelativeGain(new, old), mean_of(old - new, -1)
        passed.append(gain.passes(0, LOG_LEVEL, gain))
        assert passed[-1] == mean.passes(0, LOG_LEVEL, mean)
    assert 10 < sum(passed) < 40


def test_a_perfect_model_on_either_side():
    zeros, errors = np.zeros(100), np.full(100, 0.25)
    # With no new errors, p = (1 + ρ²/4)⁻¹⁰⁰.
    ratio = math.sqrt(4 * (20 ** (1 / 100) - 1))
    assert ends(RelativeGain(zeros, errors)) == pytest.approx((1 - ratio, 1), abs=1e-6)
    assert ends(RelativeGain(errors, zeros)) == pytest.approx((-math.inf, 1 - 1 / ratio), abs=1e-5)
    assert ends(RelativeGain(zeros, zeros)) == (-math.inf, 1)


@pytest.mark.parametrize(
    ("cells", "law"),
    [
        (((1, 0), (0, 1), (0.2, 0.3)), (0.3, 0.4, 0.3)),
        (((1, 0), (0, 0.3), (0.1, 0.5)), (0.15, 0.45, 0.4)),
        (((0, 1), (0.5, 0.1), (0.4, 0)), (0.15, 0.45, 0.4)),
    ],
)
def test_the_exact_level_of_a_relative_gain(cells, law):
    rows, level = 10, 0.25
    truth = 1 - math.sqrt(np.divide(*np.dot(law, cells)))
    counts = [c for c in itertools.product(range(rows + 1), repeat=3) if sum(c) == rows]

    def wrong(count):
        gain = RelativeGain(*np.repeat(np.array(cells, float), count, axis=0).T)
        low, high = ends(gain, math.log(level))
        return gain.passes(truth, math.log(level), gain), low > truth, high < truth

    chances = stats.multinomial.pmf(counts, rows, law) @ [wrong(count) for count in counts]
    assert level / 2 < chances.max() <= level


def test_a_rare_huge_error_fools_the_delta_method_and_not_the_relative_gain():
    rng, games, ours, usual = np.random.default_rng(0), 500, 0, 0
    truth = 1 - math.sqrt((0.004 + 0.996 * 0.005) / 0.01)
    for _ in range(games):
        old = rng.uniform(0, 0.02, 400)
        gain = RelativeGain(np.where(rng.random(400) < 0.004, 1, rng.uniform(0, 0.01, 400)), old)
        ours += gain.passes(truth, LOG_LEVEL, gain)
        usual += gain.value - 1.645 * gain.error > truth
    assert ours <= allowed(games) < usual


def test_the_errors_are_the_spread_of_the_values():
    squares = np.random.default_rng(0).uniform(0, 1, (1000, 2, 200)) ** 2 * [[0.5], [1]]
    for found in ([RelativeGain(*s) for s in squares], [mean_of(s[0]) for s in squares]):
        spread = np.std([evidence.value for evidence in found])
        assert np.mean([evidence.error for evidence in found]) == pytest.approx(spread, rel=0.07)
