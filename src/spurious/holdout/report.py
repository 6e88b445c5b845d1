"""A holdout's ledger in plain words, as a figure and as a page."""

from typing import TYPE_CHECKING

from spurious.holdout.results import Status
from spurious.reports.numbers import percent, span
from spurious.reports.pages import GREEN, GREY, ORANGE, new_figure, render
from spurious.tables.text import list_few

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CHECKS_HEADER = ["check", "claim", "verdict", "price"]
_MODELS_SHOWN = 10


def overview(status: Status) -> str:
    units = f"{status.open + status.sealed:,} groups: " if status.grouped else ""
    direction = "lower" if status.lower_is_better else "higher"
    terms = f" Classes: {list_few(status.classes)}." if status.classes else ""
    if status.bounds:
        terms += " Values count as clipped to [{:g}, {:g}].".format(*status.bounds)
    if status.floor:
        terms += f" Probabilities count as at least {status.floor:g}."
    return (
        f"{status.rows:,} rows{' in ' if units else ': '}{units}{status.open:,} open and "
        f"{status.sealed:,} sealed. Metric: {status.metric}, {direction} is better.{terms} "
        f"All certified statements hold together with {percent(status.confidence)} confidence."
    )


def spending(status: Status) -> str:
    sentence = f"{status.checks:,} check(s) of the sealed rows, {status.undecided:,} undecided."
    if status.undecided:
        sentence += f" They made the final interval about {status.widening:.2f} times as wide."
    return sentence


def final(status: Status) -> str | None:
    if status.final is None:
        return None
    look = status.final
    return (
        f"Certified final look: the {status.final_subject} is {look.value:.4g} on the sealed rows, "
        f"and {span(look.low, look.high)} in the population. The holdout is closed."
    )


def check_rows(status: Status) -> list[list[str]]:
    rows, before = [], 1.0
    for number, check in enumerate(status.history, 1):
        price = f"final interval {before:.2f}x to {check.widening:.2f}x"
        outcome = ["certified", "free"] if check.certified else ["cannot tell", price]
        rows.append([str(number), check.claim, *outcome])
        before = check.widening
    return rows


def leaders(status: Status) -> tuple[list[str], list[list[str]]]:
    """Return a header and the models with the best steering scores."""
    ranked = sorted(status.models.items(), key=lambda m: m[1], reverse=not status.lower_is_better)
    header = [f"model (best of {len(ranked):,})", "steering score, not certified"]
    return header, [[name, f"{score:.6g}"] for name, score in ranked[:_MODELS_SHOWN]]


def figure(status: Status) -> "Figure":
    places = {name: place for place, name in enumerate(status.models, 1)}
    drawing = new_figure()
    axes = drawing.subplots()
    axes.plot(
        list(places.values()),
        list(status.models.values()),
        ".",
        color=GREY,
        label="steering score (not certified)",
        rasterized=len(places) > 2000,
    )
    for certified, marker, colour, label in [
        (True, "^", GREEN, "claim certified"),
        (False, "x", ORANGE, "cannot tell"),
    ]:
        if names := [check.model for check in status.history if check.certified == certified]:
            points = [places[name] for name in names], [status.models[name] for name in names]
            axes.plot(*points, marker, color=colour, markersize=9, label=label)
    axes.set(xlabel="models, in the order scored", ylabel=f"{status.metric} on the open rows")
    axes.locator_params(axis="x", integer=True)
    drawing.legend(loc="outside upper center", ncols=3, frameon=False)
    return drawing


def page(status: Status, name: str) -> str:
    return render(
        "spurious.holdout",
        title=f"Holdout {name}",
        overview=overview(status),
        final=final(status),
        certified=[check.claim for check in status.history if check.certified],
        spending=spending(status),
        checks=(CHECKS_HEADER, check_rows(status)),
        leaders=leaders(status),
        figure=figure(status) if status.models else None,
    )
