"""The experiments, by the names that users type, in the paper's order."""

import importlib
from collections.abc import Sequence
from pathlib import Path

from spurious.core.errors import InputError
from spurious.lab.reproduce.experiment import Experiment
from spurious.lab.sweep.job import Job
from spurious.lab.sweep.sweep import Sweep

NAMES = (
    "post-hoc",
    "second-step",
    "descent",
    "overfitting",
    "reconstruction",
    "fingerprint",
    "composed",
    "simulation",
    "corollary",
    "open-question",
    "certificate",
)


def experiment(name: str) -> Experiment:
    if name not in NAMES:
        raise InputError(f"unknown experiment {name!r}; choose from {', '.join(NAMES)}")
    module = importlib.import_module(f"spurious.lab.reproduce.experiments.{name.replace('-', '_')}")
    found: Experiment = module.EXPERIMENT
    return found


def sweep_of(names: Sequence[str], folder: Path, *, quick: bool) -> Sweep:
    """Return the jobs of these experiments, by default all."""
    chosen = {name: experiment(name) for name in names or NAMES}
    jobs = {
        n: [Job(n, parameters, e.run) for parameters in e.jobs(quick)] for n, e in chosen.items()
    }
    return Sweep(jobs, folder)
