"""A certified gradient step, and how a whole fit scales."""

from functools import partial

import numpy as np

import spurious
from benchmarks.measure import Ratio, peak_bytes, seconds
from spurious.tables.frames import as_table
from spurious.training.features import FeatureMap
from spurious.training.model import mapped_rows
from spurious.training.softmax import SoftmaxLoss

ROWS, FEATURES = 200_000, 100


def problem(rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, FEATURES))
    return X, np.sign(X[:, :10].sum(axis=1) + rng.logistic(size=rows))


def mapped_problem():
    X, y = problem(ROWS)
    table, everyone = as_table(X), np.arange(ROWS)
    rows, _ = mapped_rows(FeatureMap.fit(table, everyone[: ROWS // 2]), table, everyone)
    rows[:, -1] = y
    return rows


def one_step():
    rows = mapped_problem()
    point = np.random.default_rng(1).normal(size=FEATURES + 1)
    loss = spurious.LinearLoss("logistic")
    # The baselines get the same rows and point, all float32, or NumPy would widen the matrix.
    X, y, w = rows[:, :-1].copy(), rows[:, -1].copy(), point.astype(np.float32)
    plan = spurious.Plan(10**6, dimension=FEATURES + 1)
    oracle = spurious.GuessAndCheckOracle(rows[ROWS // 2 :], plan, guess_rows=rows[: ROWS // 2])
    certified, plain, product = seconds(
        lambda: oracle.ask(loss(point)),
        lambda: X.T @ (-y / (1 + np.exp(y * (X @ w)))) / ROWS,
        lambda: X @ w,
        turns=25,
        repeats=10,
    )
    yield Ratio("certified step / plain NumPy gradient", certified / plain, at_most=0.6)
    yield Ratio("certified step / one `X @ w`", certified / product, at_most=1.3)


def softmax_step(classes=5):
    rows, rng = mapped_problem(), np.random.default_rng(1)
    rows[:, -1] = labels = rng.integers(classes, size=ROWS)
    point = rng.normal(size=(classes, FEATURES + 1))
    X, w, everyone = rows[:, :-1].copy(), point.astype(np.float32), np.arange(ROWS)

    def gradient():
        scores = X @ w.T
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        chances[everyone, labels] -= 1
        return chances.T @ X / ROWS

    loss = SoftmaxLoss(classes)
    plan = spurious.Plan(10**6, dimension=point.size, bound=loss.bound)
    oracle = spurious.GuessAndCheckOracle(rows[ROWS // 2 :], plan, guess_rows=rows[: ROWS // 2])
    certified, plain = seconds(
        lambda: oracle.ask(loss(point.ravel())), gradient, turns=15, repeats=5
    )
    name = f"certified softmax step, {classes} classes / plain NumPy gradient"
    yield Ratio(name, certified / plain, at_most=0.6)


def scaling():
    small, large = problem(ROWS), problem(10 * ROWS)
    fits = [partial(spurious.fit, *data) for data in (small, large)]
    times = seconds(*fits, turns=3)
    peaks = [peak_bytes(fit) for fit in fits]
    yield Ratio("fit time, 10 times the rows", times[1] / times[0], at_most=12)
    yield Ratio("fit memory, 10 times the rows", peaks[1] / peaks[0], at_most=12)
    yield Ratio("fit memory / the matrix", peaks[0] / small[0].nbytes, at_most=2)


def run():
    yield from one_step()
    yield from softmax_step()
    yield from scaling()
