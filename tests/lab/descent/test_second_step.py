import itertools
import math
from collections import Counter
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import binom, ks_2samp, poisson

from spurious.core.errors import InputError
from spurious.core.oracle import Plan
from spurious.core.query import Query
from spurious.core.scenario import Scenario
from spurious.lab.descent.column_counts import (
    counted_errors,
    draw_counts,
    errors_from_counts,
    root_gap,
)
from spurious.lab.descent.second_step import MOST_ROWS, SecondStep, dimension_for
from spurious.lab.referee.game import play
from spurious.training.descent import GradientDescent

ALL_ROWS = np.array(list(itertools.product([0, 1], repeat=12)), np.uint8)
POINTS = arrays(np.float64, 12, elements=st.floats(-1, 1))
FUNCTIONS = st.builds(
    SecondStep, st.integers(1, 50), st.just(12), st.floats(0.001, 0.999), st.floats(0.01, 0.5)
)


def enumerated(function, query):
    ones = ALL_ROWS.sum(axis=1)
    return function.density**ones * (1 - function.density) ** (12 - ones) @ query.values(ALL_ROWS)


def game(function, steps, step_size=0.1, seed=0, truth=None):
    """Play descent against the sample mean; return its errors and the sample's column counts."""
    samples = []

    def draw(count, rng):
        samples.append(function.draw(count, rng))
        return samples[0]

    scenario = Scenario(
        draw,
        GradientDescent(function, function.dimension, steps, step_size),
        Plan(steps, dimension=function.dimension, bound=0.5 + function.tilt),
        truth or (lambda query: function.population_gradient(query.point)),
    )
    errors = play(scenario, "empirical", rows=function.rows, seed=seed).errors
    return errors, Counter(samples[0].sum(axis=0).tolist())


@given(FUNCTIONS, POINTS)
def test_losses_are_the_stated_function(function, point):
    slopes = np.where(ALL_ROWS == 1, 1, -1 / function.rows) * function.tilt / math.sqrt(12)
    expected = np.sqrt(ALL_ROWS @ np.maximum(point, 0) ** 2) / 2 + slopes @ point
    assert np.abs(function(point).losses(ALL_ROWS) - expected).max() < 1e-14


@given(FUNCTIONS, POINTS, POINTS)
def test_convex_and_lipschitz(function, here, there):
    query = function(here)
    gradients, rise = query.gradients(ALL_ROWS), function(there).losses(ALL_ROWS)
    rise -= query.losses(ALL_ROWS)
    assert (rise >= gradients @ (there - here) - 1e-14).all()
    assert np.abs(rise).max() <= query.bound * np.linalg.norm(there - here) + 1e-14
    assert np.linalg.norm(gradients, axis=1).max() <= query.bound + 1e-14


def test_the_lipschitz_constant_is_attained_and_holds_for_stray_cells():
    query = SecondStep(3, 12, tilt=0.25)(np.ones(12))
    norms = np.linalg.norm(query.gradients(np.array([[1] * 12, [255] * 12], np.uint8)), axis=1)
    assert query.bound == 0.75
    assert norms == pytest.approx([0.75, 0.75])


def test_a_query_holds_only_numbers_and_its_own_point():
    point = np.ones(12)
    query = SecondStep(3, 12, density=0.123)(point)
    point[0] = 5
    held = [getattr(query, field.name) for field in fields(query) if field.name != "point"]
    assert all(isinstance(value, int | float) and value != 0.123 for value in held)
    assert query.point[0] == 1
    assert not query.point.flags.writeable


@given(FUNCTIONS, POINTS, arrays(np.int64, 12, elements=st.sampled_from([0, 0, 0, 3, 9, 300])))
def test_population_gradient_against_enumeration(function, point, decades):
    point = point * 10.0**-decades
    difference = function.population_gradient(point) - enumerated(function, function(point))
    assert np.linalg.norm(difference) < 1e-12


def test_population_gradient_on_many_distinct_coordinates():
    function, rng = SecondStep(12, 2**15), np.random.default_rng(0)
    point = 1 + 1e-14 * rng.permutation(2**15) / 2**8
    root = function.population_gradient(point) - function.population_gradient(0 * point)
    assert len(np.unique(point)) > 5000
    assert np.linalg.norm(root - root_gap(2**15) / 2**7.5) < 1e-12


