import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spurious
from spurious import InputError
from spurious.core.splitting import split_stream
from spurious.training.softmax import SoftmaxLoss


def problem(rows, width, classes, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, width)) / (3 * np.sqrt(width))
    table = np.column_stack([features, rng.integers(classes, size=rows)])
    return table.astype(np.float32), 5 * rng.normal(size=classes * width)


@given(st.sampled_from([1, 2, 3, 7, 2053]), st.integers(1, 9), st.integers(3, 6), st.booleans())
def test_the_kernel_agrees_with_the_rows_gradients(rows, width, classes, odd):
    table, point = problem(rows, width, classes)
    if odd:
        table[::2, :-1] *= 50
        table[1::5, -1], table[2::7, 0], table[3::11, 0], table[4::9, -1] = (
            np.nan,
            np.nan,
            np.inf,
            9,
        )
    query = SoftmaxLoss(classes)(point)
    values, (mean, mean_square) = query.values(table), query.moments(table)
    assert np.linalg.norm(values, axis=1).max() <= np.sqrt(2) + 1e-12
    assert mean == pytest.approx(values.mean(axis=0), abs=1e-12)
    assert mean_square == pytest.approx((values**2).sum(axis=1).mean(), abs=1e-12)


def test_the_gradient_is_the_slope_of_the_loss():
    (table, point), loss = problem(50, 4, 3), SoftmaxLoss(3)
    slopes = [
        (loss(point + nudge).losses(table) - loss(point - nudge).losses(table)).mean() / 2e-6
        for nudge in 1e-6 * np.eye(12)
    ]
    assert loss(point).mean(table) == pytest.approx(slopes, abs=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_that_only_held_back_rows_have_is_wrong_in_silence(classes):
    place = np.arange(2000) % classes
    X, y = np.eye(classes)[place], np.array(["a", "b", "c"])[place]
    before = spurious.fit(X, y, steps=20)
    y[split_stream(0).permutation(2000)[-10:]] = "A"
    after = spurious.fit(X, y, steps=20)
    assert after.model.classes == before.model.classes
    assert np.array_equal(after.weights, before.weights)
    assert (before.accuracy.value, after.accuracy.value, after.notes) == (1, 0.99, before.notes)
    worst = 0.99 * before.progress.loss.value + 0.01 * after.progress.cap
    assert after.progress.loss.value == pytest.approx(worst, rel=0.01)


def test_positive_still_means_one_against_the_rest():
    place = np.arange(300) % 3
    assert spurious.fit(place[:, None], place, positive=2).model.classes == ("not 2", 2)
    with pytest.raises(InputError, match="every class with loss='logistic'"):
        spurious.fit(place[:, None], place, loss="hinge")


@pytest.mark.parametrize("values", [np.arange(40), np.arange(5) / 2, np.arange(500)])
def test_amounts_are_not_taken_for_classes_unless_declared(values):
    table = {"x": np.arange(1000), "y": np.resize(values, 1000)}
    with pytest.raises(InputError, match="huber"):
        spurious.fit(table, "y")
    if len(values) <= 100:
        model = spurious.fit(table, "y", categorical=["y"], steps=1).model
        assert model.classes == tuple(values)


def test_declared_columns_and_targets_match_whatever_their_case():
    place = np.arange(400) % 40
    model = spurious.fit({"Y": place % 4}, place % 2, categorical=["y"], steps=1).model
    assert model.category_columns == ("Y",)
    model = spurious.fit({"x": place, "Code": place}, "code", categorical=["code"], steps=1).model
    assert len(model.classes) == 40
