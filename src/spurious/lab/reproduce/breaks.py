"""Rounds to a lasting break, as the fingerprinting experiments measure and compare them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from spurious.core.arrays import Floats, length
from spurious.core.errors import BudgetExhausted
from spurious.core.oracle import Answer, OracleFactory
from spurious.core.query import Query
from spurious.lab.referee.setup import Setup, rounds_to_confirm
from spurious.lab.sweep.results import Results


def play_until_broken(setup: Setup, oracle: OracleFactory, seed: int) -> float:
    """Return the round of a lasting break, and play no further than it takes to confirm it.

    The result is infinite if the game ends first, so a short game cannot pass for a break.
    """
    limit = setup.tolerance * math.sqrt(setup.batch)
    played = bad = last_accurate = 0

    def confirmed() -> bool:
        return played >= rounds_to_confirm(last_accurate + 1)

    def watch(query: Query, answer: Answer, truth: Floats) -> None:
        nonlocal played, bad, last_accurate
        played += 1
        bad += length(answer.value - truth) > limit
        if 4 * bad < played:
            last_accurate = played
        if confirmed():
            raise BudgetExhausted("the oracle is broken")  # The referee keeps the transcript.

    game = setup.play(oracle, seed, watch)
    return setup.break_round(game) if confirmed() else math.inf


def longest_lasting(results: Results, oracle: Sequence[str] = ("noise",)) -> tuple[Floats, Floats]:
    """Return the sample sizes in order, and at each the best oracle's median break round.

    `oracle` names the columns that tell one oracle from another.
    """
    sizes = sorted(results.by("rows").items())
    best = []
    for _, games in sizes:
        rounds = defaultdict(list)
        for row in games.rows:
            rounds[tuple(row[column] for column in oracle)].append(float(row["break_round"]))
        best.append(max(map(median, rounds.values())))
    return np.array([size for size, _ in sizes], np.float64), np.array(best)
