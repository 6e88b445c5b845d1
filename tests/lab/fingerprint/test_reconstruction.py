"""The decoder against HiGHS, against reference errors, and against least squares as a control."""

import numpy as np
import pytest
from highs import highs
from hypothesis import given
from hypothesis import strategies as st

from spurious import InputError, reconstruct
from spurious.lab.fingerprint.reconstruction import Decoder
from spurious.lab.reproduce.experiments.reconstruction import instance, least_squares

ALIGNED = {"aligned": True, "wild": 0.0}


def mean_error(decode, trials=100, **case):
    problems = (instance(seed, **case) for seed in range(trials))
    return np.mean([np.abs(decode(M, answers) - v).mean() for M, answers, v in problems])


def loss(matrix, answers, vector):
    return np.abs(matrix @ vector / len(vector) - answers).mean()


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, 0.081),
        ({"dimension": 16}, 0.079),
        ({"dimension": 256, "trials": 5}, 0.086),
        ({"ratio": 4}, 0.127),
        ({"noise": 0.0}, 0.0),
        ({"noise": 0.4}, 0.157),
        ({"wild": 0.0}, 0.073),
        ({"wild": 0.2}, 0.095),
        ({"wild": 0.4}, 0.143),
        (ALIGNED | {"ratio": 2}, 0.152),
        (ALIGNED | {"ratio": 16}, 0.146),
        (ALIGNED | {"targeted": 0.02}, 0.150),
        (ALIGNED | {"targeted": 0.15}, 0.165),
        (ALIGNED | {"targeted": 0.25, "trials": 400}, 1.02),
    ],
    ids=str,
)
def test_errors_match_an_independent_implementation(case, expected):
    assert mean_error(reconstruct, **case) == pytest.approx(expected, abs=0.02)


def test_a_fifth_of_targeted_answers_is_the_edge_of_breakdown():
    """Single trials spread by 0.17 here, so the reference, 0.44 from 20, is good only to 0.04."""
    error = mean_error(reconstruct, trials=400, **ALIGNED, targeted=0.2)
    assert error == pytest.approx(0.44, abs=3 * 0.17 / np.sqrt(20))


@pytest.mark.parametrize(("case", "expected"), [({}, 0.562), (ALIGNED | {"targeted": 0.02}, 0.55)])
def test_least_squares_does_worse_than_guessing_zero(case, expected):
    error = mean_error(least_squares, trials=400, **case)
    assert error > mean_error(lambda matrix, answers: 0.0, **case)
    assert error == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("case", [{}, {"wild": 0.4}, ALIGNED | {"targeted": 0.15}], ids=str)
def test_fifty_iterations_recover_as_well_as_the_linear_programme(case):
    exact = mean_error(highs, trials=10, **case)
    assert mean_error(reconstruct, trials=10, **case) == pytest.approx(exact, abs=0.01)


@given(
    seed=st.integers(0, 10**6),
    dimension=st.integers(1, 12),
    ratio=st.integers(1, 8),
    wild=st.floats(0, 1),
)
def test_it_converges_to_the_optimum_of_the_linear_programme(seed, dimension, ratio, wild):
    matrix, answers, _ = instance(seed, dimension, ratio, wild=wild)
    found = reconstruct(matrix, answers, iterations=1000)
    assert np.abs(found).max() <= 1
    excess = loss(matrix, answers, found) - loss(matrix, answers, highs(matrix, answers))
    assert -1e-7 < excess < 1e-3


def test_a_decoder_remembers_nothing_between_calls():
    matrix, answers, _ = instance(0)
    decode = Decoder(matrix.astype(np.int8))
    decode(-answers)
    assert np.array_equal(decode(answers), reconstruct(matrix.tolist(), answers.tolist()))


@pytest.mark.parametrize("size", [1e300, np.inf])
def test_huge_answers_do_no_more_harm_than_extreme_ones(size):
    matrix, answers, _ = instance(0)
    huge = np.where(np.abs(answers) == 1, np.copysign(size, answers), answers)
    assert np.array_equal(reconstruct(matrix, huge), reconstruct(matrix, answers))


@pytest.mark.parametrize(
    ("matrix", "answers", "iterations", "message"),
    [
        ([1, -1], [0, 0], 50, "shape"),
        ([[1, -1]], [0], 50, "at least as many rows"),
        ([[]], [0], 50, "shape"),
        ([[1], [1, 1]], [0, 0], 50, "matrix must be a rectangular"),
        ([[1], [0.5]], [0, 0], 50, "got 0.5"),
        ([[1], [np.nan]], [0, 0], 50, "got nan"),
        ([[1], [-1]], [0], 50, "2 rows"),
        ([[1], [-1]], [0, np.nan], 50, r"answers\[1\] is NaN"),
        ([[1], [-1]], [0, 1j], 50, "real numbers"),
        ([[1], [-1]], [0, 0], 0, "iterations"),
    ],
)
def test_bad_input_is_refused(matrix, answers, iterations, message):
    with pytest.raises(InputError, match=message):
        reconstruct(matrix, answers, iterations=iterations)
