"""Theorem 5.3: the rounds that interactive fingerprinting needs to break an oracle with m rows."""

import math
from functools import partial
from statistics import median

import numpy as np

from spurious.core.oracle import OracleFactory
from spurious.lab.fingerprint.attacks import fingerprint
from spurious.lab.referee.setup import Request, rounds_to_confirm
from spurious.lab.reproduce.breaks import longest_lasting, play_until_broken
from spurious.lab.reproduce.experiment import Experiment, Finding, Outcome, Panel, grid
from spurious.lab.reproduce.exponents import fitted_curve, guide, slope
from spurious.lab.sweep.results import Results, Row
from spurious.oracles.empirical import EmpiricalOracle
from spurious.oracles.gaussian import GaussianOracle

_PATIENCE = 8
"""A game is given this many times m² rounds in which to break."""
_FITTED_SIZES = 3
# Each series: its words, and the claimed exponent of its break round in m.
_SERIES = {
    "gaussian": ("the best Gaussian oracle", 2),
    "mean": ("the sample mean", 2),
    "centred": ("the sample mean, under slope centring", 1),
}


def _jobs(quick: bool) -> list[Row]:
    sizes = [8, 16, 32, 64] if quick else [8, 16, 32, 64, 128]
    parts = range(1 if quick else 3)
    return [
        *grid(series=["gaussian"], noise=[0.2, 0.3, 0.4], rows=sizes, part=parts),
        *grid(series=["mean", "centred"], noise=[0.0], rows=sizes, part=parts),
        *grid(series=["control"], noise=[0.3], rows=[32], part=parts),
    ]


def _run(seed: int, *, series: str, noise: float, rows: int, **_: object) -> list[Row]:
    setup = fingerprint(
        Request(rows, rounds_to_confirm(_PATIENCE * rows**2)),
        slope_centring=series == "centred",
        control=series == "control",
    )
    oracle: OracleFactory = partial(GaussianOracle, sigma=noise) if noise else EmpiricalOracle
    seeds = np.random.SeedSequence(seed).generate_state(5).tolist()
    return [{"break_round": play_until_broken(setup, oracle, each)} for each in seeds]


def _read(results: Results) -> Outcome:
    findings, curves = [], []
    for series, (words, power) in _SERIES.items():
        rows = results.where(series=series)
        label, largest = words.removeprefix("the "), slice(-_FITTED_SIZES, None)
        fitted, curve = fitted_curve(label, rows, ["rows", "noise"], longest_lasting, largest)
        sizes, rounds = curve.x, curve.y
        claim = f"Against {words}, the rounds to break grow as m to the power {power}"
        remark = (
            f"Fitted from m = {sizes[-_FITTED_SIZES]:g} to {sizes[-1]:g}; from {sizes[0]:g} it "
            f"is {slope(sizes, rounds):.2f}."
        )
        findings.append(fitted.against(claim, power, remark))
        curves.append(curve)
    slowest = max(float((curve.y / curve.x**2).max()) for curve in curves)
    control = results.where(series="control")["break_round"]
    findings += [
        Finding(
            f"At every size, each oracle's median game breaks within {_PATIENCE}m² rounds",
            f"The slowest takes {slowest:.1f}m²."
            if math.isfinite(slowest)
            else "One outlasted it.",
            slowest <= _PATIENCE,
        ),
        Finding(
            "The breaks are the attack's doing: with nobody accused, the median game never breaks",
            f"{np.isfinite(control).sum()} of {len(control)} games broke, at m = 32 and σ = 0.3.",
            bool(np.isinf(median(control))),
        ),
    ]
    # Each guide starts a little off its curve, so that both can be seen.
    guides = [guide(sizes, 1.6 * curves[0].y[0], 2), guide(sizes, 0.7 * curves[-1].y[0], 1)]
    panel = Panel("Rounds to break an oracle", "rows m", "median break round", curves + guides)
    return Outcome(findings, [panel])


EXPERIMENT = Experiment(
    title="Theorem 5.3: about m² rounds break an oracle",
    method=(
        "Interactive fingerprinting plays until the oracle breaks: from then on, a quarter of all "
        "rounds so far err by more than 0.5. The best Gaussian oracle is the longest lasting of "
        "σ = 0.2, 0.3 and 0.4 at each size. Exponents are fitted on the three largest sizes, since "
        "terms of lower order weigh on small ones. Slope centring is the contrast: it breaks a "
        "noiseless mean far sooner, so that oracle's m² is a cost of the general attack, not a "
        "protection. The theorem is an upper bound, which a smaller exponent does not contradict. "
        "It covers every oracle and errors of 0.99, which these games do not, and the attack is an "
        "adaptation of Steinke and Ullman's, not their algorithm."
    ),
    jobs=_jobs,
    run=_run,
    read=_read,
)
