"""`spurious holdout score`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spurious.cli import options
from spurious.cli.holdout.shared import (
    File,
    Metric,
    open_holdout,
)
from spurious.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    pass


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
        float | None, Option(help="Predict the positive class from this value up.")
    ] = None,
    metric: Metric = None,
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
        numbers=threshold is not None or settings.metric.reads not in ("classes", "scores"),
        text=[settings.id_column],
    )
    scored = score_model(
        file.resolve(), table, name=name, threshold=threshold, column=column, metric=metric
    )
    measure, slices = settings.measure(metric), open_holdout(file).by_slice(name, metric=metric)
    if as_json:
        record = {"name": name, "metric": measure.name, "certified": False, "slices": slices}
        say_json(record | scored._asdict())
        return
    words = metric_in_words(measure, scored.clipped)
    say(
        f"Steering {words} of {name!r}: {_figure(scored.steering)} (open rows only; not certified)",
        *(f"Note: {note}." for note in scored.notes),
    )
    for column, figures in slices.items():
        say_table([column, measure.name], ([v, _figure(x)] for v, x in figures.items()))


def _figure(score: float) -> str:
    return "undefined" if math.isnan(score) else f"{score:.6g}"