@pytest.mark.parametrize("density", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("step_size", [0.01, 1.0, 50.0])
def test_formula_against_descent_scored_by_enumeration(density, step_size):
    for rows, seed in itertools.product(range(1, 5), range(3)):
        function = SecondStep(rows, 12, density)
        errors, counts = game(function, 6, step_size, seed, lambda q, f=function: enumerated(f, q))
        first, later = errors_from_counts(counts, rows, density)
        assert np.abs(errors - [first, *[later] * 5]).max() < 1e-14


def test_the_largest_real_game_matches_the_formula():
    errors, counts = game(SecondStep(MOST_ROWS, dimension_for(MOST_ROWS)), 2)
    assert errors == pytest.approx(errors_from_counts(counts, MOST_ROWS), abs=1e-12)
    assert errors[0] < 0.07 < 0.25 < errors[1]


def test_real_and_counted_errors_have_one_law():
    function, rng = SecondStep(5, dimension_for(5, 0.4, 2.0), 0.4, 0.3), np.random.default_rng(0)
    real = np.array([game(function, 2, seed=seed)[0] for seed in range(400)])
    counted = np.array([counted_errors(5, rng, 0.4, 0.3, 2.0) for _ in range(2000)])
    assert ks_2samp(real.round(9), counted.round(9)).pvalue.min() > 1e-3


def test_root_gap_reference_values():
    gaps = [root_gap(empty) for empty in (0, 1, 2, 8, 100)]
    assert gaps == pytest.approx([0, 0.25, 0.301777, 0.346919, 0.353107], abs=5e-7)


@given(st.integers(1, 10**18), st.floats(1e-9, 0.999))
def test_root_gap_lies_between_its_limits(empty, density):
    assert density / 2 * (1 - 1e-9) <= root_gap(empty, density) <= math.sqrt(density) / 2 + 1e-15


def test_root_gap_has_no_jump_where_the_series_takes_over():
    assert root_gap(2 * 10**7) == pytest.approx(root_gap(2 * 10**7 + 1), abs=1e-14)


@pytest.mark.parametrize(("rows", "expected"), [(8, 0.062), (100, 0.011), (1000, 0.004)])
def test_control_the_printed_sign_gives_a_gap_that_fades(rows, expected):
    function = SecondStep(rows, 2048)
    origin = np.zeros(2048)

    # The gradient at the origin is the linear term, so taking it off twice flips its sign.
    class Printed(Query):
        def __init__(self, point):
            super().__init__(dimension=2048)
            self.__dict__["point"] = point

        def values(self, sample):
            return function(self.point).values(sample) - 2 * function(origin).values(sample)

    def truth(query):
        return function.population_gradient(query.point) - 2 * function.population_gradient(origin)

    analyst = GradientDescent(Printed, 2048, 2, 0.1)
    scenario = Scenario(function.draw, analyst, Plan(2, dimension=2048), truth)
    assert play(scenario, "empirical", rows=rows).errors[1] == pytest.approx(expected, rel=0.15)


def test_the_corrected_sign_at_the_size_of_the_control():
    games = [game(SecondStep(8, 2048), 2, seed=seed) for seed in range(40)]
    with_ten_unseen = [errors[1] for errors, counts in games if counts[0] == 10]
    assert with_ten_unseen
    assert with_ten_unseen == pytest.approx([0.38] * len(with_ten_unseen), abs=0.01)


class FixedPoisson:
    def __init__(self, count):
        self.poisson = lambda mean: count


def test_large_sample_reference_values():
    errors = np.array([counted_errors(1000, FixedPoisson(empty)) for empty in range(60)])
    assert errors[:, 0] == pytest.approx(0.007914, abs=5e-7)
    assert errors[[0, 1, 8], 1] == pytest.approx([0.007914, 0.250125, 0.347010], abs=5e-7)
    assert poisson.pmf(range(60), 8) @ errors[:, 1] == pytest.approx(0.344, abs=5e-4)


@pytest.mark.parametrize(
    ("rows", "density", "dimension", "mean", "spread", "digit"),
    [(40, 0.5, 2**43, 0.347, 0.006, 1e-3), (1000, 0.01, 2**25, 0.04962, 0.00001, 1e-5)],
)
def test_exact_count_reference_values(rows, density, dimension, mean, spread, digit):
    rng = np.random.default_rng(0)
    later = [counted_errors(rows, rng, density, dimension=dimension)[1] for _ in range(100)]
    assert np.mean(later) == pytest.approx(mean, abs=digit / 2 + 4 * spread / 10)
    assert np.median(np.abs(np.array(later) - mean)) < spread + digit / 2


@pytest.mark.parametrize("rows", [1, 3, 50])
def test_the_poisson_form_continues_the_exact_one(rows):
    counts = draw_counts(rows, 2**53, 0.5, np.random.default_rng(0))
    beyond = counted_errors(rows, FixedPoisson(counts.get(0, 0)), dimension=2**53 + 1)
    assert sum(counts.values()) == 2**53
    assert beyond == pytest.approx(errors_from_counts(counts, rows), abs=3e-8)


def test_rare_counts_keep_their_mean_in_both_tails():
    rng, rows, draws = np.random.default_rng(0), 53, 300
    counts = [draw_counts(rows, 2**53, 0.49, rng) for _ in range(draws)]
    for ones in (0, 1, rows - 1, rows):
        low, high = poisson.interval(1 - 1e-4, draws * 2.0**53 * binom.pmf(ones, rows, 0.49))
        assert low <= sum(count.get(ones, 0) for count in counts) <= high


@pytest.mark.parametrize("density", [0.5, 1e-8])
def test_a_billion_rows(density):
    first, later = counted_errors(10**9, np.random.default_rng(0), density, unseen=100.0)
    assert first == pytest.approx(math.sqrt(density * (1 - density) / 1e9) / 2, rel=0.01)
    assert density / 2 <= later <= math.sqrt(density) / 2 + first


def test_dimension():
    assert [dimension_for(rows) for rows in (1, 8, MOST_ROWS)] == [16, 2048, 2**19]
    assert dimension_for(100, 0.01, 3.0) == math.ceil(3 / 0.99**100)
    for rows in (MOST_ROWS + 1, 2000, 10**400):
        with pytest.raises(InputError, match=rf"8·2\^{rows} coordinates.*not fit"):
            dimension_for(rows)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: SecondStep(0, 4), "rows"),
        (lambda: SecondStep(2, 4, density=1.0), "density"),
        (lambda: SecondStep(2, 4, tilt=0.6), "tilt"),
        (lambda: SecondStep(2, 4)(np.zeros(3)), "shape"),
        (lambda: SecondStep(2, 1).population_gradient(np.array([np.nan])), "finite"),
        (lambda: dimension_for(2, unseen=0.0), "unseen"),
        (lambda: counted_errors(10**9 + 1, None), "rows"),
        (lambda: counted_errors(2, None, dimension=10**400), "unseen"),
    ],
)
def test_refusals_name_the_cause(call, word):
    with pytest.raises(InputError, match=word):
        call()
