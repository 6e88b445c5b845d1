from functools import partial

import numpy as np
import pytest

from spurious import Answer, GaussianOracle, as_boolean, as_gradient_descent, attack, play
from spurious.lab.fingerprint.post_hoc import post_hoc


def last_gaps(oracle, rows, rounds, trials, **settings):
    games = attack("post-hoc", oracle, rows=rows, rounds=rounds, trials=trials, **settings).games
    gaps = np.array([game.gaps[-1] for game in games])
    return gaps.mean(), gaps.std(ddof=1) / np.sqrt(trials)


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize(
    ("sigma", "rounds", "trials", "reference"),
    [(0.1, 400, 200, 0.075), (0.1, 1600, 60, 0.153), (0, 100, 60, 0.142)],
)
def test_the_gap_matches_the_reference(sigma, rounds, trials, reference, told):
    """It makes no difference whether the analyst is told the oracle's error or estimates it."""
    oracle = partial(GaussianOracle, sigma=sigma) if sigma else "empirical"
    error = np.sqrt(sigma**2 + 2 / 3000)
    gap, standard_error = last_gaps(
        oracle, 1000, rounds, trials, oracle_error=error if told else None
    )
    assert gap == pytest.approx(reference, abs=4 * standard_error)
    assert 0.75 < gap / (0.41 * np.sqrt(rounds) / (1000 * error)) < 1.1


class Sacrifice:
    """Always answers from the first 64 rows that are not yet zeroed."""

    def __init__(self, sample, plan, rng):
        self.sample = sample

    def ask(self, query):
        values = query.values(self.sample[:400])[:, 0]
        return Answer(np.mean(query.cipher != 0) * values[values != 0][:64].mean())


def test_zeroing_defeats_an_oracle_that_sacrifices_a_few_rows():
    gap, standard_error = last_gaps(Sacrifice, 1000, 1600, 10, oracle_error=np.sqrt(2 / 192))
    assert gap == pytest.approx(0.151, abs=4 * standard_error)
    assert gap > 64 / 1000


def test_corollary_4_3_gradient_descent_finds_the_same_gap():
    def compiled(seed):
        return as_gradient_descent(as_boolean(post_hoc(200, 40, seed), 10), 0.04)

    direct, through = [], []
    for seed in range(6):
        game = play(compiled, "empirical", rows=200, seed=seed)
        assert (len(game), game.result.left_path) == (2 * 10 * 41, None)
        through.append(game.gaps[-2] * 6 / np.sqrt(2))
        direct.append(play(partial(post_hoc, 200, 40), "empirical", rows=200, seed=seed).gaps[-1])
    assert through == pytest.approx(direct, abs=0.02)
    assert np.mean(through) > 0.15
