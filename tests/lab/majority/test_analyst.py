import itertools
from functools import partial

import numpy as np
import pytest

from spurious import GaussianOracle, attack
from spurious.lab.majority.bounds import expected_gap


@pytest.mark.parametrize(
    ("rows", "coins", "sigma", "exact"),
    [
        (101, 25, 0, 0.3127),
        (101, 101, 0, 0.5781),
        (1001, 101, 0, 0.2006),
        (1001, 1001, 0, 0.5754),
        (1001, 1001, 0.1, 0.1901),
    ],
)
def test_the_gap_matches_its_formula(rows, coins, sigma, exact):
    assert expected_gap(rows, coins, sigma) == pytest.approx(exact, abs=1e-4)
    oracle = partial(GaussianOracle, sigma=sigma) if sigma else "empirical"
    trials = 100 if coins < 1000 else 30
    games = attack("majority", oracle, rows=rows, rounds=coins, trials=trials).games
    gaps = np.array([game.gaps[-1] for game in games])
    assert gaps.mean() == pytest.approx(exact, abs=4 * gaps.std(ddof=1) / np.sqrt(trials))


@pytest.mark.parametrize(("rows", "coins"), [(1, 1), (3, 3), (2, 4), (4, 3), (3, 4)])
def test_the_formula_matches_every_sample_written_out(rows, coins):
    samples = np.array(list(itertools.product([-1, 1], repeat=rows * coins)))
    samples = samples.reshape(-1, rows, coins)
    signs = np.where(samples.sum(axis=1, keepdims=True) >= 0, 1, -1)
    assert expected_gap(rows, coins) == pytest.approx(np.sign((samples * signs).sum(2)).mean())
