"""Adapters for other libraries: `sklearn`, `optuna`, `lightgbm`, `xgboost` and `torch`."""
