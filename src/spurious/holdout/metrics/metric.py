"""The metrics: means of per-row scores whose range is known before any row is read."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError, option
from spurious.core.validation import require_probability
from spurious.tables.text import printed, quote

DEFAULT_FLOOR = 0.01


class _Kind(NamedTuple):
    reads: Literal["classes", "probabilities", "amounts", "scores"]
    lower_is_better: bool
    binary: bool = False


_KINDS = {
    "accuracy": _Kind("classes", lower_is_better=False, binary=True),
    "brier": _Kind("probabilities", lower_is_better=True),
    "log-loss": _Kind("probabilities", lower_is_better=True),
    "mae": _Kind("amounts", lower_is_better=True),
    "mse": _Kind("amounts", lower_is_better=True),
    "score": _Kind("scores", lower_is_better=False),
    "loss": _Kind("scores", lower_is_better=True),
    "pass-rate": _Kind("scores", lower_is_better=False, binary=True),
}
_NOT_MEANS = {
    "auc": "it is a mean over pairs of rows; use brier or log-loss",
    "f1": "it is a ratio of counts; use accuracy, or your own per-row costs as a loss",
    "precision": "it is a ratio of counts; use accuracy, or your own per-row costs as a loss",
    "recall": "it is a ratio of counts; use the pass-rate on the positive rows alone",
    "rmse": "it is the root of one; use mse, which ranks models the same way",
    "r2": "it is a ratio of two; use mse, which ranks models the same way",
}


@dataclass(frozen=True)
class Metric:
    """A metric with its declarations. Claims see its scores scaled to [0, 1], 1 the best."""

    name: str
    bounds: tuple[float, float] | None = None
    floor: float | None = None
    class_count: int = 0

    @classmethod
    def declare(cls, name: object, bounds: object, floor: float | None) -> "Metric":
        """Check a user's declarations."""
        key = _known(name)
        needs_bounds = _KINDS[key].reads in ("amounts", "scores") and not _KINDS[key].binary
        if needs_bounds != (bounds is not None):
            raise InputError(
                f"{key} needs a declared range, since one wild row could outweigh all the others; "
                f"give its ends as {option('bounds')}"
                if needs_bounds
                else f"{key} has a range of its own; leave out {option('bounds')}"
            )
        if key == "log-loss":
            floor = DEFAULT_FLOOR if floor is None else floor
            require_probability("floor", floor)
        elif floor is not None:
            raise InputError(f"{option('floor')} is for log-loss, not {key}")
        return cls(key, _range(bounds) if needs_bounds else None, floor and printed(floor))

    @property
    def reads(self) -> str:
        return _KINDS[self.name].reads

    @property
    def lower_is_better(self) -> bool:
        return _KINDS[self.name].lower_is_better

    @property
    def binary(self) -> bool:
        """Whether a row's score is 0 or 1 by declaration."""
        return _KINDS[self.name].binary

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest score that a row can have."""
        low, high = self.bounds or (0.0, 1.0)
        if self.name == "brier":
            return 0.0, 1.0 if self.class_count == 2 else 2.0
        if self.floor is not None:
            return 0.0, -math.log(self.floor)
        if self.reads == "amounts":
            return 0.0, (high - low) ** (2 if self.name == "mse" else 1)
        return low, high

    @property
    def width(self) -> float:
        return self.range[1] - self.range[0]

    def scaled_scores(self, predictions: NDArray[np.generic], labels: Floats) -> Floats:
        """Score every row. Sealed rows are among them, so nothing here may warn or raise."""
        with np.errstate(all="ignore"):
            scaled_scores = self.scaled(self._scores(predictions, labels))
            scaled_scores = np.fmin(np.fmax(scaled_scores, 0.0), 1.0)  # NaN becomes the worst.
        return np.floor(scaled_scores) if self.binary else scaled_scores

    def clips(self, predictions: Floats, labels: Floats, rows: Indices) -> NDArray[np.bool_]:
        """Say for which of these rows the floor or the bounds change the prediction."""
        if self.floor is not None:
            return predictions[rows, labels[rows].astype(np.intp)] < self.floor
        if self.bounds is not None:
            return np.asarray(np.clip(predictions[rows], *self.bounds) != predictions[rows])
        return np.zeros(len(rows), bool)

    def scaled(self, scores: Floats | float) -> Floats:
        low, high = self.range
        above_worst = (
            np.subtract(high, scores) if self.lower_is_better else np.subtract(scores, low)
        )
        return np.asarray(above_worst / self.width)

    def unscaled(self, score: float) -> float:
        low, high = self.range
        return high - score * self.width if self.lower_is_better else low + score * self.width

    def _scores(self, predictions: NDArray[np.generic], labels: Floats) -> Floats:
        if self.reads == "classes":
            return np.asarray(predictions == labels, np.float64)
        values = np.asarray(predictions, np.float64)
        if self.reads == "scores":
            return values
        if self.reads == "amounts":
            misses: Floats = np.abs(np.clip(values, *self.bounds or ()) - labels)
            return misses**2 if self.name == "mse" else misses
        right: Floats = values[np.arange(len(values)), labels.astype(np.intp)]
        if self.floor is not None:
            return -np.log(np.maximum(right, self.floor))
        squares: Floats = np.einsum("ij,ij->i", values, values) - 2 * right + 1
        return squares / 2 if self.class_count == 2 else squares


def _known(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(
            "the metric must be a name: code of your own would see sealed labels. Compute "
            "per-row scores without looking at them, and use the metric score or loss"
        )
    key = name.strip().lower().replace("_", "-").replace(" ", "-").replace("logloss", "log-loss")
    if key in _KINDS:
        return key
    for word, reason in _NOT_MEANS.items():
        if word in key:
            raise InputError(
                f"{quote(name)} is not a mean of per-row scores, so no theorem here covers it: "
                f"{reason}"
            )
    raise InputError(f"unknown metric {quote(name)}; choose from {', '.join(_KINDS)}")


def _ends(bounds: Any) -> list[Any]:
    """List the ends, each in its own type, which iterating over a series would widen."""
    return list(bounds if isinstance(bounds, list | tuple) else np.asarray(bounds).reshape(2))


def _range(bounds: object) -> tuple[float, float]:
    try:
        low, high = (
            printed(end) if isinstance(end, np.floating) else float(end) for end in _ends(bounds)
        )
    except (TypeError, ValueError):
        low = high = math.nan
    if not 1e-100 < high - low < 1e100:
        raise InputError(
            f"{option('bounds')} takes two finite numbers, the lower first, not {quote(bounds)}"
        )
    return low, high
