"""A ranking as a table, as tidy files and as a figure."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spurious.lab.rank.standing import Standing
from spurious.lab.sweep.results import Results
from spurious.reports.pages import as_svg, new_figure
from spurious.tables.delimited import write_csv
from spurious.tables.output import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEGEND = (
    "The score is the largest attacked or routine error, give or take its standard error; lower is "
    "better. Under each attack are root-mean-square errors: on the last, adaptive query / on the "
    "same query for a copy that the analyst never heard / on the earlier queries. The score is a "
    "lower bound on the worst error: other analysts may do more harm."
)
_GAME_COLUMNS = "oracle rows attack trial attacked bystander routine radius violated refused"


def table(standings: Sequence[Standing]) -> tuple[list[str], list[list[str]]]:
    attacks = list(dict.fromkeys(name for one in standings for name in one.attacks))

    def row(one: Standing) -> list[str]:
        found = [one.attacks.get(name) for name in attacks]
        radius = max((errors.radius for errors in one.attacks.values()), default=math.inf)
        spread = "" if math.isnan(one.standard_error) else f" +/- {one.standard_error:.3f}"
        return [
            one.oracle,
            f"{one.rows:,}",
            "none" if one.refusals else f"{one.score:.3f}{spread}",
            *(
                f"{e.attacked:.3f} / {e.bystander:.3f} / {e.routine:.3f}" if e else "-"
                for e in found
            ),
            "none" if math.isinf(radius) else f"{radius:.3g}",
            f"{one.violations}/{one.games}",
            f"{one.refusals}/{one.games}",
        ]

    header = ["oracle", "rows", "score", *attacks, "last radius", "violated", "refused"]
    return header, list(map(row, standings))


def figure(standings: Sequence[Standing]) -> "Figure":
    """An oracle that refused has a NaN score there, so it keeps its name and gets no point."""
    drawing = new_figure()
    axes, sizes = drawing.subplots(), sorted({one.rows for one in standings})
    names = {one.oracle: one.oracle.replace("$", r"\$") for one in standings}
    if len(sizes) == 1:
        scores, errors = np.array([(one.score, one.standard_error) for one in standings]).T
        axes.errorbar(scores, range(len(scores)), xerr=2 * errors, fmt="o", capsize=4)
        labels = [names[one.oracle] + " (refused)" * bool(one.refusals) for one in standings]
        axes.set_yticks(range(len(scores)), labels)
        label = f"score at {sizes[0]:,} rows, with two standard errors; lower is better"
        axes.set(xlabel=label, xlim=(0, None), ylim=(len(scores) - 0.5, -0.6))
        return drawing
    lines, labels = [], []
    for name, shown in names.items():
        own = [one for one in standings if one.oracle == name]
        rows, scores, errors = np.array([(s.rows, s.score, s.standard_error) for s in own]).T
        lines += axes.plot(rows, scores, "o-")
        band = scores - 2 * errors, scores + 2 * errors
        axes.fill_between(rows, *band, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
        refused = [f"{one.rows:,}" for one in own if one.refusals]
        where = "" if len(refused) == len(own) else f" at {' and '.join(refused)} rows"
        labels.append(f"{shown} (refused{where})" if refused else shown)
    axes.set(xlabel="rows", ylabel="score, with two standard errors")
    if any(one.score > 0 for one in standings):
        axes.set(xscale="log", yscale="log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_xticks([], minor=True)
    drawing.legend(lines, labels, loc="outside upper center", ncols=2, frameon=False)
    return drawing


def write(folder: Path, games: Results, standings: Sequence[Standing]) -> None:
    columns = games.columns()
    write_csv(folder / "games.csv", {name: columns[name] for name in _GAME_COLUMNS.split()})
    keys = ("oracle", "rows", "score", "standard_error", "games", "violations", "refusals")
    write_csv(folder / "rank.csv", {key: [getattr(one, key) for one in standings] for key in keys})
    write_atomically(folder / "rank.svg", as_svg(figure(standings)))
