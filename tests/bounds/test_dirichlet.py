import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from support import allowed

from spurious.bounds import dirichlet
from spurious.bounds.dirichlet import LOG_MARGIN, log_p_value, lower_bound, passes

pytestmark = pytest.mark.filterwarnings("error")

LOG_LEVEL = math.log(0.05)
samples = st.lists(st.floats(0, 1) | st.sampled_from([0, 0.5, 1]), min_size=1, max_size=25)
log_levels = st.floats(-40, -1)


def exact_p(values, least, bar):
    """Race the exponentials above the bar against those below it, one expiry at a time."""
    above = [x - bar for x in values if x > bar]
    below = [bar - x for x in [least, *values] if x < bar]
    row = [1] * (len(below) + 1)
    for a in above:
        row[0] = 0
        for j, b in enumerate(below, 1):
            row[j] = (b * row[j] + a * row[j - 1]) / (a + b)
    return row[-1]


def exact_log_p(values, least, bar):
    with mp.workdps(30):
        return float(mp.log(exact_p([mp.mpf(x) for x in values], mp.mpf(least), mp.mpf(bar))))


def test_reference_scores():
    scores = np.array([0.9, 0.8, 0.95, 0.7, 1, 0.85, 0.6, 0.9])
    assert math.exp(log_p_value(scores, 0, 0.5)) == pytest.approx(0.0177743, abs=5e-8)
    assert lower_bound(scores, 0, LOG_LEVEL) == pytest.approx(0.569006, abs=5e-7)
    assert -lower_bound(-scores, -1, LOG_LEVEL) == pytest.approx(0.916646, abs=5e-7)


def test_reference_differences():
    values, counts = [1, -1, 0], [9, 2, 89]
    assert math.exp(log_p_value(values, -1, 0, counts)) == pytest.approx(0.0327148, abs=5e-8)
    assert math.exp(log_p_value(values, -1, -0.01, counts)) == pytest.approx(0.0163075, abs=5e-8)
    assert 0.00648589 - 5e-8 < lower_bound(values, -1, LOG_LEVEL, counts) < 0.00648589


@given(samples, st.floats(0.001, 0.999))
def test_the_p_value_is_just_above_the_exact_recursion(values, share):
    bar = max(share * np.mean(values), 1e-90)
    exact, found = exact_log_p(values, 0, bar), log_p_value(values, 0, bar)
    assert found >= exact - 1e-10
    assert found <= exact + 1e-3 or np.mean(values) <= bar


@pytest.mark.parametrize("spread", [0.3, 0.01, 1e-4])
@pytest.mark.parametrize("log_level", [-3, -30])
def test_the_series_for_many_values_matches_the_exact_recursion(spread, log_level):
    values = np.clip(np.random.default_rng(0).standard_t(3, 700) * spread, -1, 1)
    bar = lower_bound(values, -1, log_level)
    exact = math.log(exact_p(values.tolist(), -1, bar))
    assert exact - 1e-10 <= log_p_value(values, -1, bar) <= exact + 1e-5
    assert log_level - 1e-4 < exact <= log_level


@pytest.mark.parametrize(
    "crude",
    [{"_MOST_TERMS": 1}, {"_MOST_TERMS": 5}, {"_SERIES_ORDER": 4}, {"_SERIES_ORDER": 6}],
)
def test_cutting_a_sum_short_errs_on_the_safe_side(crude, monkeypatch):
    cases = [np.random.default_rng(seed).beta(5, 1, 400) for seed in range(6)]
    fine = np.array([log_p_value(values, 0, 0.81) for values in cases])
    for name, value in crude.items():
        monkeypatch.setattr(dirichlet, name, value)
    assert np.all([log_p_value(values, 0, 0.81) for values in cases] > fine)


