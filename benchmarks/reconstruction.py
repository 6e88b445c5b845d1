"""The ADMM decoder against the linear programme that it approximates."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np

import spurious
from benchmarks.measure import Ratio, seconds
from spurious.lab.fingerprint.reconstruction import Decoder
from spurious.lab.reproduce.experiments.reconstruction import instance


def run():
    highs = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "highs.py"))["highs"]
    matrix, answers, vector = instance(seed=0, dimension=256)
    tasks = [
        partial(highs, matrix, answers),
        partial(Decoder(matrix), answers),
        partial(spurious.reconstruct, matrix, answers),
    ]
    exact, decoding, with_setup = seconds(*tasks, turns=3)
    exact_error, error = (np.abs(task() - vector).mean() for task in tasks[:2])
    yield Ratio("HiGHS time / ADMM time after set-up, d = 256", exact / decoding, at_least=20)
    yield Ratio("HiGHS time / ADMM time with set-up, d = 256", exact / with_setup)
    yield Ratio("ADMM error / HiGHS error, d = 256", error / exact_error)
