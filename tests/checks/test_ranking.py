import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from levels import assert_coherent, chances, ends, misses, tallies, worst_misses
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from support import allowed

from spurious.checks.ranking import Ranking

LOG_LEVEL = math.log(0.05)
SCORES = st.sampled_from([-1e308, -1.0, -0.0, 0.0, 5e-324, 0.5, 2.0, 1e308])
SAMPLES = st.lists(st.tuples(st.booleans(), SCORES, SCORES), max_size=30)


def columns(rows, paired):
    table = np.array(rows, float).reshape(-1, 3)
    return table[:, 0] > 0, table[:, 1], table[:, 2] if paired else None


def kernel(positive, new, old=None):
    above, below = new[positive][:, None], new[~positive]
    return (above > below) + (above == below) / 2 - (0 if old is None else kernel(positive, old))


def draw(rng, rows, share=0.3, paired=True):
    positive, common = rng.random(rows) < share, rng.normal(size=rows)
    new, old = (np.round(d * positive + common + rng.normal(size=rows) / 2, 1) for d in (1.5, 1))
    return positive, new, old if paired else None


def test_a_tie_counts_half_in_any_order_and_scores_are_taken_as_they_are():
    positive, scores = np.array([0, 0, 0, 1, 1]) > 0, np.array([0.0, 0, 1, 1, 0])
    for order in map(list, itertools.permutations(range(5))):
        assert Ranking(positive[order], scores[order]).value == 7 / 12
    assert Ranking(np.array([1, 0, 1, 0]) > 0, np.array([1.5, 0.9, 2, -1])).value == 1


def test_reference_values():
    positive = np.arange(10) < 4
    new, old = np.array([[9.0, 8, 6, 4, 7, 4, 3, 2, 1, 0], [9, 3, 6, 1, 7, 5, 3, 2, 4, 0]])
    assert Ranking(positive, new).value == pytest.approx(0.895833, abs=5e-7)
    gain = Ranking(positive, new, old)
    assert gain.value == pytest.approx(0.291667, abs=5e-7)
    # Open rows with no spread and a gain of −1.5 would choose the reference's shift.
    flat = Ranking(positive, np.zeros(10), np.zeros(10))
    flat.value = -1.5
    assert gain.lower(math.log(0.5), flat) == pytest.approx(-0.0163476, abs=5e-8)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_values_are_scikit_learns(share):
    positive, new, old = draw(np.random.default_rng(0), 3000, share)
    first, second = roc_auc_score(positive, new), roc_auc_score(positive, old)
    assert Ranking(positive, new).value == pytest.approx(first, abs=1e-14)
    assert Ranking(positive, new, old).value == pytest.approx(first - second, abs=1e-14)


def dense_lower(pairs, open_pairs, least):
    """The bound from the whole matrix, with a general optimiser in place of the scaling."""
    shift, fewer = 1 - least, min(pairs.shape)
    if min(open_pairs.shape) >= 2:
        variance = sum(open_pairs.mean(axis=1 - i).var(ddof=1) / pairs.shape[i] for i in (0, 1))
        best = fewer * math.sqrt(variance / (-2 * LOG_LEVEL)) - open_pairs.mean()
        shift = max(0.02 - least, best)
    matrix = np.ones((max(pairs.shape),) * 2)
    matrix[:fewer] = shift + (pairs if len(pairs) == fewer else pairs.T)

    def capacity(logs):
        means = matrix @ np.exp(logs) / len(logs)
        slope = np.exp(logs) * (1 / means @ matrix) / len(logs) - 1
        return np.log(means).sum() - logs.sum(), slope

    found = minimize(capacity, np.zeros(len(matrix)), jac=True, method="CG").fun
    return math.exp((found + LOG_LEVEL) / fewer) - shift


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("share", "open_rows"), [(0.3, 90), (0.7, 90), (0.5, 2)])
def test_both_ends_equal_a_dense_computation(paired, share, open_rows):
    rng = np.random.default_rng(1)
    sealed, opened = draw(rng, 400, share, paired), draw(rng, open_rows, share, paired)
    lower, upper, *_ = ends(Ranking(*sealed), 0.05, Ranking(*opened))
    pairs, open_pairs = kernel(*sealed), kernel(*opened)
    assert lower == pytest.approx(dense_lower(pairs, open_pairs, -paired), abs=1e-7)
    assert upper == pytest.approx(-dense_lower(-pairs, -open_pairs, -1), abs=1e-7)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("sizes", [(3, 4), (4, 2)])
