"""Corollary 4.3's reduced game, against real games, its formulas and an independent prototype."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spurious.lab.simulation.dithering import real_game
from spurious.lab.simulation.reduced_game import ReducedGame, predicted_rows, scoring_rounds


def games(depth, rounds, count):
    rng = np.random.default_rng(0)
    return [ReducedGame(depth, rounds, rng) for _ in range(count)]


def mean_worst(depth, rows, rounds, noise, **control):
    drawn = games(depth, rounds, 500)
    return np.mean([game.play(rows / 4**depth, noise, **control) for game in drawn], axis=0)


def test_the_budget_is_the_proofs():
    expected = [67, 239, 855, 3083, 11_213, 41_119, 151_829]
    assert [scoring_rounds(depth) for depth in range(14, 27, 2)] == expected


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((11, 524_288, 9, 0.2), (1.14, 0.80)),
        ((7, 8192, 100, 0.0), (0.814, 1.365)),
        ((6, 4096, 200, 0.3), (0.877, 0.793)),
        ((6, 6144, 855, 0.4), (0.959, 0.932)),
    ],
    ids=str,
)
def test_errors_and_gaps_match_the_prototype(size, expected):
    three_errors = 3 * 1.3 / math.sqrt(size[2] * 500)  # One trial varies by under 1.3/√T or 15%.
    assert mean_worst(*size) == pytest.approx(expected, rel=max(three_errors, 0.025))


def test_real_games_agree_with_the_reduced_game_and_not_with_its_controls():
    size = {"depth": 4, "rows": 256, "rounds": 60, "noise": 0.5}
    played = np.array([real_game(seed, **size) for seed in range(12)])
    errors = played.std(axis=0, ddof=1) / math.sqrt(len(played))

    def agrees(**changes):
        return (abs(played.mean(axis=0) - mean_worst(**size | changes)) < 3 * errors).tolist()

    assert agrees() == [True, True]
    assert agrees(noise=0.0) == [False, False]
    assert agrees(control=True) == [True, False]


@pytest.mark.parametrize(
    ("depth", "noise", "best", "plain", "control"),
    [(14, 0.25, 0.47, 0.59, 0.28), (16, 0.35, 0.86, 1.56, 0.40), (18, 0.4, 1.46, 3.70, 0.52)],
)
def test_rows_needed_match_the_prototype_and_the_formulas(depth, noise, best, plain, control):
    rounds = scoring_rounds(depth)
    needed = [
        (game.rows_needed(noise), game.rows_needed(0), game.rows_needed(0, control=True))
        for game in games(depth, rounds, 201)
    ]
    medians = np.median(needed, axis=0)
    assert medians == pytest.approx([best, plain, control], rel=0.1)
    formulas = [predicted_rows(rounds, noise), predicted_rows(rounds, 0)]
    assert formulas == pytest.approx(medians[:2], rel=0.15)


def test_at_fixed_rounds_the_exponent_is_the_two_that_is_built_in():
    coarse, fine = (
        np.median([game.rows_needed(0.3) for game in games(depth, 200, 101)]) for depth in (10, 30)
    )
    assert coarse == pytest.approx(fine, rel=0.05)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(6, 30), st.integers(1, 200), st.floats(0, 0.9), st.booleans())
def test_the_rows_needed_pass_and_are_held_up_by_a_failure(depth, rounds, noise, control):
    (game,) = games(depth, rounds, 1)
    needed = game.rows_needed(noise, control=control)
    assert max(game.play(needed, noise, control=control)) <= 1 + 1e-9
    assert max(game.play(needed / 2 ** (1 / 512), noise, control=control)) > 1
