"""Gradient descent on a table, with a radius on every gradient and a final look at the model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spurious.checks.final_look import Interval, final_look
from spurious.core.analyst import converse
from spurious.core.arrays import Floats, Rows, frozen, length
from spurious.core.errors import BudgetExhausted, InputError
from spurious.core.oracle import Answer, OracleFactory, Plan
from spurious.core.query import Query
from spurious.core.splitting import split_stream
from spurious.core.validation import failure_prob_at, require_count, require_positive
from spurious.oracles.catalogue import oracle_factory
from spurious.oracles.guard import oracle_name
from spurious.oracles.traits import traits_of
from spurious.tables.frames import as_column, as_table
from spurious.tables.table import Column, Table
from spurious.training.copies import copies_note
from spurious.training.descent import GradientDescent
from spurious.training.features import FeatureMap
from spurious.training.losses import CustomLoss, LinearLoss, Loss, PerRow
from spurious.training.model import Model, mapped_rows, scores_of, unshrunk
from spurious.training.result import FitResult, Step
from spurious.training.split import open_oracle, split_rows
from spurious.training.targets import Scale, Sides

MOST_STEPS = 1_000_000
_STEP_SIZE = 4.0  # The logistic loss has curvature at most 1/4 on rows in the unit ball.
_ERROR_CLIP = 4.0  # In units of the target's spread on the open rows.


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
    `confidence` every step's radius and the final interval hold together (docs/guarantees.md).
    The radii are about the loss on mapped rows. If the oracle halts, training goes on with
    infinite radii.

    `X` is an array or a data frame, and `y` holds the targets or names their column in `X`.
    `loss` is "logistic", "hinge", "huber", a `CustomLoss`, or just its gradient function.
    `seed` fixes how rows are shared out, and never an oracle's noise.
    """
    require_count("steps", steps, most=MOST_STEPS)
    require_count("seed", seed, least=0)
    require_positive("ball", ball)
    failure_prob = failure_prob_at(confidence)
    objective, factory = _as_loss(loss), oracle_factory(oracle)
    table, labels = _separate(X, y)

    rng = split_stream(seed)
    order = rng.permutation(len(table))
    traits = traits_of(factory)
    parts = split_rows(len(table), traits)
    if objective.regression and positive is not None:
        raise InputError("a regression has no positive class; leave out --positive")
    target = (
        Scale.fit(labels, order[parts.open], missing)
        if objective.regression
        else Sides.fit(labels, order[parts.open], positive, missing)
    )
    features = FeatureMap.fit(table, order[parts.open], categorical=categorical, missing=missing)
    rows, shrink = mapped_rows(features, table, order)
    targets = target.encode(labels)[order]
    # Shrinking a long row's target too makes it a down-weighted row of the same linear model.
    rows[:, -1] = targets * shrink if objective.regression else targets

    if step_size is None:
        step_size = _inverse_curvature(rows[parts.open]) if objective.regression else _STEP_SIZE
    analyst = GradientDescent(objective, features.dimension, steps, step_size, ball)
    # A faulty custom loss fails here, where its exception may be shown.
    objective(np.zeros(features.dimension)).mean(rows[parts.open][:100])
    plan = Plan(steps, failure_prob, features.dimension, objective.bound)
    ask, close = open_oracle(factory, rows, parts, plan, rng)
    log = _StepLog(ask, rows[parts.uncertified], on_step)
    descent = converse(analyst(), log.ask)

    def errors(weights: Floats, part: slice) -> Floats:
        """Each row's error, scaled to [0, 1]."""
        scores = scores_of(rows[part], weights)
        if isinstance(target, Sides):
            return np.asarray((scores > 0) != (targets[part] > 0), np.float64)
        misses = np.abs(unshrunk(scores, shrink[part]) - targets[part])
        return np.minimum(misses, _ERROR_CLIP) / _ERROR_CLIP

    weights = min(descent.last, descent.average, key=lambda w: errors(w, parts.open).mean())
    final_errors = errors(weights, parts.look)
    if isinstance(target, Scale):
        clip = _ERROR_CLIP * target.spread
        look = final_look(final_errors, close(), binary=False)
        look = Interval(look.value * clip, look.low * clip, look.high * clip)
    else:
        clip, look = None, final_look(1 - final_errors, close(), binary=True)
    note = copies_note(rows[parts.open], shrink[parts.open], len(table))
    return FitResult(
        model=Model(frozen(weights), objective.name, features, target),
        steps=tuple(log.steps),
        accuracy=look,
        error_clip=clip,
        confidence=confidence,
        oracle=oracle if isinstance(oracle, str) else oracle_name(oracle),
        own_oracle=not traits.built_in,
        rows=len(table),
        look_rows=len(final_errors),
        gradient_bound=objective.bound,
        halted=log.halted,
        notes=(note,) if note else (),
    )


class _StepLog:
    """Records each answer, and stands in without a certificate once the oracle has halted."""

    def __init__(
        self, ask: Callable[[Query], Answer], rows: Rows, on_step: Callable[[Step], Any] | None
    ) -> None:
        self._ask, self._rows, self._on_step = ask, rows, on_step
        self.steps: list[Step] = []
        self.halted: str | None = None

    def ask(self, query: Query) -> Answer:
        if self.halted is None:
            try:
                answer = self._ask(query)
            except BudgetExhausted as refusal:
                self.halted = str(refusal) or "no reason given"
        if self.halted is not None:
            answer = Answer(query.mean(self._rows))
        self.steps.append(Step(length(answer.value), answer.radius))
        if self._on_step is not None:
            self._on_step(self.steps[-1])
        return answer


def _as_loss(loss: str | Loss | PerRow) -> Loss:
    if isinstance(loss, LinearLoss | CustomLoss):
        return loss
    return CustomLoss(loss) if callable(loss) else LinearLoss(loss)


def _separate(X: object, y: object) -> tuple[Table, Column]:
    table = as_table(X)
    if isinstance(y, str):
        return table.drop([y]), table.column(y)
    labels = as_column(y, "y")
    if len(labels) != len(table):
        raise InputError(f"X has {len(table):,} rows but y has {len(labels):,}")
    return table, labels


def _inverse_curvature(open_rows: Rows) -> float:
    """Return about 1/λ, where λ, the features' top eigenvalue, bounds a regression's curvature."""
    features = open_rows[:2000, :-1].astype(np.float64)
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    for _ in range(20):
        direction /= np.linalg.norm(direction)
        direction = features.T @ (features @ direction) / len(features)
    return 1 / float(np.linalg.norm(direction))
