"""Subsampling and Thresholdout: what they do, and how they fare against the majority attack."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chisquare, kstest

from spurious import (
    BudgetExhausted,
    GradientQuery,
    InputError,
    Plan,
    Query,
    SubsampleOracle,
    ThresholdoutOracle,
    play,
)
from spurious.lab.majority.analyst import majority

IDENTITY = Query.scalar(lambda rows: rows)


def spy(seen):
    return Query.scalar(lambda rows: seen.append(rows.tolist()) or rows)


def halves(training, holdout):
    """A query with these two means, on three rows: the training half gets two of them."""
    return Query.scalar(lambda rows: np.full(len(rows), training if len(rows) == 2 else holdout))


def thresholdout(rounds=10_000, seed=0, **settings):
    settings = {"threshold": 0.1, "sigma": 1e-9, "budget": rounds} | settings
    plan = Plan(rounds, dimension=5)
    return ThresholdoutOracle(np.arange(3), plan, np.random.default_rng(seed), **settings)


@given(rows=st.integers(1, 300), rounds=st.integers(1, 10**6))
def test_subsample_answers_with_the_mean_of_a_batch_of_distinct_rows(rows, rounds):
    seen = []
    oracle = SubsampleOracle(np.arange(rows) / rows, Plan(rounds), np.random.default_rng(0))
    answer = oracle.ask(spy(seen))
    assert len(seen[0]) == len(set(seen[0])) == math.ceil(rows / rounds**0.5)
    assert (answer.value[0], answer.radius) == (pytest.approx(np.mean(seen[0])), math.inf)


def test_every_batch_is_equally_likely():
    seen = []
    oracle = SubsampleOracle(np.arange(5), Plan(1000), np.random.default_rng(0), batch=2)
    for _ in range(1000):
        oracle.ask(spy(seen))
    _, counts = np.unique(np.sort(seen), axis=0, return_counts=True)
    assert len(counts) == 10
    assert chisquare(counts).pvalue > 1e-3


def test_thresholdout_splits_the_sample_in_two():
    seen = []
    ThresholdoutOracle(np.arange(100), Plan(1), np.random.default_rng(0)).ask(spy(seen))
    training, holdout = seen
    assert len(training) == len(holdout)
    assert sorted(training + holdout) == list(range(100)) != training + holdout


def test_only_overfits_are_charged_and_the_last_one_is_answered():
    oracle = thresholdout(budget=2)
    for holdout in (0.39, 0.61):
        for close in (0.41, 0.5, 0.59):
            assert oracle.ask(halves(0.5, close)).value[0] == 0.5
        answer = oracle.ask(halves(0.5, holdout))
        assert (answer.value[0], answer.radius) == (pytest.approx(holdout), math.inf)
    with pytest.raises(BudgetExhausted, match="budget of 2 overfitted"):
        oracle.ask(halves(0.5, 0.5))


def test_an_overfit_gets_laplace_noise_and_stays_in_range():
    oracle = thresholdout(sigma=0.002)
    noise = [(oracle.ask(halves(0.0, 0.5)).value[0] - 0.5) / 0.002 for _ in range(2000)]
    assert kstest(noise, "laplace").pvalue > 1e-3
    assert max(oracle.ask(halves(0.0, 1.0)).value[0] for _ in range(50)) == pytest.approx(1)


def test_the_comparison_has_both_noises_and_an_overfit_redraws_the_threshold():
    """At 4σ under the threshold, P(Lap(2σ) + Lap(4σ) > 4σ) = (4/e − 1/e²)/6.

    An overfit selects for a low threshold, so keeping it would make the next one likelier.
    """
    chance = (4 / math.e - math.e**-2) / 6
    query, first, second = halves(0.5, 0.56), [], []
    for seed in range(4000):
        oracle = thresholdout(seed=seed, sigma=0.01)
        first.append(oracle.ask(query).value[0] != 0.5)
        if first[-1]:
            second.append(oracle.ask(query).value[0] != 0.5)
    for overfits in (first, second):
        assert binomtest(int(sum(overfits)), len(overfits), chance).pvalue > 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparse(GradientQuery):
    """Zero on the training half, and 0.08 on each of two columns on the holdout row."""

    columns = np.array([1, 3])

    def losses(self, rows):
        return np.zeros(len(rows))

    def gradients(self, rows):
        return np.full((len(rows), 2), 0.08 * (len(rows) == 1))


def test_a_gradient_overfits_by_its_length_and_gets_noise_only_on_its_columns():
    value = thresholdout(sigma=1e-4).ask(Sparse(point=np.zeros(5), dimension=5)).value
    assert np.flatnonzero(value).tolist() == [1, 3]
    assert value[[1, 3]] == pytest.approx(0.08, abs=0.005)
    assert len({value[1], value[3], 0.08}) == 3


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_an_exception_on_the_holdout_is_withheld_and_closes_the_oracle(error):
    def function(rows):
        if len(rows) == 1:
            raise error(f"saw {rows}")
        return rows

    oracle = thresholdout()
    for query in (Query.scalar(function), IDENTITY):
        with pytest.raises(BudgetExhausted, match="withheld") as caught:
            oracle.ask(query)
        assert caught.value.__context__ is None


@pytest.mark.parametrize("factory", [SubsampleOracle, ThresholdoutOracle])
def test_randomness_is_fresh_unless_a_generator_is_passed(factory):
    sample = np.random.default_rng(0).random(1000)
    first, second = (factory(sample, Plan(9)).ask(IDENTITY) for _ in range(2))
    assert first.value != second.value


@pytest.mark.parametrize(
    ("factory", "name", "values"),
    [
        (SubsampleOracle, "batch", [0, 11, 2.5, True, "3"]),
        (ThresholdoutOracle, "threshold", [0, -1, math.nan, "wide"]),
        (ThresholdoutOracle, "sigma", [0, math.inf, "0.1"]),
        (ThresholdoutOracle, "budget", [0, 1.5]),
    ],
)
def test_bad_settings_are_refused_by_name(factory, name, values):
    for value in values:
        with pytest.raises(InputError, match=name):
            factory(np.zeros(10), Plan(1), **{name: value})


def vote_errors(oracle):
    games = [play(majority(401), oracle, rows=2001, seed=seed) for seed in range(20)]
    assert all(len(game) == 402 and np.isinf(game.radii).all() for game in games)
    return np.array([game.errors[-1] for game in games])


def test_both_defaults_blunt_the_majority_attack_that_breaks_the_sample_mean():
    naive = vote_errors("empirical").mean()
    assert naive > 0.25
    assert vote_errors("subsample").mean() < naive / 2
    assert vote_errors("thresholdout").mean() < naive / 4


@pytest.mark.parametrize(
    "oracle",
    [partial(SubsampleOracle, batch=2001), partial(ThresholdoutOracle, threshold=2, sigma=1e-6)],
)
def test_settings_that_switch_the_defence_off_let_the_attack_through(oracle):
    assert vote_errors(oracle).mean() > 0.25
