"""No split shares its stream with a shuffle that a user would write."""

import random

import numpy as np
import pytest
from support import allowed

import spurious
from spurious.core.splitting import split_stream

ROWS, GAMES = 400, 40


def sorted_labels(game):
    return np.sort(np.random.default_rng([game, 99]).integers(2, size=ROWS))


def test_a_seed_fixes_the_stream_and_no_everyday_generator_shares_it():
    def order(rng):
        return tuple(rng.permutation(30).tolist())

    everyday = set()
    for seed in range(50):
        parent = np.random.default_rng(seed)
        pairs = [np.random.default_rng([seed, small]) for small in range(10)]
        everyday |= set(map(order, [parent, np.random.RandomState(seed), *parent.spawn(9), *pairs]))
        everyday.add(tuple(random.Random(seed).sample(range(30), 30)))
    ours = {order(split_stream(seed)) for seed in [*range(50), 10**5000]}
    assert len(ours) == 51
    assert not ours & everyday
    assert order(split_stream(7)) == order(split_stream(np.uint8(7)))
    assert order(split_stream(None)) != order(split_stream(None))


@pytest.mark.parametrize("grouped", [False, True])
def test_a_holdout_does_not_undo_a_shuffle_with_its_seed(tmp_path, grouped):
    misses, groups = 0, [f"{row:04}" for row in range(ROWS)] if grouped else None
    for seed in range(GAMES):
        labels = sorted_labels(seed)[np.random.default_rng(seed).permutation(ROWS)]
        holdout = spurious.Holdout.create(
            tmp_path / str(seed), labels, classes=[0, 1], groups=groups, seed=seed
        )
        holdout.score(np.ones(ROWS, int), name="always 1")
        look = holdout.close("always 1")
        misses += not look.low <= 0.5 <= look.high
    assert misses <= allowed(GAMES)


def test_a_fit_does_not_undo_a_shuffle_with_its_seed():
    """A fit gathers its rows, so the shuffle that it could undo is one that scatters them."""
    misses = 0
    for seed in range(GAMES):
        y = np.empty(ROWS, int)
        y[np.random.default_rng(seed).permutation(ROWS)] = sorted_labels(seed)
        X = np.random.default_rng([seed, 98]).normal(size=(ROWS, 2))
        look = spurious.fit(X, y, steps=5, seed=seed).accuracy
        misses += not look.low <= 0.5 <= look.high
    assert misses <= allowed(GAMES)


@pytest.mark.parametrize("oracle", [spurious.SplitOracle, spurious.GuessAndCheckOracle])
def test_an_oracle_does_not_undo_a_shuffle_with_its_generators_seed(oracle):
    misses = 0
    for seed in range(GAMES):
        sample = np.empty(ROWS)
        sample[np.random.default_rng(seed).permutation(ROWS)] = sorted_labels(seed)
        asked = oracle(sample, spurious.Plan(2, bound=0.5), np.random.default_rng(seed))
        answer = asked.ask(spurious.Query.scalar(lambda rows: rows))
        misses += abs(answer.value[0] - 0.5) > answer.radius
    assert misses <= allowed(GAMES)
