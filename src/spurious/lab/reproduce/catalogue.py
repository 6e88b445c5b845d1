"""The experiments, by the names that users type, in the paper's order."""

import importlib

from spurious.core.errors import InputError
from spurious.lab.reproduce.experiment import Experiment

NAMES = (
    "post-hoc",
    "second-step",
    "descent",
    "reconstruction",
    "fingerprint",
    "composed",
    "simulation",
    "open-question",
    "certificate",
)


def experiment(name: str) -> Experiment:
    if name not in NAMES:
        raise InputError(f"unknown experiment {name!r}; choose from {', '.join(NAMES)}")
    module = importlib.import_module(f"spurious.lab.reproduce.experiments.{name.replace('-', '_')}")
    found: Experiment = module.EXPERIMENT
    return found
