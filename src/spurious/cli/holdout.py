"""`spurious holdout ...`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from spurious.cli import options
from spurious.cli.output import Exit, say, say_json, say_table
from spurious.core.errors import InputError

if TYPE_CHECKING:
    from spurious.holdout.holdout import Holdout
    from spurious.holdout.results import Check, Comparison, Status

app = typer.Typer(rich_markup_mode=None, help="Reuse a validation set, and still trust it.")

File = Annotated[Path, Argument(help="The holdout.")]
Name = Annotated[str, Argument(help="A model that has been scored.")]
Force = Annotated[bool, Option("--force", help="Read the sealed rows even if the screen fails.")]

_UNREAD = "Your own scores are sealed only if you do not look at them: pass each file on unread."


@app.command()
def init(
    file: Annotated[Path, Argument(help="The holdout to create. It is never overwritten.")],
    labels: Annotated[Path, Argument(help="A table with one row for each validation example.")],
    id_column: Annotated[str, Option("--id", metavar="COL", help="The rows' unique ids.")],
    metric: Annotated[
        str,
        Option(
            metavar="NAME",
            help="accuracy, brier, log-loss, mae or mse; or, for per-row scores of your own, "
            "score, loss or pass-rate.",
        ),
    ],
    target: Annotated[str | None, Option(metavar="COL", help="The labels.")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B", help="All classes. Default: those of the open rows.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="LABEL", help="The class that a lone probability is about.")
    ] = None,
    bounds: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="The range of the labels, or of your scores.")
    ] = None,
    floor: Annotated[
        float | None, Option(help="log-loss: the least probability counted. Default: 0.01.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Rows with the same value here count as one.")
    ] = None,
    seed: Annotated[int, Option(help="Fixes which rows are sealed.")] = 0,
    confidence: options.Confidence = 0.95,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    as_json: options.Json = False,
) -> None:
    """Split a table's rows into an open half and a sealed half."""
    from spurious.holdout.holdout import Holdout
    from spurious.holdout.report import overview
    from spurious.tables.files import read_table

    named = [name for name in (id_column, target, group) if name is not None]
    table = read_table(
        labels, required=named, encoding=encoding, decimal=decimal, sheet=sheet, quotes=quotes
    )
    status = Holdout.create(
        file,
        None if target is None else table.column(target),
        metric=metric,
        classes=None if classes is None else _listed(classes),
        positive=positive,
        bounds=None if bounds is None else _pair(bounds),
        floor=floor,
        ids=table.column(id_column),
        groups=None if group is None else table.column(group),
        seed=seed,
        confidence=confidence,
    ).status()
    if as_json:
        say_json(_record(status))
        return
    say(f"Created {file}. {overview(status)}")
    if status.positive is not None:
        say(f"A single column of probabilities will be read as those of {status.positive!r}.")
    say(_UNREAD if target is None else f"Keep {labels} away from whatever does the tuning.")


@app.command()
def score(
    file: File,
    predictions: Annotated[
        Path, Argument(help="The id column, and `prediction` or a column for each class.")
    ],
    name: Annotated[str, Option(help="Bound to these predictions for good.")],
    column: Annotated[
        str | None, Option(metavar="COL", help="The column to score, if it is not plain which.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="accuracy: predict the positive class from this value up.")
    ] = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    as_json: options.Json = False,
) -> None:
    """Record a model, and give its score on the open rows: free, and not certified."""
    from spurious.holdout.scoring import read_settings, score_model
    from spurious.holdout.wording import metric_in_words
    from spurious.tables.files import read_table

    settings = read_settings(file.resolve())
    table = read_table(
        predictions,
        required=[settings.id_column] + ([] if column is None else [column]),
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        quotes=quotes,
        numbers=threshold is not None or settings.metric.reads in ("probabilities", "amounts"),
        text=[settings.id_column],
    )
    scored = score_model(file.resolve(), table, name=name, threshold=threshold, column=column)
    if as_json:
        say_json(
            {"name": name, "metric": settings.metric.name, "certified": False} | scored._asdict()
        )
        return
    metric = metric_in_words(settings.metric, scored.clipped)
    say(
        f"Steering {metric} of {name!r}: {scored.steering:.6g} (open rows only; not certified)",
        *(f"Note: {note}." for note in scored.notes),
    )


@app.command()
def compare(
    file: File,
    new: Name,
    old: Name,
    margin: Annotated[float, Option(help="The gain to exceed, in the metric's units.")] = 0.0,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Certify that NEW beats OLD (exit 0), or say that it cannot tell (exit 3)."""
    _announce(_open(file).compare(new, old, margin=margin, force=force), as_json=as_json)


@app.command()
def check(
    file: File,
    name: Name,
    at_least: Annotated[float | None, Option(help="The model is at least this good.")] = None,
    at_most: Annotated[float | None, Option(help="The same, where lower is better.")] = None,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Certify that a model reaches a bar (exit 0), or say that it cannot tell (exit 3)."""
    _announce(_open(file).check(name, at_least, at_most=at_most, force=force), as_json=as_json)


@app.command()
def close(
    file: File,
    name: Name,
    against: Annotated[
        str | None, Option(metavar="OLD", help="Give the gain over this model instead.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Take the one final look: a certified interval, after which nothing more is certified."""
    from spurious.holdout.report import final, spending

    holdout = _open(file)
    look, status = holdout.close(name, against=against), holdout.status()
    if as_json:
        say_json({**asdict(look), "widening": status.widening})
    else:
        say(final(status) or "", spending(status))


@app.command()
def status(file: File, as_json: options.Json = False) -> None:
    """Show the ledger. This changes nothing."""
    from spurious.holdout import report as reports

    ledger = _open(file).status()
    if as_json:
        say_json(_record(ledger))
        return
    say(reports.overview(ledger), reports.spending(ledger), reports.final(ledger) or "Not closed.")
    for header, rows in [
        (reports.CHECKS_HEADER, reports.check_rows(ledger)),
        reports.leaders(ledger),
    ]:
        if rows:
            say("")
            say_table(header, rows)


@app.command()
def report(
    file: File,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page. Default: the holdout's name + .html.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write one HTML page: steering over time, what is certified, and each check's price."""
    from spurious.holdout.report import page
    from spurious.tables.output import write_atomically

    ledger, out = _open(file).status(), out or Path(f"{file}.html")
    options.check_outputs(out, inputs=(file,))
    write_atomically(out, page(ledger, file.name))
    if as_json:
        say_json({"out": str(out)})
    else:
        say(f"Wrote {out}")


def _open(file: Path) -> "Holdout":
    from spurious.holdout.holdout import Holdout

    return Holdout.open(file)


def _announce(verdict: "Check | Comparison", *, as_json: bool) -> None:
    if as_json:
        say_json({"verdict": verdict.verdict, **asdict(verdict)})
    elif verdict.certified:
        say(f"{verdict.verdict.capitalize()}, certified: {verdict.claim}. {verdict.reason}")
    else:
        say(f"Cannot tell whether {verdict.claim}. {verdict.reason}")
    raise typer.Exit(Exit.DONE if verdict.certified else Exit.CANNOT_TELL)


def _record(status: "Status") -> dict[str, object]:
    counts = {key: getattr(status, key) for key in ("checks", "undecided", "closed", "widening")}
    return counts | asdict(status)


def _listed(text: str) -> list[str]:
    """Split at commas; a name that holds one goes in double quotes."""
    import csv

    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])


def _pair(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--bounds takes LOW,HIGH with decimal points, not {text!r}") from None
    return low, high
