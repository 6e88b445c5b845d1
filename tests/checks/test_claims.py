import itertools
import math
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spurious.bounds.sign_test import sign_test_log_tail
from spurious.checks.claims import AtLeast, Gain, final_gain, rows_to_tell
from spurious.checks.final_look import final_look
from spurious.checks.schedule import Schedule

FIRST = Schedule(0.05).log_level
differences = st.lists(st.floats(-1, 1), min_size=1, max_size=200).map(np.array)
log_levels = st.floats(-40, -0.1)


def every_sample(rows, law):
    """Return each possible count of three outcomes, and its probability."""
    counts = np.array([(a, b, rows - a - b) for a in range(rows + 1) for b in range(rows + 1 - a)])
    return counts, stats.multinomial.pmf(counts, rows, law)


def chance(event, values, law, rows=50):
    counts, chances = every_sample(rows, law)
    return chances @ [event(np.repeat(np.array(values, float), count)) for count in counts]


def exact_log_tail(wins, losses):
    ways = sum(math.comb(wins + losses, fewer) for fewer in range(losses + 1))
    return math.log(ways) - (wins + losses) * math.log(2)


@given(st.integers(0, 400), st.integers(0, 400))
def test_the_sign_test_matches_counting_in_whole_numbers(wins, losses):
    exact = exact_log_tail(wins, losses)
    assert exact - 1e-12 <= sign_test_log_tail(wins, losses) <= exact + 1e-9


@pytest.mark.parametrize(("wins", "losses"), [(830, 0), (831, 0), (1100, 3), (5000, 900)])
def test_the_sign_test_stays_an_upper_bound_where_the_tail_underflows(wins, losses):
    exact = exact_log_tail(wins, losses)
    assert exact <= sign_test_log_tail(wins, losses) <= 0.99 * exact


@pytest.mark.parametrize("disagreement", [0.2, 0.6, 1])
@pytest.mark.parametrize("level", [0.2, 0.025])
def test_exact_level_of_the_sign_test(disagreement, level):
    claim = Gain(np.ones(5), 0, binary=True)
    law = disagreement / 2, 1 - disagreement, disagreement / 2
    passed = chance(lambda sample: claim.passes(sample, math.log(level)), (-1, 0, 1), law)
    assert level / 4 < passed <= level


LAWS = [
    ((-1, 0, 1), (0.3, 0.4, 0.3)),
    ((-1, 0, 1), (0.05, 0.15, 0.8)),
    ((-1, 0, 1), (0.6, 0.3, 0.1)),
    ((-1, 0.02, 0.03), (0.025, 0.475, 0.5)),
    ((-0.03, -0.02, 1), (0.5, 0.475, 0.025)),
    ((-1, 0.9, 1), (0.04, 0.06, 0.9)),
]


@pytest.mark.parametrize(("values", "law"), LAWS)
@pytest.mark.parametrize("open_values", ["typical", (0.0,), (1.0,), (-1.0, -0.5)])
def test_exact_level_of_a_gain_and_its_interval_whatever_the_open_rows(values, law, open_values):
    if open_values == "typical":
        open_values = np.repeat(values, np.multiply(law, 200).astype(int))
    open_values, truth, level = np.array(open_values, float), np.dot(values, law), 0.3
    claim = Gain(open_values, truth, binary=False)

    def wrong(sample):
        look = final_gain(open_values, sample, math.log(level))
        return claim.passes(sample, math.log(level)), look.low > truth, look.high < truth

    assert np.all(chance(wrong, values, law) <= [level, level / 2, level / 2])


def test_a_rare_large_loss_fools_the_normal_test_and_not_ours():
    values, law = LAWS[3]
    truth = np.dot(values, law)
    claim = Gain(np.array(values[1:]), truth, binary=False)

    def wrong(sample):
        normal = sample.mean() - 1.96 * sample.std() / math.sqrt(len(sample)) > truth
        return claim.passes(sample, FIRST), normal

    ours, normal = chance(wrong, values, law)
    assert ours <= 0.025 < 0.25 < normal


def test_a_margin_is_never_left_to_the_sign_test():
    sample = np.repeat([1.0, 0.0], [50, 950])
    assert Gain(sample, 0, binary=True).passes(sample, FIRST)
    assert Gain(sample, 0.02, binary=True).passes(sample, FIRST)
    assert not Gain(sample, 0.05, binary=True).passes(sample, FIRST)


@pytest.mark.parametrize("mean", [-0.2, 0.3])
def test_the_slack_matches_its_formula(mean):
    open_values, sample = np.random.default_rng(0).uniform(mean - 0.4, mean + 0.4, (2, 500))

    def slack(g, ell):
        b = abs(g) + 1
        y = b * math.sqrt(2 * ell / max(500 * np.mean((open_values - g) ** 2), b * b))
        x = y / (1 + y)
        return (-math.log(1 - x) - x) * np.mean((sample - g) ** 2) / (b * x) + b * ell / (500 * x)

    edge = sample.mean() - slack(max(0, open_values.mean()), 4)
    assert Gain(open_values, edge - 1e-8, binary=False).passes(sample, -4)
    assert not Gain(open_values, edge + 1e-12, binary=False).passes(sample, -4)
    look, half = final_gain(open_values, sample, -4), slack(open_values.mean(), 4 + math.log(2))
    assert (look.low, look.high) == pytest.approx((sample.mean() - half, sample.mean() + half))


@pytest.mark.parametrize("truth", [0.03, 0.5, 0.8, 0.95])
@pytest.mark.parametrize("binary", [True, False])
def test_exact_level_of_a_bar_on_coins(truth, binary):
    claim, wins = AtLeast(np.ones(5), truth + 1e-12, binary), np.arange(201)
    passes = [claim.passes(1.0 * (np.arange(200) < count), FIRST) for count in wins]
    assert (0.025 / 4 if binary else 0) < stats.binom.pmf(wins, 200, truth) @ passes <= 0.025