def test_exact_level_of_both_ends(paired, sizes):
    # Three kinds of positive and three of negative, each a (label, new score, old score).
    kinds = np.array([[1, 3, 0], [1, 1, 1], [1, -1, 3], [0, 0, 2], [0, 1, 1], [0, 4, -1]])
    first, second = (tallies(size, 3) for size in sizes)
    samples = [np.repeat(kinds, [*a, *b], axis=0) for a in first for b in second]
    rng = np.random.default_rng(2)
    above, below = rng.dirichlet([0.25] * 3, (2, 500))
    masses = (chances(first, above)[:, :, None] * chances(second, below)[:, None]).reshape(500, -1)
    truths = (above @ kernel(*columns(kinds, paired)) * below).sum(axis=1)
    tuned_on = Ranking(*columns(samples[0], paired))
    for level in (0.05, 0.4):
        found = [ends(Ranking(*columns(rows, paired)), level, tuned_on) for rows in samples]
        lower, upper, *delong = worst_misses(found, masses, truths)
        assert max(lower, upper) <= level < min(delong)
    assert min(lower, upper) > 0.8 * level


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_level_when_a_few_positives_are_buried(paired, sign):
    rng, positive, games = np.random.default_rng(3), np.arange(300) < 100, 300

    def sample():
        old = rng.random(300) + positive
        new = np.where(positive & (rng.random(300) < 0.03), -1, old)
        return Ranking(positive, sign * new, sign * old if paired else None)

    truth = -0.03 * sign + (not paired and sign > 0)
    pairs = [(sample(), sample()) for _ in range(games)]
    counted = misses([ends(sealed, 0.05, opened) for sealed, opened in pairs], truth).sum(axis=0)
    assert counted[:2].max() <= allowed(games) < counted[2:].max()
    assert sum(sealed.passes(truth, LOG_LEVEL, opened) for sealed, opened in pairs) == counted[0]


def test_level_for_equal_models_with_heavy_ties():
    rng, games = np.random.default_rng(4), 300

    def sample():
        positive = rng.random(200) < 0.4
        return Ranking(positive, *(positive + rng.integers(0, 3, (2, 200)).astype(float)))

    counted = misses([ends(sample(), 0.2, sample()) for _ in range(games)], 0).sum(axis=0)
    assert 0 < counted[:2].min() <= counted[:2].max() <= allowed(games, 0.2)


@pytest.mark.parametrize("paired", [False, True])
def test_error_is_the_simulated_standard_error(paired):
    rng = np.random.default_rng(5)
    samples = [Ranking(*draw(rng, 400, paired=paired)) for _ in range(600)]
    spread = np.std([sample.value for sample in samples])
    assert np.mean([sample.error for sample in samples]) == pytest.approx(spread, rel=0.1)


def test_on_many_rows_only_markovs_factor_is_lost():
    rng = np.random.default_rng(6)
    sealed, opened = Ranking(*draw(rng, 50_000)), Ranking(*draw(rng, 50_000))
    lower, upper, *_ = ends(sealed, 0.05, opened)
    expected = math.sqrt(-2 * LOG_LEVEL) * sealed.error
    assert [sealed.value - lower, upper - sealed.value] == pytest.approx([expected] * 2, rel=0.01)


def test_running_sums_round_by_far_less_than_the_margin():
    positive, new, old = draw(np.random.default_rng(7), 200_000)
    evidence, weights = Ranking(positive, new, old), 1 + np.sin(np.arange((~positive).sum())) / 9
    # A positive's sum depends only on its two scores, so a few positives stand for the rest.
    some = np.concatenate([np.flatnonzero(positive)[:20], np.flatnonzero(~positive)])
    exact = [math.fsum(row * weights) for row in kernel(positive[some], new[some], old[some])]
    assert np.abs(evidence._over_negatives(weights)[:20] - exact).max() < 1e-13 * len(weights)


def test_a_gain_between_equal_models_stops_at_the_floor():
    positive, scores = np.arange(5000) < 50, np.sin(np.arange(5000))
    same = Ranking(positive, scores, scores)
    floor = 1 - 0.05 ** (1 / 50)
    assert floor < -same.lower(LOG_LEVEL, same) < 1.021 * floor
    assert same.unseen == 1 / 51


def test_scale_asks_about_copies_of_the_rows():
    rng = np.random.default_rng(8)
    rows, opened = draw(rng, 300), Ranking(*draw(rng, 300))
    lower = Ranking(*(np.tile(column, 9) for column in rows)).lower(LOG_LEVEL, opened)
    assert Ranking(*rows).passes(lower - 1e-6, LOG_LEVEL, opened, scale=9)
    assert not Ranking(*rows).passes(lower + 1e-6, LOG_LEVEL, opened, scale=9)


@pytest.mark.parametrize("labels", [[], [1], [0, 0], [1, 1, 1]])
def test_one_class_is_undefined(labels):
    evidence = Ranking(np.array(labels, bool), np.arange(len(labels), dtype=float))
    assert math.isnan(evidence.value)
    assert_coherent(evidence, evidence, 0, LOG_LEVEL)


@given(SAMPLES, SAMPLES, st.booleans(), st.floats(-700, -0.1))
def test_any_sample_gives_coherent_answers(rows, open_rows, paired, log_level):
    sealed, opened = Ranking(*columns(rows, paired)), Ranking(*columns(open_rows, paired))
    assert_coherent(sealed, opened, -paired, log_level)
    if (pairs := kernel(*columns(rows, paired))).size:
        assert sealed.value == pytest.approx(pairs.mean())
    reordered = Ranking(*columns(rows[::-1], paired))
    assert reordered.lower(log_level, opened) == pytest.approx(
        sealed.lower(log_level, opened), abs=1e-6
    )
