"""The paper's open question: how many rows do 1/ε² gradients of accuracy ε take?"""

import math
from functools import cache

import numpy as np

from spurious.core.arrays import Rows
from spurious.core.oracle import Answer, Plan
from spurious.core.scenario import Scenario
from spurious.lab.majority.analyst import majority
from spurious.lab.referee.game import play
from spurious.lab.reproduce.bands import measured
from spurious.lab.reproduce.experiment import Curve, Experiment, Finding, Outcome, Panel, grid
from spurious.lab.reproduce.exponents import exponent, guide
from spurious.lab.simulation.reduction import as_gradient_descent
from spurious.lab.sweep.results import Results, Row
from spurious.oracles.planning import CONDITIONAL, forecast
from spurious.tables.embedded import FLIGHTS_TARGET, flights
from spurious.training.descent import GradientDescent
from spurious.training.features import FeatureMap
from spurious.training.losses import LinearLoss
from spurious.training.model import mapped_rows
from spurious.training.targets import Sides

REAL, HARD = "real table", "hard function"
_MOST_ROWS = 2_000_000
_COMPUTED = "Computed from the radius, not from games."


class _TooWide(Exception):
    """Ends a game at the first radius above the accuracy."""


@cache
def _flight_rows() -> Rows:
    table = flights()
    everyone, labels = np.arange(len(table)), table.column(FLIGHTS_TARGET)
    rows, _ = mapped_rows(FeatureMap.fit(table.drop([labels.name]), everyone), table, everyone)
    rows[:, -1] = Sides.fit(labels, everyone).encode(labels)
    return rows


def _scenario(problem: str, steps: int) -> Scenario:
    step_size = steps**-0.5
    if problem == HARD:
        return as_gradient_descent(majority(steps // 2 - 1), step_size)
    dimension = _flight_rows().shape[1] - 1
    descent = GradientDescent(LinearLoss("logistic"), dimension, steps, step_size)
    return Scenario.from_table(_flight_rows(), descent, Plan(steps, dimension=dimension))


def rows_that_certify(scenario: Scenario, accuracy: float, seed: int) -> float:
    """Search, to within 5%, for the rows from which guess-and-check certifies every step."""

    def watch(query: object, answer: Answer, truth: object) -> None:
        if answer.radius > accuracy:
            raise _TooWide

    def enough(rows: float) -> bool:
        try:
            game = play(scenario, CONDITIONAL, rows=round(rows), seed=seed, watch=watch)
        except _TooWide:
            return False
        return len(game) == scenario.plan.rounds

    high = 4 / accuracy**2
    while not enough(high):
        high *= 2
        if high > _MOST_ROWS:
            return math.inf
    low = high / 2
    while high > 1.05 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return round(high)


def _jobs(quick: bool) -> list[Row]:
    sizes = grid(problem=[REAL, HARD], steps=[32, 64, 128, 256] + [512] * (not quick))
    searches = grid(oracle=[CONDITIONAL], trial=range(3 if quick else 12))
    oracles = grid(oracle=["split", "gaussian"], trial=[0]) + searches
    return [size | oracle for size in sizes for oracle in oracles]


def _run(seed: int, *, problem: str, steps: int, oracle: str, **_: object) -> list[Row]:
    scenario, accuracy = _scenario(problem, steps), steps**-0.5
    rows: float | None
    if oracle == CONDITIONAL:
        rows = rows_that_certify(scenario, accuracy, seed)
    else:
        dimension = scenario.plan.columns or scenario.plan.dimension
        rows = forecast(rounds=steps, radius=accuracy, dimension=dimension).rows[oracle]
    return [{"inverse_accuracy": 1 / accuracy, "rows": rows or math.inf}]


def _read(results: Results) -> Outcome:
    cases = {
        "split, either problem": results.where(oracle="split", problem=HARD),
        **{
            f"{oracle}, {problem}": results.where(oracle=oracle, problem=problem)
            for oracle in ("gaussian", CONDITIONAL)
            for problem in (REAL, HARD)
        },
    }
    fits = {
        name: exponent(rows, "inverse_accuracy", "rows", np.median) for name, rows in cases.items()
    }
    split, noisy_real, noisy_hard, real, hard = fits.values()
    least = min(split, noisy_hard, hard, key=lambda fit: fit.low)
    findings = [
        split.against(
            "Fresh rows for each step take 1/ε⁴ rows", 4, f"{_COMPUTED} A logarithm adds a little."
        ),
        noisy_real.against("Gaussian noise takes 1/ε³ rows, in a fixed dimension", 3, _COMPUTED),
        real.against("On a real table, guess-and-check takes only 1/ε² rows", 2),
        hard.against("On the hard function too, guess-and-check takes only 1/ε² rows", 2),
        Finding(
            "On the hard function none of these oracles does better than Corollary 4.3's 1/ε^2.5",
            f"The least exponent is {least}.",
            least.within(least=2.5),
        ),
    ]
    curves = [
        measured(f"{name} (games)", rows, "inverse_accuracy", "rows", np.median)
        if name.startswith(CONDITIONAL)
        else Curve(f"{name} (computed)", *rows.summary("inverse_accuracy", "rows"), "computed")
        for name, rows in cases.items()
    ]
    lowest = min(curve.y[0] for curve in curves)
    curves += [guide(curves[0].x, lowest / 40, power) for power in (2, 2.5, 3, 4)]
    title = "Rows that certify 1/ε² gradients to within ε"
    return Outcome(findings, [Panel(title, "1/ε", "rows", curves)])


EXPERIMENT = Experiment(
    title="The open question: rows for 1/ε² gradients of accuracy ε",
    method=(
        "Gradient descent takes 1/ε² steps of size ε in the unit ball, on logistic regression over "
        "the flights table and on the GD simulation of the majority attack. The chart shows the "
        "fewest rows from which an oracle certifies every step to within ε. The radii of split and "
        "gaussian do not depend on the data, so those rows are computed; for guess-and-check they "
        "are the median of searches over real games. Three oracles and two problems cannot answer "
        "a question about all of them, and ε here is far above the range of the paper's proofs. "
        "An oracle may be accurate on fewer rows than it can certify. Corollary 4.3 is only a "
        "landmark here, since it also asks for post-hoc generalisation."
    ),
    jobs=_jobs,
    run=_run,
    read=_read,
)
