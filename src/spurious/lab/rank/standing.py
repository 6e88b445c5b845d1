"""What an oracle's games add up to."""

import math
from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats
from spurious.lab.sweep.results import Results


@dataclass(frozen=True)
class AttackErrors:
    """Root-mean-square errors over the games of one attack."""

    attacked: float
    """On the last query, which all the answers before it have shaped."""
    bystander: float
    """On the same query, for a copy of the oracle that the analyst never heard."""
    routine: float
    """On the earlier queries."""
    radius: float
    """The median radius claimed for the last query."""


@dataclass(frozen=True)
class Standing:
    """One oracle at one size."""

    oracle: str
    rows: int
    score: float
    """The largest attacked or routine error. Lower is better; NaN if the oracle ever refused.

    It is a lower bound on the oracle's worst error: other analysts may do more harm.
    """
    standard_error: float
    attacks: dict[str, AttackErrors]
    games: int
    violations: int
    refusals: int

    @classmethod
    def of(cls, oracle: str, rows: int, games: Results) -> "Standing":
        attacks, rivals = {}, []
        for name, played in games.where(refused=False).by("attack").items():
            attacked, bystander, routine = (
                _rms(played[k]) for k in ("attacked", "bystander", "routine")
            )
            radius = float(np.sort(played["radius"])[len(played) // 2])
            attacks[name] = AttackErrors(attacked[0], bystander[0], routine[0], radius)
            rivals += [attacked, routine]
        violations, refusals = (int(games[key].sum()) for key in ("violated", "refused"))
        score, error = (math.nan, math.nan) if refusals else max(rivals)
        return cls(oracle, rows, score, error, attacks, len(games), violations, refusals)


def _rms(errors: Floats) -> tuple[float, float]:
    """Return the root mean square, and its standard error."""
    squares = errors**2
    root = math.sqrt(squares.mean())
    spread = squares.std(ddof=1) if len(squares) > 1 else math.nan
    return root, float(spread / math.sqrt(len(squares)) / (2 * root)) if root else 0.0
