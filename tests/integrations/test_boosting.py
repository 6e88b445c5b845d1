"""The boosting adapters' arithmetic. tests/heavy runs them in the real libraries."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from sklearn import metrics

from spurious import Monitor
from spurious.integrations._boosting import record_round, row_losses

RNG = np.random.default_rng(0)
CASES = [
    ("log_loss", RNG.integers(2, size=200), RNG.random(200), metrics.log_loss),
    ("log_loss", RNG.integers(4, size=200), RNG.dirichlet([1] * 4, 200), metrics.log_loss),
    ("squared_error", RNG.exponential(size=200), RNG.random(200), metrics.mean_squared_error),
    ("absolute_error", RNG.exponential(size=200), RNG.random(200), metrics.mean_absolute_error),
]


@pytest.mark.parametrize(("loss", "labels", "predicted", "usual"), CASES)
def test_the_losses_are_scikit_learns(loss, labels, predicted, usual):
    assert row_losses(loss, labels, predicted).mean() == pytest.approx(usual(labels, predicted))


@pytest.mark.parametrize(("loss", "labels", "predicted"), [case[:3] for case in CASES])
def test_sealed_labels_change_neither_the_constant_nor_the_steering(loss, labels, predicted):
    seen = set()
    for odd in (1, 99, -1, 0.5, np.nan, np.inf):
        monitor = Monitor(200)
        given = np.where(np.isin(np.arange(200), monitor.open_rows()), labels, odd)
        with warnings.catch_warnings(action="error"):
            steering = record_round(monitor, loss, given, predicted, None)
        seen.add((steering, monitor.close().open_losses))
    assert len(seen) == 1


def test_a_label_that_is_no_class_is_as_bad_as_can_be_and_a_sure_miss_is_finite():
    for chances in (np.zeros(3), np.array([[1.0, 0.0]] * 3)):
        losses = row_losses("log_loss", np.array([2, -1, 1]), chances)
        assert losses == pytest.approx([np.nan, np.nan, 34.5388], abs=1e-4, nan_ok=True)


def test_the_monitor_imports_no_framework():
    frameworks = {"lightgbm", "sklearn", "torch", "xgboost"}
    code = (
        f"import spurious, sys; spurious.Monitor(9); sys.exit(len({frameworks} & {{*sys.modules}}))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
