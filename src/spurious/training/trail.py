"""The points that a fit keeps on its way, and what is certified about their losses."""

import warnings
from collections.abc import Sequence

import numpy as np

from spurious.core.arrays import Floats, Rows, frozen, length
from spurious.core.errors import InputError
from spurious.core.query import GradientQuery
from spurious.training.losses import CustomLoss, Loss
from spurious.training.model import in_blocks
from spurious.training.prepare import Prepared
from spurious.training.progress.certify import Checkpoints, certify
from spurious.training.progress.result import Progress
from spurious.training.softmax import SoftmaxLoss

_CHECKPOINTS = 12
# The rows are shuffled, so the first are a fair sample. More would cost more than they add.
_OPEN_ROWS, _SEALED_ROWS = 20_000, 50_000
# Rows are in the unit ball only up to single precision, and losses are rounded too.
_STRETCH, _ROUNDING = 1 + 1e-6, 1e-9


class Trail:
    """An objective that keeps the points at which it is asked, densely at first."""

    def __init__(self, loss: Loss | SoftmaxLoss, steps: int) -> None:
        self.points: dict[int, Floats] = {}
        self._loss, self._asked = loss, 0
        self._wanted = {0, *np.geomspace(1, steps, _CHECKPOINTS).round().astype(int).tolist()}

    def __call__(self, point: Floats) -> GradientQuery:
        if self._asked in self._wanted:
            self.points[self._asked] = point
        self._asked += 1
        return self._loss(point)


def certify_trail(
    loss: Loss | SoftmaxLoss,
    points: dict[int, Floats],
    data: Prepared,
    log_level: float,
    confidence: float,
) -> Progress | None:
    """Certify the way to the last of `points`, on the rows of the final look.

    A custom loss gives None if it fails on those rows, and any loss if it suggests no cap.
    """
    queries = [loss(point) for point in points.values()]
    seen = losses_at(queries, data.rows[data.split.open][:_OPEN_ROWS])
    custom = isinstance(loss, CustomLoss)
    try:
        sealed = losses_at(queries, data.rows[data.split.look][:_SEALED_ROWS])
    except Exception:  # Its text could quote a sealed row.
        if not custom:
            raise
        return None

    def reach(one: int, other: int) -> float:
        """A built-in loss has no gradient longer than its bound."""
        return _STRETCH * loss.bound * length(queries[one].point - queries[other].point) + _ROUNDING

    try:
        return certify(
            Checkpoints(list(points), seen.__getitem__, sealed.__getitem__),
            log_level,
            confidence=confidence,
            chosen=len(points) - 1,
            reach=None if custom else reach,
        )
    except InputError:
        return None


def losses_at(queries: Sequence[GradientQuery], rows: Rows) -> Floats:
    """Return a line of losses for each query. Whether a warning fires is a fact about the rows."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return np.hstack(
            [
                [_per_row(query.losses(block), len(block)) for query in queries]
                for block in map(frozen, in_blocks(rows))
            ]
        )


def _per_row(losses: Floats, rows: int) -> Floats:
    if losses.size != rows:
        raise InputError(
            f"the loss's value has shape {losses.shape} for {rows:,} rows; "
            "return one loss for each row, and not their mean"
        )
    return losses.reshape(rows)
