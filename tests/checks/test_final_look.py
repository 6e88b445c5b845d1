import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from spurious.checks.final_look import final_look

pytestmark = pytest.mark.filterwarnings("error")

LOG_LEVEL = math.log(0.05)


@pytest.mark.parametrize(("wins", "rows"), [(0, 1), (1, 1), (7, 100), (9000, 10_000)])
def test_binary_scores_get_the_two_sided_clopper_pearson_interval(wins, rows):
    look = final_look(np.arange(rows) < wins, LOG_LEVEL)
    exact = stats.binomtest(wins, rows).proportion_ci(0.95)
    assert look.value == wins / rows
    assert (look.low, look.high) == pytest.approx((exact.low, exact.high), abs=1e-6)


def test_exact_coverage_of_coins():
    rows = 60
    looks = [final_look(np.arange(rows) < k, LOG_LEVEL) for k in range(rows + 1)]
    for truth in np.linspace(0, 1, 201):
        missed = [k for k, look in enumerate(looks) if not look.low <= truth <= look.high]
        assert stats.binom.pmf(missed, rows, truth).sum() <= 0.05


def test_skewed_scores_are_covered_where_the_normal_interval_is_not():
    games, rows, truth = 400, 30, 0.02
    samples = np.random.default_rng(0).beta(0.04, 1.96, (games, rows))
    looks = [final_look(scores, LOG_LEVEL) for scores in samples]
    misses = sum(not look.low <= truth <= look.high for look in looks)
    normal = abs(samples.mean(axis=1) - truth) > 1.96 * samples.std(axis=1, ddof=1) / rows**0.5
    assert special.bdtrc(misses - 1, games, 0.05) > 1e-3
    assert special.bdtrc(normal.sum() - 1, games, 0.05) < 1e-6


def test_odd_scores_are_mended_silently():
    odd = np.array([np.nan, -np.inf, np.inf, -3, 4, 0.7])
    mended = final_look([0, 0, 1, 0, 1, 0.7], LOG_LEVEL)
    assert final_look(odd, LOG_LEVEL) == mended
    assert np.isnan(odd[0])


@pytest.mark.parametrize("scores", [[], [[0, 1], [1, 1]], 0.5])
def test_anything_but_one_score_a_row_is_refused(scores):
    with pytest.raises(ValueError, match="shape"):
        final_look(scores, LOG_LEVEL)


@given(st.lists(st.floats(), min_size=1), st.floats(-2000, -1e-3))
def test_the_interval_holds_its_value(scores, log_level):
    look = final_look(scores, log_level)
    assert 0 <= look.low <= look.value <= look.high <= 1