@pytest.mark.parametrize("rows", [1, 2, 5, 100, 10**4, 10**7, 10**12])
@pytest.mark.parametrize("log_level", [-1.5, LOG_LEVEL, -30])
def test_on_coins_it_is_clopper_pearson(rows, log_level):
    for wins in {1, (rows + 1) // 2, max(1, rows - 1), rows}:
        found = lower_bound([0, 1], 0, log_level, [rows - wins, wins])
        exact = special.betaincinv(wins, rows - wins + 1, math.exp(log_level))
        assert exact - min(1e-6, 1e-3 * exact) <= found <= exact + 1e-16


@given(st.integers(0, 3000), st.integers(1, 3000), st.integers(0, 10**6))
def test_on_differences_of_coins_it_is_the_sign_test(losses, lead, ties):
    total = 2 * losses + lead
    ways = itertools.accumulate(range(losses), lambda w, k: w * (total - k) // (k + 1), initial=1)
    exact = math.log(sum(ways)) - total * math.log(2)
    found = log_p_value([-1, 0, 1], -1, 0, [losses, ties, losses + lead])
    assert exact - 1e-9 <= found <= exact + 0.02


def test_fractional_counts_give_the_incomplete_beta_function():
    found = log_p_value([0, 1], 0, 0.3, [4.25, 7.5])
    assert math.exp(found) == pytest.approx(special.betainc(7.5, 5.25, 0.3), rel=1e-7)


@given(samples, st.floats(0, 1), st.floats(-3, 3))
def test_the_quick_exits_never_change_a_decision(values, share, offset):
    bar = max(share * np.mean(values), 1e-9)
    log_p = log_p_value(values, 0, bar)
    if log_p + offset < -1 and abs(offset) > 1e-3:
        assert passes(values, 0, bar, log_p + offset) == (offset > 0)


@given(samples, log_levels, st.floats(0, 1))
def test_the_bound_rises_with_a_value_and_the_level_and_ignores_order(values, log_level, higher):
    bound = lower_bound(values, 0, log_level)
    assert 0 <= bound <= np.mean(values)
    assert lower_bound(values[::-1], 0, log_level) == bound
    assert lower_bound([max(values[0], higher), *values[1:]], 0, log_level) >= bound - 1e-5
    assert lower_bound(values, 0, log_level - 1) <= bound
    assert lower_bound(values, -1, log_level) <= bound + 1e-5


def test_the_edges():
    assert not passes([], 0, -1, LOG_LEVEL)
    assert not passes([1, 1], 0, -1, LOG_LEVEL, [0, 0])
    assert lower_bound([], -1, LOG_LEVEL) == lower_bound([-1, -1], -1, LOG_LEVEL) == -1
    assert not passes([0.1] * 1000, 0, 0.1, 0.0)
    assert not passes([0, 0], 0, 0, LOG_LEVEL)
    assert passes([0, 1e-300], 0, 0, -1e6)
    assert passes([0, 1], 0, 5e-324, LOG_LEVEL)


def level_at(test, values, law, rows):
    """The exact chance that `test` passes the true mean as a bar."""
    heads = itertools.product(range(rows + 1), repeat=len(values) - 1)
    counts = [(*head, rows - sum(head)) for head in heads if sum(head) <= rows]
    truth = np.dot(values, law)
    passed = [test(np.repeat(values, count), truth) for count in counts]
    return stats.multinomial.pmf(counts, rows, law) @ passed


HARD_LAWS = [
    ((-1, 0, 1), (0.3, 0.4, 0.3)),
    ((-1, 0, 1), (0.05, 0.15, 0.8)),
    ((-1, 0, 1), (0.6, 0.3, 0.1)),
    ((-1, 0.02, 0.03), (0.025, 0.475, 0.5)),
    ((-0.03, -0.02, 1), (0.5, 0.475, 0.025)),
    ((-1, 0.9, 1), (0.2, 0.1, 0.7)),
]


@pytest.mark.parametrize(("values", "law"), HARD_LAWS)
@pytest.mark.parametrize("rows", [1, 2, 5, 20])
def test_the_exact_level_at_every_threshold_at_once(values, law, rows):
    counts = [(a, b, rows - a - b) for a in range(rows + 1) for b in range(rows + 1 - a)]
    p_values = np.exp([log_p_value(values, -1, np.dot(values, law), count) for count in counts])
    order = np.argsort(p_values)
    reached = np.cumsum(stats.multinomial.pmf(counts, rows, law)[order])
    assert np.all(reached <= p_values[order] * (1 + 1e-9))


def test_the_level_is_attained_so_a_phantom_weakened_by_a_hundredth_breaks_it():
    def level(least, share):
        def test(sample, bar):
            return sample.min() >= least and passes(sample, least, bar, LOG_LEVEL)

        return level_at(test, (0, 1), (1 - share, share), 10)

    assert 0.0499 < level(0, 0.0499999 ** (1 / 10)) <= 0.05
    assert level(0, 0.051 ** (1 / 10)) <= 0.05 < level(0.01, 0.051 ** (1 / 10))


@pytest.mark.parametrize(
    ("draw", "truth", "fools_the_t_test"),
    [
        (lambda rng: np.where(rng.random(500) < 0.006, -1, rng.uniform(0, 0.02, 500)), 0.00394, 1),
        (lambda rng: 1 - 2 * rng.beta(0.2, 3.8, 30), 0.9, 1),
        (lambda rng: rng.uniform(-1, 1, 1000), 0, 0),
    ],
    ids=["rare loss", "skewed", "symmetric"],
)
def test_the_level_in_trials(draw, truth, fools_the_t_test):
    rng = np.random.default_rng(0)
    games = np.array([draw(rng) for _ in range(1500)])
    ours = sum(passes(sample, -1, truth, LOG_LEVEL) for sample in games)
    usual = np.sum(stats.ttest_1samp(games, truth, axis=1, alternative="greater").pvalue <= 0.05)
    assert ours <= allowed(1500)
    assert usual > allowed(1500) if fools_the_t_test else ours > 0.8 * usual


def test_rows_whose_means_only_average_to_the_bar_are_not_covered():
    assert math.exp(log_p_value([0, 10], 0, 1)) == pytest.approx(0.19)  # Seen with chance 0.2.


class TestTheRulesForTheCode:
    @pytest.mark.parametrize(("wins", "losses"), [(5, 0), (9, 2), (60, 40)])
    def test_a_tie_with_the_level_fails(self, wins, losses):
        tie = log_p_value([1, -1], -1, 0, [wins, losses])
        assert not passes([1, -1], -1, 0, tie + LOG_MARGIN / 2, [wins, losses])
        assert passes([1, -1], -1, 0, tie + 2 * LOG_MARGIN, [wins, losses])

    @pytest.mark.parametrize("rows", [10**7, 10**9])
    @pytest.mark.parametrize("losses", [3, 1000])
    @pytest.mark.parametrize("log_level", [-3, -50, -700])
    def test_the_margin_is_far_above_the_rounding(self, rows, losses, log_level):
        counts = [losses, rows - losses]
        bar = lower_bound([0, 1], 0, log_level, counts)
        with mp.workdps(40):
            odds, term, tail = (1 - mp.mpf(bar)) / bar, mp.mpf(bar) ** rows, 0
            for k in range(losses + 1):
                tail, term = tail + term, term * odds * (rows - k) / (k + 1)
            assert log_p_value([0, 1], 0, bar, counts) >= mp.log(tail) - LOG_MARGIN / 10

    @given(samples, log_levels)
    def test_only_a_bar_that_passed_is_returned(self, values, log_level):
        bound = lower_bound(values, 0, log_level)
        assert bound == 0 or exact_log_p(values, 0, bound) <= log_level - LOG_MARGIN / 2

    @pytest.mark.parametrize(
        ("values", "least", "counts"),
        [
            ([1, math.inf], 0, None),
            ([1, math.nan], 0, None),
            ([1, -1e-9], 0, None),
            ([1e308, 1e308], -1e308, None),
            ([1], -math.inf, None),
            ([1], math.nan, None),
            ([[1, 1]], 0, None),
            ([0, 1], 0, [-1, 9]),
            ([0, 1], 0, [1, math.inf]),
            ([0, 1], 0, [1, math.nan]),
            ([0, 1], 0, [9]),
        ],
    )
    def test_bad_input_is_refused(self, values, least, counts):
        with pytest.raises(ValueError, match=r"value"):
            passes(values, least, 0.5, LOG_LEVEL, counts)
        with pytest.raises(ValueError, match=r"value"):
            lower_bound(values, least, LOG_LEVEL, counts)

    @pytest.mark.parametrize("values", [[1] * 99, [0] + [1] * 99])
    def test_a_nan_fails(self, values):
        assert passes(values, 0, 0.5, LOG_LEVEL)
        assert not passes(values, 0, math.nan, LOG_LEVEL)
        assert not passes(values, 0, 0.5, math.nan)
        assert lower_bound(values, 0, math.nan) == 0

    @pytest.mark.parametrize("spread", [0.1, 0.01])
    def test_no_grid_widens_the_bound(self, spread):
        values = np.random.default_rng(0).normal(0, spread, 300_000)
        slack = values.mean() - lower_bound(values, -1, LOG_LEVEL)
        error, phantom = values.std() / math.sqrt(len(values)), 1 / len(values)
        noise_and_phantom = stats.exponnorm(phantom / error, scale=error)
        assert slack == pytest.approx(noise_and_phantom.isf(0.05), rel=1e-3)

    def test_a_tiny_spread_does_not_multiply_the_work(self, monkeypatch):
        values, cells = np.random.default_rng(0).normal(0, 1e-4, 25_000), []

        def counted(v, counts, t):
            cells.append(len(v) * (len(t) if len(v) <= dirichlet._FEW else dirichlet._SERIES_ORDER))
            return transform(v, counts, t)

        bar, transform = lower_bound(values, -1, LOG_LEVEL), dirichlet._transform
        monkeypatch.setattr(dirichlet, "_transform", counted)
        assert log_p_value(values, -1, bar) == pytest.approx(LOG_LEVEL, abs=1e-5)
        assert 0 < sum(cells) < 150 * len(values)

    @pytest.mark.parametrize(("surprise", "excess"), [(3, 1e-3), (50, 0.05), (700, 2)])
    def test_nearly_equal_values_cost_a_little_on_the_safe_side(self, surprise, excess):
        rows = 10**7
        bar = 1 - surprise / rows
        exact = rows * math.log(bar)  # A row just under the bar hardly changes it.
        found = log_p_value([1, bar - 1e-12], 0, bar, [rows, 1])
        assert exact - 1e-7 <= found <= exact + excess
        assert log_p_value([1], 0, bar, [rows]) == pytest.approx(exact, abs=1e-7)
