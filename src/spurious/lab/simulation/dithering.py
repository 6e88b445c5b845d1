"""The oracles that Corollary 4.3 is measured against, and a real game with one of them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from spurious.core.arrays import Rows
from spurious.core.oracle import Answer, Plan
from spurious.core.query import Query
from spurious.lab.referee.setup import Request
from spurious.lab.simulation.attacks import post_hoc_gradient
from spurious.lab.simulation.pieces import MaximumQuery
from spurious.oracles.base import PlannedOracle


class Worst(NamedTuple):
    """What Corollary 4.3 wants below ε, in units of ε."""

    earlier: float
    """The largest error or gap of any gradient before the last query's."""
    last: float
    """The gap of the last query's gradients."""


class DitheringOracle(PlannedOracle):
    """The sample gradient, moved by `size` in the direction that the bisection reads.

    One fair sign serves all `depth` Boolean parts of a general query, so the analyst hears the
    whole shift. The last query gets none, since nothing is left to hide.
    """

    def __init__(
        self, sample: Rows, plan: Plan, rng: np.random.Generator, *, depth: int, size: float
    ) -> None:
        super().__init__(plan)
        self._sample = sample
        signs = np.append(rng.choice([-1.0, 1.0], plan.rounds // (2 * depth) - 1), 0.0)
        self._shifts = iter(np.repeat(signs * size / np.sqrt(2), depth))

    def _answer(self, query: Query) -> Answer:
        assert isinstance(query, MaximumQuery)
        gradient = query.mean(self._sample).copy()
        (piece,) = query.pieces
        if piece.query is not None:
            _, p, n = piece.slots
            gradient[[p, n]] += next(self._shifts) * np.array([-1.0, 1.0])
        return Answer(gradient)


def real_game(seed: int, *, depth: int, rows: int, rounds: int, noise: float) -> Worst:
    """Play `post-hoc-gradient` at ε = 2^−depth, against dithering of size `noise` times ε."""
    accuracy = 2.0**-depth
    setup = post_hoc_gradient(Request(rows, rounds), accuracy=accuracy)
    game = setup.play(partial(DitheringOracle, depth=depth, size=noise * accuracy), seed)
    if len(game) < setup.queries:
        raise RuntimeError(f"descent left its path after {len(game)} of {setup.queries} steps")
    earlier = np.maximum(game.errors, game.gaps)[: -2 * depth].max()
    return Worst(float(earlier / accuracy), float(game.gaps[-2] / accuracy))
