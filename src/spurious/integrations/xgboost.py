"""Watch an XGBoost run with a monitor, and stop it early by the open rows."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from spurious.core.errors import InputError, option
from spurious.core.extras import needs_extra
from spurious.integrations._boosting import (
    Loss,
    loss_for,
    record_round,
    require_in_step,
    require_validation,
    row_losses,
)
from spurious.training.progress.monitor import Monitor

with needs_extra("xgboost"):
    from xgboost import Booster, DMatrix
    from xgboost.callback import TrainingCallback

__all__ = ["MonitorCallback"]

_LOSSES: dict[str, Loss] = {
    "binary:logistic": "log_loss",
    "multi:softmax": "log_loss",
    "multi:softprob": "log_loss",
    "reg:absoluteerror": "absolute_error",
    "reg:logistic": "log_loss",
    "reg:squarederror": "squared_error",
}


class MonitorCallback(TrainingCallback):  # type: ignore[misc]
    """Records each round on `validation`, and reports the open rows' loss as the run's metric.

    It takes the place of `evals` or `eval_set`, so XGBoost has no rows to compute a metric on.
    List it first. Checkpoint k is the model's first k rounds, so `best_iteration` + 1 is the best.
    Checkpoint 0 is the best constant prediction for the open rows. The loss on `training`, if it
    is given, is only drawn in the report.
    """

    def __init__(
        self, monitor: Monitor, validation: DMatrix, *, training: DMatrix | None = None
    ) -> None:
        super().__init__()
        if not isinstance(validation, DMatrix) or not isinstance(training, DMatrix | None):
            raise InputError("give rows and their labels as xgboost.DMatrix(X, y)")
        require_validation(monitor, validation.num_row(), weighted=validation.get_weight().size > 0)
        for name, rows in (("validation", validation), ("training", training)):
            if rows is not None and rows.get_label().shape != (rows.num_row(),):
                raise InputError(f"{option(name)} must have one label for each row")
        self._monitor, self._validation, self._training = monitor, validation, training

    def __getstate__(self) -> dict[str, Any]:
        """An estimator keeps its callbacks, and must not carry sealed rows off when pickled."""
        return {}

    def before_training(self, model: Booster) -> Booster:
        if not vars(self):
            raise InputError(
                "this is a copy of a MonitorCallback, made by cloning or pickling, and has no "
                "monitor; make a new one for each fit"
            )
        if not isinstance(model, Booster):
            raise InputError("a monitor has one validation set, so it cannot watch xgboost.cv")
        require_in_step(self._monitor, model.num_boosted_rounds())
        learner = json.loads(model.save_config())["learner"]
        if (booster := learner["gradient_booster"]["name"]) != "gbtree":
            raise InputError(f"with {booster}, later rounds change earlier ones; use gbtree")
        self._objective: str = learner["objective"]["name"]
        self._loss = loss_for(self._objective, _LOSSES)
        return model

    def after_iteration(self, model: Booster, epoch: int, evals_log: dict[str, Any]) -> bool:
        if evals_log and (epoch == 0 or list(evals_log) != ["open"]):
            raise InputError(
                "XGBoost's own metrics could read the sealed rows; pass no evals or eval_set, "
                "and one MonitorCallback, which has the validation set"
            )
        drawn = None
        if self._training is not None:
            drawn = float(row_losses(self._loss, *self._outcomes(model, self._training)).mean())
        outcomes = self._outcomes(model, self._validation)
        steering = record_round(self._monitor, self._loss, *outcomes, drawn)
        evals_log.setdefault("open", {}).setdefault(self._loss, []).append(steering)
        return False

    def _outcomes(self, model: Booster, rows: DMatrix) -> tuple[NDArray[Any], NDArray[Any]]:
        if not self._objective.startswith("multi:"):
            predicted = model.predict(rows)
            if predicted.ndim != 1:
                raise InputError("the model has several targets, and a monitor's adapter takes one")
            return rows.get_label(), predicted
        with np.errstate(all="ignore"):
            return rows.get_label(), softmax(model.predict(rows, output_margin=True), axis=1)
