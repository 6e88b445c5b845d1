"""How many queries the GD simulation survives against an accurate oracle that tries to derail it.

No sample is involved: queries have chosen means, and the oracle knows the true gradient. It is
blind, in that it writes only to the slots opened so far (docs/theory/simulation.md).
"""

import itertools
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from spurious.core.analyst import Dialogue, converse
from spurious.core.arrays import Floats, Rows
from spurious.core.oracle import Answer, Plan
from spurious.core.query import Query
from spurious.core.scenario import Scenario
from spurious.lab.simulation.reduction import Simulation, as_gradient_descent

GradientError: TypeAlias = Callable[[int, Query, Floats], Floats | float]
"""Takes the step, counted from 1, its query and its true gradient."""


@dataclass(frozen=True, eq=False)
class Biased(Query):
    """±1 on a row that is uniform on [0, 1], with mean `level`."""

    level: float

    def values(self, rows: Rows) -> Floats:
        return np.where(rows < (1 + self.level) / 2, 1.0, -1.0)[:, None]


def with_means(mean_after: Callable[[str], float], rounds: int) -> Scenario:
    """A scenario in which the query after the replies `history` has mean `mean_after(history)`."""

    def analyst(seed: int) -> Dialogue[list[float]]:
        history, values = "", []
        for _ in range(rounds):
            answer = yield Biased(mean_after(history))
            history += "+" if answer.value[0] >= 0 else "-"
            values.append(answer.value[0])
        return values

    def truth(query: Query) -> Floats:
        assert isinstance(query, Biased)
        return np.array([query.level])

    return Scenario(lambda count, rng: rng.random(count), analyst, Plan(rounds), truth)


def unit(vector: Floats) -> Floats:
    length = np.linalg.norm(vector)
    return vector / length if length else vector


def on_slots(query: Query, first: int, values: Sequence[float]) -> Floats:
    direction = np.zeros(query.dimension)
    direction[first : first + len(values)] = values
    return direction


def simulate(
    scenario: Scenario, step_size: float, error: GradientError = lambda step, query, truth: 0.0
) -> Simulation:
    """Run the simulation against the true gradient plus `error`."""
    compiled, steps = as_gradient_descent(scenario, step_size), itertools.count(1)

    def ask(query: Query) -> Answer:
        truth = compiled.truth(query)
        return Answer(truth + error(next(steps), query, truth))

    end = converse(compiled.analyst(0), ask)
    assert isinstance(end, Simulation)
    return end


def derailed_at(rounds: int, accuracy: float, step_size: float) -> int | None:
    """Return the step at which errors of norm `accuracy` push `rounds` queries off the path.

    Every step raises the first query's piece, and the last query's own is lowered to meet it.
    """

    def error(step: int, query: Query, truth: Floats) -> Floats:
        # The first push leans a hair towards p, to keep the branch + through rounding.
        push = on_slots(query, 0, [2, -1 + 1e-9, -1] if step == 1 else [4, -4, 0])
        if step == 2 * rounds - 1:
            push += on_slots(query, query.dimension - 2, [-3, -3])
        return -accuracy * unit(push)

    return simulate(with_means(lambda history: 0.0, rounds), step_size, error).left_path


def queries_survived(accuracy: float, step_size: float) -> int:
    """Return the most Boolean queries that stay on the path, by doubling and then bisection."""

    def fails(rounds: int) -> bool:
        return derailed_at(rounds, accuracy, step_size) is not None

    most = 1
    while not fails(most):
        most *= 2
    return bisect_left(range(most), True, lo=most // 2 + 1, key=fails) - 1
