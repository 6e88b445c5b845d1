"""The metrics, by the names that users type."""

import re

from spurious.core.errors import InputError
from spurious.holdout.metrics import by_class, means
from spurious.holdout.metrics.metric import Metric
from spurious.tables.text import quote

_KINDS: list[type[Metric]] = [
    means.Accuracy,
    by_class.Auc,
    by_class.Precision,
    by_class.Recall,
    by_class.Specificity,
    by_class.F1,
    by_class.BalancedAccuracy,
    means.Brier,
    means.LogLoss,
    means.AbsoluteError,
    means.SquaredError,
    means.RootSquaredError,
    means.OwnScore,
    means.OwnLoss,
    means.PassRate,
]
METRICS = {kind.name: kind for kind in _KINDS}

# scikit-learn's scorers and functions, less any `neg_` and `_score`, and other common names.
_SPELLINGS = {
    "roc-auc": "auc",
    "auroc": "auc",
    "sensitivity": "recall",
    "brier-score-loss": "brier",
    "logloss": "log-loss",
    "mean-absolute-error": "mae",
    "mean-squared-error": "mse",
    "root-mean-squared-error": "rmse",
}
_SUBSTITUTES = {
    "average-precision|pr-auc|auc-?pr|auprc|^ap$": "auc, with a guard on precision or recall",
    "micro": "accuracy, which it equals",
    "macro|weighted|samples|ov[or]|mcc|matthews|kappa": "balanced-accuracy",
    "^r2|variance": "mse or rmse, which rank models the same way",
    "fbeta|^f[0-9]|jaccard": "f1, or precision with a guard on recall",
    "mape|percentage|median|msle|log-error|max-error": "mae, if need be of the logarithms",
}


def metric_named(name: object) -> type[Metric]:
    if not (isinstance(name, str) or callable(name)):
        raise InputError(f"a metric is one name, such as auc, not {quote(name)}")
    if not isinstance(name, str):
        raise InputError(
            "the metric must be a name: code of your own would see sealed labels. Compute "
            "per-row scores without looking at them, and use the metric score or loss"
        )
    if name in METRICS:
        return METRICS[name]
    key = re.sub("^neg-|-score$", "", re.sub("[_ ]", "-", name.strip().lower()))
    if kind := METRICS.get(_SPELLINGS.get(key, key)):
        return kind
    for pattern, substitute in _SUBSTITUTES.items():
        if re.search(pattern, key):
            raise InputError(f"no useful valid test is known for {quote(name)}; use {substitute}")
    raise InputError(f"unknown metric {quote(name)}; choose from {', '.join(METRICS)}")
