"""Attacks that are compiled into a function, for plain gradient descent to act out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from spurious.core.scenario import ScenarioFactory
from spurious.core.validation import require_count, require_positive, require_probability
from spurious.lab.fingerprint.attacks import post_hoc
from spurious.lab.majority.analyst import majority
from spurious.lab.referee.setup import Entry, Request, Setup, last_gap, require_room
from spurious.lab.referee.transcript import Transcript
from spurious.lab.simulation.bisection import as_boolean
from spurious.lab.simulation.bounds import (
    affordable_queries,
    bisection_depth,
    largest_error,
    largest_step_size,
)
from spurious.lab.simulation.reduction import Simulation, as_gradient_descent

MOST_SIMULATED = 20_000


def gd_simulation(
    request: Request, *, step_size: float | None = None, control: bool = False
) -> Setup:
    """The majority attack, compiled into a convex function: T queries take 2T steps."""
    require_count("rounds", request.rounds, least=2)
    require_room(request.rows * request.rounds, "rows × rounds")
    boolean = majority(request.rounds - 1, adaptive=not control, failure_prob=request.failure_prob)
    setup = _simulated(request, lambda seed: boolean, request.rounds, step_size)
    return replace(setup, bites_from=setup.queries - 1)


def post_hoc_gradient(
    request: Request,
    *,
    accuracy: float = 0.001,
    step_size: float | None = None,
    oracle_error: float | None = None,
) -> Setup:
    """Corollary 4.3: the post-hoc analyst, through bisection and the GD simulation.

    `accuracy` is the ε that the gradient oracle is supposed to have. It sets the bisection's depth.
    """
    require_probability("accuracy", accuracy)
    depth, general = bisection_depth(accuracy), post_hoc(request, oracle_error=oracle_error)
    require_count("the bisection's depth", depth, most=50)
    rounds = general.queries * depth
    setup = _simulated(
        request, lambda seed: as_boolean(general.scenario(seed), depth), rounds, step_size
    )
    afforded = affordable_queries(accuracy, step_size or accuracy)
    note = (
        f"Each of the analyst's {general.queries:,} queries took {2 * depth} steps. Against every "
        f"gradient oracle of accuracy {accuracy:g}, the reduction is proved for only "
        f"{afforded:,} queries."
    )
    # Bisection halves a query's gap, and the gradient shows √2/3 of that.
    unit = math.sqrt(2) / 6
    remark = f"A gradient shows {unit:.3f} times a query's gap."
    return replace(
        setup,
        tolerance=request.tolerance or 0.035,
        on_gap=True,
        bites_from=2 * depth * (general.bites_from - 1) + 1,
        notes=lambda games: [
            *last_gap(games, setup.queries, remark, index=-2, unit=unit),
            note,
            *setup.notes(games),
        ],
    )


def _simulated(
    request: Request, boolean: ScenarioFactory, rounds: int, step_size: float | None
) -> Setup:
    """Return gradient descent on the function that holds `rounds` Boolean queries."""
    require_room(rounds, "Boolean queries", MOST_SIMULATED)
    step = largest_step_size(rounds) / 2 if step_size is None else step_size
    require_positive("step_size", step)
    return Setup(
        lambda seed: as_gradient_descent(boolean(seed), step),
        request.rows,
        queries=2 * rounds,
        tolerance=request.tolerance or 0.1,
        notes=lambda games: _path_notes(games, rounds, step),
    )


def departures(games: Sequence[Transcript]) -> tuple[list[int], int]:
    """Return the steps at which simulations left their path, and how many kept to it."""
    ends = [game.result for game in games if isinstance(game.result, Simulation)]
    left = [end.left_path for end in ends if end.left_path is not None]
    return left, len(ends) - len(left)


def _path_notes(games: Sequence[Transcript], rounds: int, step_size: float) -> list[str]:
    left, stayed = departures(games)
    notes = []
    if left:
        notes.append(
            f"Descent left the intended path in {len(left)} of {len(games)} trials, at step "
            f"{median(left):g} (median). Nothing was decoded or scored from there on."
        )
    elif stayed:
        notes.append(
            "Descent stayed on the intended path, as is proved for the mean of any batch of rows "
            f"and for errors up to {largest_error(rounds):.2g}."
        )
    if step_size > largest_step_size(rounds):
        notes.append(
            f"The step size {step_size:g} is outside the proved range, which ends at "
            f"{largest_step_size(rounds):.4g}."
        )
    if left and any(np.any(game.errors > largest_error(rounds)) for game in games):
        notes.append(
            f"Gradient errors above {largest_error(rounds):.2g} are outside the range in which "
            "the path is proved."
        )
    return notes


ATTACKS = {
    "gd-simulation": Entry(gd_simulation, rows=1001, rounds=1000),
    "post-hoc-gradient": Entry(post_hoc_gradient, rows=500, rounds=100),
}
