"""How a fit shares its rows and its confidence between feature map, oracle and final look."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from spurious.core.arrays import Rows, frozen
from spurious.core.errors import InputError
from spurious.core.oracle import Answer, OracleFactory, Plan
from spurious.core.query import Query
from spurious.oracles.guard import building, guarded
from spurious.oracles.traits import Traits, traits_of

FEWEST_ROWS = 4


@dataclass(frozen=True)
class Split:
    """Ranges of the shuffled rows."""

    open: slice
    """Read freely: for the feature map, the step size and any guesses."""
    sample: slice
    """The oracle's protected rows."""
    look: slice
    """Read once, for the final interval."""
    uncertified: slice
    """What training goes on with if the oracle halts. Never the rows of the look."""


def split_rows(rows: int, oracle: Traits) -> Split:
    if rows < FEWEST_ROWS:
        raise InputError(f"a fit needs at least {FEWEST_ROWS} rows, got {rows}")
    if oracle.final_look:
        guess, check = slice(0, rows - rows // 2), slice(rows - rows // 2, rows)
        return Split(open=guess, sample=check, look=check, uncertified=guess)
    # A tenth, but a small table needs a larger share to show its classes and categories.
    aside = max(rows // 10, min(rows // 4, 50))
    first, middle = slice(0, aside), slice(aside, rows - aside)
    last = slice(rows - aside, rows)
    return Split(first, middle, last, uncertified=first if oracle.secret_rows else middle)


def open_oracle(
    factory: OracleFactory, rows: Rows, parts: Split, plan: Plan, rng: np.random.Generator
) -> tuple[Callable[[Query], Answer], Callable[[], float]]:
    """Return the oracle's `ask`, and a function that gives the final look's log level."""
    sample, traits = frozen(rows[parts.sample]), traits_of(factory)
    # Whoever knows the seed could subtract seeded noise.
    stream = np.random.default_rng() if traits.secret_noise else rng
    if traits.final_look:
        with building(factory):
            oracle = cast(Any, factory)(sample, plan, stream, guess_rows=rows[parts.open])
        return oracle.ask, oracle.close
    half = replace(plan, failure_prob=plan.failure_prob / 2)
    return guarded(factory, sample, half, stream), partial(math.log, half.failure_prob)
