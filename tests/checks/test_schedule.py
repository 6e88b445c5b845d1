import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spurious.bounds.dirichlet import lower_bound
from spurious.checks.final_look import final_look
from spurious.checks.schedule import Schedule


def run(outputs, failure_prob=0.05):
    schedule = Schedule(failure_prob)
    for certified in outputs:
        schedule = schedule.after(certified=certified)
    return schedule


@pytest.mark.parametrize(("undecided", "expected"), [(0, -3.68888), (3, -7.37776), (30, -13.3294)])
def test_references(undecided, expected):
    assert run([False] * undecided).log_level == pytest.approx(expected, rel=4e-6)


def test_state_counts_checks_from_one():
    assert run([True, False, True, False, True]) == Schedule(
        0.05, checks=5, undecided=2, last_undecided=4
    )


@pytest.mark.parametrize("checks", [0, 1, 5, 13])
def test_levels_of_all_histories_sum_to_less_than_the_failure_prob(checks):
    histories = itertools.product([True, False], repeat=checks)
    total = math.fsum(math.exp(run(history).log_level) for history in histories)
    # Those with f loud outputs have used 1 − f/(checks + 1) of their share.
    used = sum((1 - f / (checks + 1)) / ((f + 1) * (f + 2)) for f in range(checks + 1))
    assert total <= 0.05 * used < 0.05
    assert total == pytest.approx(0.05 * used)


@given(st.integers(1, 10**9), st.integers(0, 10**12), st.floats(1e-300, 0.999))
def test_level_is_just_below_the_exact_formula(f, certified, failure_prob):
    t = f + certified
    with mp.workdps(50):
        histories = mp.binomial(t - 1, f - 1) * (f + 1) * (f + 2) * t * (t + 1)
        exact = mp.log(mp.mpf(failure_prob) * f / histories)
    found = Schedule(failure_prob, t, f, t).log_level
    assert exact * (1 + 1e-9) - 1e-12 * t <= found <= exact


@given(st.lists(st.booleans(), max_size=60))
def test_quiet_checks_are_free_and_loud_ones_are_not(outputs):
    schedule = run(outputs)
    assert schedule.after(certified=True).log_level == schedule.log_level
    assert schedule.after(certified=False).log_level < schedule.log_level


@pytest.mark.parametrize(
    "state",
    [(0.0,), (1.0,), (math.nan,), (0.05, -1), (0.05, 3, 2, 1), (0.05, 3, 0, 2), (0.05, 1, 1, 2)],
)
def test_impossible_states_are_refused(state):
    with pytest.raises(ValueError, match=r"failure_prob is|no run of checks"):
        Schedule(*state)


def best_chance_of_a_wrong_statement(rows, log_levels, look):
    """Search every order of barely false claims about 0/1 queries on a three-point population."""
    population = np.array([0.5, 0.3, 0.2])
    samples = np.array([(a, b, rows - a - b) for a in range(rows + 1) for b in range(rows + 1 - a)])
    chances = stats.multinomial.pmf(samples, rows, population)
    queries = [np.array(q) for q in itertools.product([0, 1], repeat=3) if 0 < sum(q) < 3]

    def passes(log_level):
        lows = np.array([lower_bound(np.arange(rows) < k, 0, log_level) for k in range(rows + 1)])
        return [lows[samples @ query] > population @ query for query in queries]

    def misses(log_level):
        looks = [final_look(np.arange(rows) < k, log_level) for k in range(rows + 1)]
        return [
            np.array([not i.low <= population @ query <= i.high for i in looks])[samples @ query]
            for query in queries
        ]

    steps = [passes(log_level) for log_level in log_levels]
    if look:
        steps[-1] = misses(log_levels[-1])
    return max(chances[np.any(plan, axis=0)].sum() for plan in itertools.product(*steps))


@pytest.mark.parametrize("look", [False, True])
@pytest.mark.parametrize(("rows", "failure_prob"), [(12, 0.3), (20, 0.1), (30, 0.3)])
def test_exhaustive_analyst_wins_only_if_rejections_go_uncounted(rows, failure_prob, look):
    counted = [run([False] * undecided, failure_prob).log_level for undecided in range(4)]
    assert 0 < best_chance_of_a_wrong_statement(rows, counted, look) <= failure_prob
    assert best_chance_of_a_wrong_statement(rows, counted[:1] * 4, look) > failure_prob
