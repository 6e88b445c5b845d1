"""Files that lack the optional keys, with digests as docs/reference/formats.md gives them."""

import hashlib
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from spurious import Holdout

ROWS = 120
Y = np.arange(ROWS) % 2
CHANCE = np.float32(np.where(Y, 0.7, 0.2))
WIDE = CHANCE.astype(np.float64)
PADDED = np.column_stack([1.01 - CHANCE, CHANCE])


def strip(holdout, digested=b""):
    with closing(sqlite3.connect(holdout.path, isolation_level=None)) as database:
        database.execute("DELETE FROM fixed WHERE key NOT IN ('design', 'units', 'labels', 'ids')")
        database.execute("UPDATE models SET digest = ?", [hashlib.sha256(digested).digest()])


@pytest.mark.parametrize(
    ("settings", "predictions", "threshold", "digested"),
    [
        ({"metric": "mae", "bounds": (0, 1)}, CHANCE, None, WIDE),
        ({"metric": "mae", "bounds": (0, 1)}, list(CHANCE), None, WIDE),
        ({"metric": "mae", "bounds": (0, 1)}, pd.Series(CHANCE, dtype="Float32"), None, WIDE),
        ({"metric": "mae", "bounds": (0, 1)}, -0.0 * Y, None, np.zeros(ROWS)),
        ({"metric": "brier"}, CHANCE, None, np.column_stack([1 - WIDE, WIDE])),
        ({"metric": "log-loss"}, PADDED, None, PADDED.astype(np.float64)),
        ({}, PADDED, None, Y.astype("<i2")),
        ({}, CHANCE, 0.7, np.zeros(ROWS, "<i2")),
    ],
)
def test_the_same_predictions_keep_their_name(tmp_path, settings, predictions, threshold, digested):
    holdout = Holdout.create(tmp_path / "a", Y, **settings)
    steering = holdout.score(predictions, name="m", threshold=threshold)
    strip(holdout, digested.tobytes())
    assert holdout.score(predictions, name="m", threshold=threshold) == steering


def test_a_share_that_was_never_recorded_is_not_called_zero(tmp_path):
    holdout = Holdout.create(tmp_path / "a", Y, metric="mae", bounds=(0, 1))
    holdout.score(CHANCE, name="old")
    strip(holdout)
    holdout.score(2 + Y, name="new")
    verdict = holdout.compare("old", "new")
    assert verdict.clipped == {"old": None, "new": 1}
    assert "an unrecorded share for 'old', 100% for 'new'" in verdict.claim


def test_an_order_that_may_be_wrong_gives_a_warning(tmp_path):
    labels = np.arange(ROWS) % 12
    holdout = Holdout.create(tmp_path / "a", labels, classes=range(12))
    strip(holdout)
    with pytest.warns(UserWarning, match="read in the order '0', '1', '2'"):
        assert holdout.score(np.eye(12)[labels], name="m") == 1


def test_the_same_narrow_scores_keep_their_name(tmp_path):
    holdout = Holdout.create(tmp_path / "a", metric="score", bounds=(0, 1), ids=range(ROWS))
    holdout.score(CHANCE, name="m")
    strip(holdout, WIDE[holdout.open_rows()].tobytes())
    with pytest.warns(UserWarning, match="already bound"):
        holdout.score(CHANCE, name="m")
