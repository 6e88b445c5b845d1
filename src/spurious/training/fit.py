"""Gradient descent on a table, with a radius on every gradient and a final look at the model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from spurious.core.arrays import Rows, frozen
from spurious.core.oracle import OracleFactory, Plan
from spurious.core.splitting import split_stream
from spurious.core.validation import failure_prob_at, require_count, require_positive
from spurious.oracles.catalogue import oracle_factory
from spurious.oracles.guard import oracle_name
from spurious.oracles.traits import traits_of
from spurious.training.copies import copies_note
from spurious.training.descent import GradientDescent
from spurious.training.look import error_clip, look, open_error
from spurious.training.losses import CustomLoss, LinearLoss, Loss, PerRow
from spurious.training.model import Model
from spurious.training.prepare import prepare
from spurious.training.result import FitResult, Step
from spurious.training.run import run

MOST_STEPS = 1_000_000
_STEP_SIZE = 4.0  # The logistic loss has curvature at most 1/4 on rows in the unit ball.


def fit(
    X: object,
    y: object,
    *,
    loss: str | Loss | PerRow = "logistic",
    oracle: str | OracleFactory = "guess-and-check",
    steps: int = 200,
    seed: int = 0,
    confidence: float = 0.95,
    positive: object = None,
    categorical: Sequence[str] = (),
    missing: Sequence[str] = (),
    step_size: float | None = None,
    ball: float = 30.0,
    on_step: Callable[[Step], Any] | None = None,
) -> FitResult:
    """Fit a linear model by projected gradient descent, certifying each gradient on the way.

    If the rows are independent draws from one population, then with probability at least
    `confidence` every step's radius and the final interval hold together
    (docs/theory/guarantees.md). The radii are about the loss on mapped rows. If the oracle halts,
    training goes on with infinite radii.

    `X` is an array or a data frame, and `y` holds the targets or names their column in `X`.
    `loss` is "logistic", "hinge", "huber", a `CustomLoss`, or just its gradient function.
    `seed` fixes how rows are shared out, and never an oracle's noise.
    """
    require_count("steps", steps, most=MOST_STEPS)
    require_count("seed", seed, least=0)
    require_positive("ball", ball)
    failure_prob = failure_prob_at(confidence)
    objective, factory = _as_loss(loss), oracle_factory(oracle)
    rng, traits = split_stream(seed), traits_of(factory)
    data = prepare(
        X,
        y,
        traits,
        rng,
        regression=objective.regression,
        positive=positive,
        categorical=categorical,
        missing=missing,
    )
    open_rows, dimension = data.rows[data.split.open], data.features.dimension

    if step_size is None:
        step_size = _inverse_curvature(open_rows) if objective.regression else _STEP_SIZE
    analyst = GradientDescent(objective, dimension, steps, step_size, ball)
    # A faulty custom loss fails here, where its exception may be shown.
    objective(np.zeros(dimension)).mean(open_rows[:100])
    plan = Plan(steps, failure_prob, dimension, objective.bound)
    done = run(analyst(), factory, data, plan, rng, on_step)

    weights = min(done.result.last, done.result.average, key=partial(open_error, data))
    note = copies_note(open_rows, data.shrink[data.split.open], len(data.rows))
    return FitResult(
        model=Model(frozen(weights), objective.name, data.features, data.target),
        steps=done.steps,
        accuracy=look(data, weights, done.log_level),
        error_clip=error_clip(data),
        confidence=confidence,
        oracle=oracle if isinstance(oracle, str) else oracle_name(oracle),
        own_oracle=not traits.built_in,
        rows=len(data.rows),
        look_rows=len(data.rows[data.split.look]),
        gradient_bound=objective.bound,
        halted=done.halted,
        notes=(note,) if note else (),
    )


def _as_loss(loss: str | Loss | PerRow) -> Loss:
    if isinstance(loss, LinearLoss | CustomLoss):
        return loss
    return CustomLoss(loss) if callable(loss) else LinearLoss(loss)


def _inverse_curvature(open_rows: Rows) -> float:
    """Return about 1/λ, where λ, the features' top eigenvalue, bounds a regression's curvature."""
    features = open_rows[:2000, :-1].astype(np.float64)
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    for _ in range(20):
        direction /= np.linalg.norm(direction)
        direction = features.T @ (features @ direction) / len(features)
    return 1 / float(np.linalg.norm(direction))
