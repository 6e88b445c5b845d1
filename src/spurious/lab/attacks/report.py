"""Attacks in plain words, as a table, as figures and as a page."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from spurious.lab.attacks.result import AttackResult
from spurious.lab.contract import too_many_failures
from spurious.lab.referee.transcript import Transcript
from spurious.reports.numbers import percent
from spurious.reports.pages import BLUE, GREEN, GREY, ORANGE, new_figure, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADER = [
    "attack",
    "rows",
    "rounds",
    "worst error",
    "post-hoc gap",
    "broke at",
    "radius",
    "violated",
    "refused",
]
LEGEND = (
    "Violated and refused count trials; the other figures are medians over trials. "
    "Surviving an attack proves nothing about other analysts."
)
TABLE_WIDTH = 110
"""The columns that the full table of all attacks may take."""
_POINTS = 600


def headline(result: AttackResult) -> str:
    return (
        f"Attacks on {result.oracle}: {result.trials:,} trial(s) each, radii at "
        f"{percent(result.confidence)} confidence"
    )


def row(result: AttackResult) -> list[str]:
    def figure(value: float, if_infinite: str = "", digits: str = ".3g") -> str:
        return (
            "-" if math.isnan(value) else if_infinite if math.isinf(value) else f"{value:{digits}}"
        )

    answered = not math.isnan(result.worst_error)
    return [
        result.attack,
        f"{result.rows:,}",
        f"{result.rounds:,}",
        figure(result.worst_error),
        figure(result.post_hoc_gap),
        figure(result.break_round, "never", ",.0f") if answered else "-",
        figure(result.radius, "none") + (" (vacuous)" if result.vacuous else ""),
        f"{result.violations}/{result.trials}",
        f"{result.refusals}/{result.trials}",
    ]


def table(results: Sequence[AttackResult], *, narrow: bool) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows. A narrow table fits 80 columns by leaving out the sizes."""
    rows = [row(result) for result in results]
    if not narrow:
        return HEADER, rows
    return ["attack", "error", "gap", *HEADER[5:]], [[cells[0], *cells[3:]] for cells in rows]


def findings(result: AttackResult) -> list[str]:
    """What the row's figures mean, and what they leave out."""
    sentences = [f"A game has {result.queries:,} queries, and breaks at {result.break_rule}."]
    if result.vacuous:
        sentences.append("The certificate was vacuous: no radius was below the queries' own bound.")
    game = _typical(result)
    if len(game) and math.isfinite(game.radii[worst := int(game.errors.argmax())]):
        sentences.append(
            f"In one trial the worst error, {game.errors[worst]:.3g} at query {worst + 1:,}, "
            f"came with radius {game.radii[worst]:.3g}; the first radius was {game.radii[0]:.3g}."
        )
    if too_many_failures(result.violations, result.trials, 1 - result.confidence):
        sentences.append("The certificate is wrong: chance cannot explain so many violations.")
    if refused := [game for game in result.games if game.refusal is not None]:
        sentences.append(
            f"The oracle refused in {len(refused)} of {result.trials} trials, in the first after "
            f"{len(refused[0]):,} answers: {str(refused[0].refusal).rstrip('.')}. "
            "Only answers are scored."
        )
    return [*sentences, *result.notes]


def figure(result: AttackResult) -> "Figure | None":
    game = _typical(result)
    if not len(game):
        return None
    # Stretches of even length, as the simulation's steps come in pairs of which one is exact.
    stretch = 1 if len(game) <= 40 else 2 * math.ceil(len(game) / _POINTS)
    starts = np.arange(0, len(game), stretch)
    rounds = np.append(starts[1:], len(game))[: len(starts)]
    drawing = new_figure()
    axes = drawing.subplots()
    for values, colour, label, width in [
        (game.gaps, GREEN, "post-hoc gap", 2.5),
        (game.errors, BLUE, "error", 1.0),
        (game.radii, ORANGE, "claimed radius", 1.5),
    ]:
        if np.isfinite(values).any():
            largest = np.maximum.reduceat(values, starts)
            axes.plot(
                rounds, largest, "-o", color=colour, label=label, linewidth=width, markevery=[-1]
            )
    axes.axhline(result.tolerance, color=GREY, linestyle=":", label="tolerance")
    axes.set(xlabel="query", ylabel="distance from the truth", ylim=(0, None))
    drawing.legend(loc="outside upper center", ncols=4, frameon=False)
    return drawing


def page(results: Sequence[AttackResult]) -> str:
    return render(
        "spurious.lab.attacks",
        title=headline(results[0]),
        header=HEADER,
        rows=[row(result) for result in results],
        legend=LEGEND,
        sections=[(r.attack, findings(r), figure(r)) for r in results],
    )


def _typical(result: AttackResult) -> Transcript:
    """Return the trial whose worst error is the median one."""
    games = sorted(result.games, key=lambda game: game.errors.max(initial=0.0))
    return games[len(games) // 2]