@pytest.mark.parametrize("law", [(0.3, 0.4, 0.3), (0.05, 0.9, 0.05), (0.1, 0.1, 0.8)])
def test_exact_level_of_a_bar_on_graded_scores(law):
    claim = AtLeast(np.ones(5), np.dot((0, 0.7, 1), law) + 1e-12, binary=False)
    assert 0 < chance(lambda sample: claim.passes(sample, -1.5), (0, 0.7, 1), law) <= math.exp(-1.5)


def best_analyst(rows, failure_prob, nearest, *, counted=True):
    """Return the greatest chance of a wrong statement, over all strategies of three checks.

    Each step closes, or claims a bar for a 0/1 query on a three-point population: a barely false
    one, or a true one that takes one of the `nearest` different counts to pass.
    """
    population = np.array([0.5, 0.3, 0.2])
    counts, chances = every_sample(rows, population)
    queries = [np.array(q) for q in itertools.product([0, 1], repeat=3) if 0 < sum(q) < 3]
    samples = [1.0 * (np.arange(rows) < ones) for ones in range(rows + 1)]

    @cache
    def moves(log_level):
        looks = [final_look(sample, log_level, binary=True) for sample in samples]
        wins = np.arange(1, rows + 1)
        bars = stats.beta.ppf(math.exp(log_level), wins, rows - wins + 1) - 1e-7
        misses, claims = [], []
        for query in queries:
            truth, ones = population @ query, counts @ query
            misses.append(np.array([not look.low <= truth <= look.high for look in looks])[ones])
            for bar in [truth + 1e-9, *bars[bars < truth][-nearest:]]:
                claim = AtLeast(samples[0], bar, binary=True)
                certified = np.array([claim.passes(sample, log_level) for sample in samples])
                claims.append((bar > truth, certified[ones]))
        return np.array(misses, float), claims

    def best(mass, schedule):
        misses, claims = moves((schedule if counted else Schedule(failure_prob)).log_level)
        options = [(misses @ mass).max()]
        if schedule.checks < 3:
            passed, failed = schedule.after(certified=True), schedule.after(certified=False)
            for false, certified in claims:
                won = mass @ certified if false else best(mass * certified, passed)
                options.append(won + best(mass * ~certified, failed))
        return max(options)

    return best(chances, Schedule(failure_prob))


@pytest.mark.parametrize(
    ("rows", "failure_prob", "nearest", "expected"),
    [(12, 0.3, 12, 0.157), (20, 0.1, 3, 0.059), (30, 0.3, 3, 0.159)],
)
def test_the_best_choice_of_claims_and_of_when_to_close(rows, failure_prob, nearest, expected):
    assert best_analyst(rows, failure_prob, nearest) == pytest.approx(expected, abs=0.001)


def test_the_same_search_wins_if_undecided_checks_are_free():
    assert best_analyst(12, 0.3, 1, counted=False) > 0.3


@pytest.mark.parametrize("log_level", [FIRST, -13.3])
@pytest.mark.parametrize(
    ("kind", "bar", "binary", "values", "law"),
    [
        (Gain, 0, True, (-1, 0, 1), (0.02, 0.94, 0.04)),
        (Gain, 0.02, True, (-1, 0, 1), (0.05, 0.85, 0.1)),
        (Gain, 0, False, (-0.2, 0, 0.3), (0.3, 0.45, 0.25)),
        (AtLeast, 0.77, True, (0, 1), (0.2, 0.8)),
        (AtLeast, 0.45, False, (0, 1), (0.5, 0.5)),
    ],
)
def test_rows_to_tell_are_enough_and_half_are_not(kind, bar, binary, values, law, log_level):
    rng, values = np.random.default_rng(0), np.array(values, float)
    claim = kind(np.repeat(values, np.multiply(law, 1000).round().astype(int)), bar, binary)

    def power(rows):
        samples = (np.repeat(values, count) for count in rng.multinomial(rows, law, 400))
        return np.mean([claim.passes(sample, log_level) for sample in samples])

    rows = rows_to_tell(claim, log_level)
    assert power(rows // 2) < 0.75
    assert 0.85 < power(rows) < 0.98


@given(differences, st.floats(-0.99, 0.99), log_levels)
def test_rows_to_tell_grow_as_the_level_falls(values, margin, log_level):
    claim = Gain(values, margin, binary=False)
    easy, hard = (rows_to_tell(claim, level) or math.inf for level in (log_level, log_level - 5))
    assert 1 <= easy <= hard
    assert claim.lead > 0 or easy == math.inf


@given(differences, differences, st.floats(-0.99, 0.99) | st.just(0), log_levels, st.booleans())
def test_a_pass_implies_a_lead_and_every_weaker_pass(open_values, sample, margin, level, binary):
    if binary:
        open_values, sample = open_values.round(), sample.round()
    level -= math.log(2)
    if Gain(open_values, margin, binary).passes(sample, level):
        assert sample.mean() > margin
        assert Gain(open_values, margin, binary).passes(sample[::-1], level + 0.05)
        assert not Gain(-open_values, -margin, binary).passes(-sample, level)


@given(differences, differences, log_levels)
def test_the_final_gain_holds_its_value_and_flips_with_the_models(open_values, sample, log_level):
    look, flipped = (final_gain(s * open_values, s * sample, log_level) for s in (1, -1))
    assert -1 <= look.low <= look.value <= look.high <= 1
    assert (flipped.low, flipped.high) == (-look.high, -look.low)
