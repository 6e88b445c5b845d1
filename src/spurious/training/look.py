"""How well a fit's weights predict: on the open rows to choose by, and once on those held back."""

import numpy as np

from spurious.checks.final_look import Interval, final_look
from spurious.core.arrays import Floats
from spurious.training.model import scores_of, unshrunk
from spurious.training.prepare import Prepared
from spurious.training.targets import Scale

_ERROR_CLIP = 4.0  # In units of the target's spread on the open rows.


def error_clip(data: Prepared) -> float | None:
    """For a regression, where each error is clipped, in the target's units."""
    return _ERROR_CLIP * data.target.spread if isinstance(data.target, Scale) else None


def open_error(data: Prepared, weights: Floats) -> float:
    return float(_errors(data, weights, data.split.open).mean())


def look(data: Prepared, weights: Floats, log_level: float) -> Interval:
    """Take the final look: at the accuracy or, for a regression, the mean clipped error."""
    errors, clip = _errors(data, weights, data.split.look), error_clip(data)
    if clip is None:
        return final_look(1 - errors, log_level)
    scaled = final_look(errors, log_level)
    return Interval(scaled.value * clip, scaled.low * clip, scaled.high * clip)


def _errors(data: Prepared, weights: Floats, part: slice) -> Floats:
    """Each row's error, scaled to [0, 1]."""
    scores, targets = scores_of(data.rows[part], weights), data.targets[part]
    if not isinstance(data.target, Scale):
        return np.asarray((scores > 0) != (targets > 0), np.float64)
    misses = np.abs(unshrunk(scores, data.shrink[part]) - targets)
    return np.minimum(misses, _ERROR_CLIP) / _ERROR_CLIP
