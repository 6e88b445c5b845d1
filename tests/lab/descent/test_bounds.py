import math
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spurious.core.analyst import converse
from spurious.core.oracle import Answer, Plan
from spurious.core.query import GradientQuery
from spurious.core.scenario import Scenario
from spurious.lab.descent.bounds import (
    full_batch_bound,
    inexact_descent_bound,
    stability_bound,
    stable_schedule,
)
from spurious.lab.descent.second_step import SecondStep, dimension_for
from spurious.lab.referee.game import play
from spurious.training.descent import GradientDescent


@dataclass(frozen=True, eq=False, kw_only=True)
class LargestPiece(GradientQuery):
    """A row is a stack of slopes, and its loss is the largest of their linear functions."""

    def losses(self, rows):
        return (rows @ self.point).max(axis=1)

    def gradients(self, rows):
        return rows[np.arange(len(rows)), (rows @ self.point).argmax(axis=1)]


def largest_piece(point):
    return LargestPiece(point=point, dimension=len(point))


def directions(rng, *shape):
    vectors = rng.normal(size=shape)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def path(objective, sample, steps, step_size):
    """Return w_1, …, w_{T+1} of full-batch descent."""
    points = []

    def ask(query):
        points.append(query.point)
        return Answer(query.mean(sample))

    run = converse(GradientDescent(objective, sample.shape[-1], steps, step_size)(), ask)
    return np.array([*points, run.last])


def test_the_factor_two_on_the_error_is_needed():
    steps, answer = 10**5, Answer(-0.01)  # The true slope is 0.09.
    run = converse(GradientDescent(largest_piece, 1, steps, 0.1)(), lambda query: answer)
    excess = 0.09 * (run.average[0] + 1)
    bound = inexact_descent_bound(steps, 0.1, 0.1, lipschitz=0.09)
    assert (excess, bound) == pytest.approx((0.179550, 0.201855), abs=5e-7)
    assert excess > bound - 0.1


def test_theorem_3_1_run_by_run():
    rng, ratios = np.random.default_rng(0), []
    for case in range(300):
        dimension, steps = int(rng.integers(1, 5)), int(rng.integers(1, 120))
        step_size, lipschitz = 10 ** rng.uniform(-2, 0.5), 10 ** rng.uniform(-1.5, 0.3)
        error, way = lipschitz * rng.uniform(0, 1.3), directions(rng, dimension)
        # A linear loss, least at −way, or L·|⟨way, w⟩|, least at 0.
        linear = case % 2
        row = lipschitz * np.array([[way] if linear else [way, -way]])

        def ask(query, row=row, push=error * way):
            return Answer(query.mean(row) - push)

        run = converse(GradientDescent(largest_piece, dimension, steps, step_size)(), ask)
        excess = largest_piece(run.average).losses(row)[0] + linear * lipschitz
        ratios.append(excess / inexact_descent_bound(steps, step_size, error, lipschitz))
    assert 0.5 < max(ratios) <= 1


def test_stability_run_by_run():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(200):
        rows, pieces, dimension, steps = rng.integers(1, [30, 4, 10, 60]).tolist()
        step_size, lipschitz = 10 ** rng.uniform(-3, 0), rng.uniform(0.1, 2)
        pool = lipschitz * directions(rng, rows + 1, pieces, dimension)
        first, second = (path(largest_piece, s, steps, step_size) for s in (pool[1:], pool[:-1]))
        bounds = [stability_bound(t, step_size, rows, lipschitz) for t in range(1, steps + 1)]
        ratios.append((np.linalg.norm(first - second, axis=1)[1:] / bounds).max())
    assert 0.15 < max(ratios) <= 1


@given(st.integers(1, 500), st.floats(1e-4, 10), st.integers(1, 1000), st.floats(0.01, 10))
def test_stability_bound_covers_its_recursion(steps, step_size, rows, lipschitz):
    distance, move = 0.0, step_size * lipschitz
    for _ in range(steps):
        distance = math.sqrt(distance**2 + 4 * move * distance / rows + 4 * move**2)
    # The factor 3 is attained at one step on one row, where the bound is then rounded up.
    assert 1 <= stability_bound(steps, step_size, rows, lipschitz) / distance <= 3 + 1e-9


def test_equation_4_in_the_mean_where_it_is_not_vacuous():
    steps, step_size, rows = 900, 0.003, 200
    population = np.array([[[0.8, 0.6]], [[0.8, -0.6]]])
    analyst = GradientDescent(largest_piece, 2, steps, step_size)
    scenario = Scenario.from_table(population, analyst, Plan(steps, dimension=2))
    runs = [play(scenario, "empirical", rows=rows, seed=seed).result for seed in range(5)]
    excess = np.mean([0.8 * (run.average[0] + 1) for run in runs])
    assert excess <= full_batch_bound(steps, step_size, rows) < 0.8  # The excess at the start.


@given(st.integers(1, 10**9))
def test_equation_4_on_the_stable_schedule(rows):
    exact = 6.5 / math.sqrt(rows) + rows**-1.5 / 2
    assert exact < full_batch_bound(*stable_schedule(rows), rows) < exact * (1 + 1e-9)


@given(st.floats(0.01, 100))
def test_scaling_the_loss_against_the_step_scales_the_bounds(scale):
    assert full_batch_bound(50, 0.1 / scale, 9, scale) == pytest.approx(
        scale * full_batch_bound(50, 0.1, 9)
    )
    assert inexact_descent_bound(50, 0.1 / scale, 0.2 * scale, scale) == pytest.approx(
        scale * inexact_descent_bound(50, 0.1, 0.2)
    )


def test_the_stable_schedule_still_has_spurious_gradients():
    function = SecondStep(10, dimension_for(10))
    steps, step_size = stable_schedule(10)
    scenario = Scenario(
        function.draw,
        GradientDescent(function, function.dimension, steps, step_size),
        Plan(steps, dimension=function.dimension),
        lambda query: function.population_gradient(query.point),
    )
    errors = play(scenario, "empirical", rows=10).errors
    assert len(errors) == 100
    assert errors[0] < 0.1 < 0.25 < errors[1:].min()
