import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spurious import CustomLoss, InputError, LinearLoss, Query
from spurious.training.kernel import LOGISTIC, _exp, gradient_sums
from spurious.training.losses import LOSSES


def sample(count, width, scale=1.0):
    rng = np.random.default_rng(0)
    features = scale * rng.uniform(-1, 1, (count, width)) / np.sqrt(width)
    return np.column_stack([features, rng.choice([-1.0, 1.0], count)]), 3 * rng.normal(size=width)


@pytest.mark.parametrize("name", LOSSES)
def test_gradients_are_the_derivatives_of_the_losses(name):
    rows, point = sample(200, 5)
    loss = LinearLoss(name)
    slopes = [
        (loss(point + nudge).losses(rows) - loss(point - nudge).losses(rows)) / 2e-6
        for nudge in 1e-6 * np.eye(5)
    ]
    assert loss(point).values(rows) == pytest.approx(np.transpose(slopes), abs=1e-7)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 5])
def test_the_kernel_matches_the_table_of_gradients(name, kind, scale):
    rows, point = sample(5001, 7, scale)
    query, rows = LinearLoss(name)(point), rows.astype(kind)
    table = query.values(rows)
    mean, square = query.moments(rows)
    assert mean == pytest.approx(table.mean(axis=0), abs=1e-13)
    assert square == pytest.approx(np.mean(np.sum(table**2, axis=1)), rel=1e-12)


@given(arrays(np.float64, (1, 4)), st.sampled_from(LOSSES))
def test_no_row_however_wild_gives_a_gradient_outside_the_ball(row, name):
    query = LinearLoss(name)([1.0, -2.0, 0.5])
    mean, square = query.moments(row)
    assert np.linalg.norm(mean) <= 1 + 1e-12
    assert square == pytest.approx(mean @ mean, abs=1e-12)
    assert np.linalg.norm(query.values(row)) <= 1 + 1e-12


def test_the_kernels_exponential():
    points = np.linspace(-40, 40, 5003)
    assert [_exp(x) for x in points] == pytest.approx(np.exp(points), rel=1e-14, abs=0)
    assert (_exp(np.inf), _exp(-np.inf)) == (_exp(40.0), _exp(-40.0))
    assert np.isnan(_exp(np.nan))


def test_sums_do_not_depend_on_the_thread_count():
    rows, point = sample(40_000, 20)
    alone, *shared = (gradient_sums(LOGISTIC, rows, point, threads) for threads in (1, 2, 5))
    assert all(np.array_equal(alone, other) for other in shared)


def test_a_custom_loss_matches_the_built_in_one_and_is_clipped():
    def logistic(weights, X, y):
        return X * (-y / (1 + np.exp(y * (X @ weights))))[:, None]

    rows, point = sample(300, 4)
    assert CustomLoss(logistic)(point).mean(rows) == pytest.approx(
        LinearLoss("logistic")(point).mean(rows)
    )
    clipped = CustomLoss(logistic, bound=0.01)(point).values(rows)
    assert np.linalg.norm(clipped, axis=1).max() == pytest.approx(0.01)


def test_rows_of_the_wrong_width_never_reach_the_kernel():
    with pytest.raises(InputError, match="3 features and a target"):
        LinearLoss("hinge")(np.zeros(3)).mean(np.zeros((5, 3)))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 6, 7, 9, 2047, 2049, 2053])
@pytest.mark.parametrize("wild", [None, np.nan, np.inf, 1e200])
def test_every_row_counts_once_and_a_wild_one_spoils_no_other(count, wild):
    rows, point = sample(count, 3)
    if wild is not None:
        rows[[count // 2, -1], 0] = wild
    query = LinearLoss("logistic")(point)
    for fast, plain in zip(query.moments(rows), Query.moments(query, rows), strict=True):
        assert fast == pytest.approx(plain, abs=1e-13)
