"""Attacks in plain words, as a table, as figures and as a page."""

import math
from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from spurious.lab.attacks.result import AttackResult
from spurious.lab.contract import too_many_failures
from spurious.lab.referee.transcript import Transcript
from spurious.lab.simulation.attacks import departures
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
TABLE_WIDTH = 113
"""The columns that the full table of all attacks may take."""
_WIDTHS = (17, 7, 7, 11, 12, 14, 14, 8, 7)
_SHORT = {"worst error": "error", "post-hoc gap": "gap"}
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

    broke = figure(result.break_round, "never", ",.0f")
    if math.isinf(result.break_round) and math.isfinite(result.refused_at):
        broke = f"refused at {result.refused_at:,.0f}"
    elif math.isinf(result.break_round) and (step := _left_path_at(result)):
        broke = f"off path at {step:,.0f}"
    return [
        result.attack,
        f"{result.rows:,}",
        f"{result.rounds:,}",
        figure(result.worst_error),
        figure(result.post_hoc_gap),
        broke,
        figure(result.radius, "none") + (" (vacuous)" if result.vacuous else ""),
        f"{result.violations}/{result.trials}",
        f"{result.refusals}/{result.trials}",
    ]


def line(cells: Sequence[str], *, narrow: bool) -> str:
    """Lay out one row, so that it can be shown before the next is known.

    A narrow one fits 80 columns by leaving out the sizes.
    """
    laid = [
        (_SHORT.get(cell, cell) if narrow else cell, width)
        for cell, width in zip(cells, _WIDTHS, strict=True)
    ]
    if narrow:
        laid = [laid[0], *((cell, 7) for cell, _ in laid[3:5]), *laid[5:]]
    return ("" if narrow else " ").join(f"{cell:<{width}} " for cell, width in laid).rstrip()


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
            marks = "-o" if stretch == 1 else "-"
            axes.plot(rounds, largest, marks, color=colour, label=label, linewidth=width, ms=3)
    axes.axhline(result.tolerance, color=GREY, linestyle=":", label="tolerance")
    axes.set(xlabel="query", ylabel="distance from the truth", ylim=(0, None))
    if np.nan_to_num(game.radii, posinf=0).max() > 5 * max(game.errors.max(), game.gaps.max()) > 0:
        # On a plain scale, such a radius would flatten the errors.
        axes.set(yscale="log", ylim=(game.errors.max() / 100 or None, None))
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


def _left_path_at(result: AttackResult) -> float | None:
    """Return the median step at which a simulation left its path, unless most games ran in full."""
    left, stayed = departures(result.games)
    return median(left) if left and 2 * stayed <= result.trials else None


def _typical(result: AttackResult) -> Transcript:
    """Return the trial whose worst error is the median one."""
    games = sorted(result.games, key=lambda game: game.errors.max(initial=0.0))
    return games[len(games) // 2]
