"""Widths that others proved for the Gaussian mechanism, to draw beside Theorem A's radius.

Each is for `rounds` queries in [0, 1], at its best noise. The formulas are those of the code that
Rogers et al. and Jung et al. published (`cw_funcs.py`), not of the papers' theorem statements.
They are for comparison only: no certificate rests on them.
"""

import math

import numpy as np
from scipy.special import erfcinv

from spurious.core.arrays import Floats

# Minima are taken over grids, which overstates a width by less than 0.1%.
_NOISE = np.geomspace(1e-5, 10, 700)[:, None]
_SLACK = np.geomspace(1e-9, 0.5, 100)
_LAMBDA = 1 / (1 + np.geomspace(1e-4, 1e4, 200))


def bassily(rows: int, rounds: int, failure_prob: float, constant: float = 2) -> float:
    """Bassily et al. (2016), sharpened: `constant` is 2 in Rogers et al.'s code, 6 in Jung's."""
    copies = math.floor(1 / failure_prob)
    noise = _NOISE * np.sqrt(2 * np.log(4 * rounds / _SLACK))
    widths = _privacy_term(rows, rounds) + constant * copies * _SLACK + noise
    return float(widths.min() / (1 - (1 - failure_prob) ** copies))


def rogers(rows: int, rounds: int, failure_prob: float, *, doubled: bool = False) -> float:
    """Rogers et al. (2020). As coded, the noise term is half the Gaussian tail bound."""
    information = 2 * _rho(rows, rounds) * rows - np.log1p(-_LAMBDA)
    noise = _NOISE * math.sqrt(math.log(4 * rounds / failure_prob) / 2) * (2 if doubled else 1)
    return float(np.min(np.sqrt(information / (2 * rows * failure_prob * _LAMBDA)) + noise))


def jung(rows: int, rounds: int, failure_prob: float) -> float:
    """Jung et al. (2020)."""
    noise = math.sqrt(2) * _NOISE * erfcinv(_SLACK / rounds)
    return float(np.min(_privacy_term(rows, rounds) + 6 * _SLACK / failure_prob + noise))


def _rho(rows: int, rounds: int) -> Floats:
    return rounds / (2 * (rows * _NOISE) ** 2)


def _privacy_term(rows: int, rounds: int) -> Floats:
    """Return e^ε − 1 for the (ε, slack) privacy that ρ-concentrated privacy implies."""
    rho = _rho(rows, rounds)
    logarithm = np.log(np.sqrt(math.pi * rho) / _SLACK)
    epsilon = rho + 2 * np.sqrt(rho * np.where(logarithm < 1, -np.log(_SLACK), logarithm))
    term: Floats = np.expm1(epsilon.clip(max=100))  # Far from any minimum, and finite.
    return term
