"""One attack at one size, ready to be played against any oracle."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from spurious.core.errors import InputError, option
from spurious.core.oracle import OracleFactory
from spurious.core.scenario import ScenarioFactory
from spurious.lab.referee.game import play
from spurious.lab.referee.transcript import Transcript

MOST_CELLS = 400_000_000

_Rounds = TypeVar("_Rounds", int, np.typing.NDArray[np.intp])
Marks: TypeAlias = np.typing.NDArray[np.bool_]


@dataclass(frozen=True)
class Request:
    """What every attack is told. Without a tolerance it uses its own."""

    rows: int
    rounds: int
    failure_prob: float = 0.05
    tolerance: float | None = None


@dataclass(frozen=True)
class Setup:
    scenario: ScenarioFactory
    rows: int
    queries: int
    """How many queries a full game puts to the oracle."""
    tolerance: float
    lasting: bool = False
    """Whether a break takes a lasting share of bad rounds, or a single one."""
    on_gap: bool = False
    """Whether a gap above the tolerance is a break too, as in Theorem 2.1."""
    batch: int = 1
    """Distances between batches of this many answers are given as root mean squares."""
    bad_queries: float | None = None
    """Definition 5.1: a round is bad if more than this share of its answers are wrong."""
    notes: Callable[[Sequence[Transcript]], list[str]] = lambda games: []
    shortcut: Callable[[OracleFactory], Callable[[int], Transcript] | None] = lambda oracle: None
    """For some oracles, a way to get a seed's transcript without playing."""
    bites_from: int = 1
    """The query before which the attack has done too little to deserve credit for a break."""

    def play(
        self, oracle: OracleFactory, seed: int, watch: Callable[..., object] | None = None
    ) -> Transcript:
        if shortcut := self.shortcut(oracle):
            return shortcut(seed)
        tolerance = None if self.bad_queries is None else self.tolerance
        game = play(
            self.scenario, oracle, rows=self.rows, seed=seed, tolerance=tolerance, watch=watch
        )
        for distances in (game.errors, game.gaps, game.radii, game.bounds):
            distances /= math.sqrt(self.batch)
        return game

    def break_round(self, game: Transcript) -> float:
        """Return the query, counted from 1, at which accuracy broke; infinite if it never did."""
        if game.misses is None or self.bad_queries is None:
            bad = (np.fmax(game.errors, game.gaps) if self.on_gap else game.errors) > self.tolerance
        else:
            bad = game.misses > self.bad_queries
        breaks = np.flatnonzero(lasting_from(bad) if self.lasting else bad)
        return float(breaks[0] + 1) if len(breaks) else math.inf

    @property
    def break_rule(self) -> str:
        error = f"{'a root-mean-square' if self.batch > 1 else 'an'} error above {self.tolerance:g}"
        if self.on_gap:
            error = f"an error or a gap above {self.tolerance:g}"
        if self.bad_queries is not None:
            error = f"over {self.bad_queries:.0%} of their answers off by {self.tolerance:g}"
        if self.lasting:
            return f"the round from which a quarter of all rounds so far have {error}"
        return f"the first round with {error}"


class Entry(NamedTuple):
    """An attack, with a size at which it harms the sample mean in about a second."""

    build: Callable[..., Setup]
    rows: int
    rounds: int


def rounds_to_confirm(break_round: _Rounds) -> _Rounds:
    """Return the horizon to which a break must last."""
    return 5 * break_round // 4 + 200


def lasting_from(bad: Marks) -> Marks:
    """Mark each t such that at every horizon from t to 1.25t + 200, a quarter of rounds are bad.

    Horizons past the end of the game are not counted.
    """
    horizons = np.arange(1, len(bad) + 1)
    accurate_so_far = np.concatenate([[0], np.cumsum(4 * np.cumsum(bad) < horizons)])
    ends = np.minimum(rounds_to_confirm(horizons), len(bad))
    marks: Marks = accurate_so_far[ends] == accurate_so_far[:-1]
    return marks


def require_room(amount: int, what: str, most: int = MOST_CELLS) -> None:
    if amount > most:
        raise InputError(
            f"{amount:,} {what} is over the limit of {most:,}; use fewer {option('rows')} or "
            f"{option('rounds')}"
        )


def last_gap(
    games: Sequence[Transcript], queries: int, remark: str = "", *, index: int = -1, unit: float = 1
) -> list[str]:
    """Describe the gap of the query that all the others prepared, in games that got that far."""
    gaps = [game.gaps[index] / unit for game in games if len(game) == queries]
    return [f"The last query's gap was {median(gaps):.3g}. {remark}".strip()] if gaps else []
