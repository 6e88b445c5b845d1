from functools import partial

import numpy as np
import pytest

from spurious import (
    Answer,
    GaussianOracle,
    GradientDescent,
    LinearLoss,
    Plan,
    Scenario,
    SplitOracle,
    play,
)
from spurious.core.analyst import converse
from spurious.core.splitting import split_stream


def test_last_and_averaged_iterates_follow_equation_5():
    descent = GradientDescent(LinearLoss("hinge"), 2, steps=4, step_size=0.4)
    result = converse(descent(), lambda query: Answer([-0.6, -0.8]))
    # Distances from zero: 0, 0.4, 0.8, then the ball's edge.
    assert result.last == pytest.approx([0.6, 0.8])
    assert result.average == pytest.approx(0.55 * np.array([0.6, 0.8]))


def test_one_fresh_row_a_query_is_stochastic_gradient_descent():
    rows = np.random.default_rng(0).uniform(-0.5, 0.5, (50, 4))
    oracle = SplitOracle(rows, Plan(50, dimension=3), np.random.default_rng(1))
    result = converse(GradientDescent(LinearLoss("huber"), 3, 50, 0.5, ball=9)(), oracle.ask)
    point = np.zeros(3)
    for row in rows[split_stream(np.random.default_rng(1)).permutation(50)]:
        point -= 0.5 * np.clip(row[:3] @ point - row[3], -1, 1) * row[:3]
    assert result.last == pytest.approx(point)


def test_the_same_oracles_serve_a_dense_problem():
    """Logistic regression in 20 dimensions: the worst error is of the order of 1/(2√rows)."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50_000, 20))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    table = np.column_stack([features, np.sign(features[:, 0])])
    descent = GradientDescent(LinearLoss("logistic"), 20, steps=200, step_size=0.1)
    scenario = Scenario.from_table(table, descent, Plan(200, dimension=20))
    for oracle, rows in [
        ("empirical", 1000),
        ("split", 200 * 1000),
        (partial(GaussianOracle, sigma=1e-3), 1000),
    ]:
        assert 0.008 < play(scenario, oracle, rows=rows).errors.max() < 0.028
