"""`spurious predict`."""

import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spurious.cli import options
from spurious.cli.output import say, say_json
from spurious.core.errors import InputError


def command(
    model: Annotated[Path, Argument(help="A file saved by `spurious fit --model`.")],
    table: Annotated[Path, Argument(help="Rows with the columns that the model was fitted on.")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    id_column: Annotated[
        str | None, Option("--id", metavar="COL", help="A column to copy beside each prediction.")
    ] = None,
    probability: Annotated[
        bool,
        Option(
            "--probability", help="Add the positive class's chance, or of many classes each one's."
        ),
    ] = False,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
    as_json: options.Json = False,
) -> None:
    """Apply a saved model to a table."""
    from spurious.tables.delimited import write_csv
    from spurious.tables.files import NOT_CSV, read_table
    from spurious.tables.text import as_text, fold
    from spurious.training.model import Model

    if out.suffix.lower() in NOT_CSV:
        raise InputError(f"predictions are written as CSV; use --out {out.with_suffix('.csv')}")
    options.check_outputs(out, inputs=(model, table))
    fitted = Model.load(model)
    id_names = [id_column] if id_column else []
    data = read_table(
        table,
        required=[*fitted.columns, *id_names],
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        quotes=quotes,
        numbers=True,
        text=[*fitted.category_columns, *id_names],
        keep_blank=not id_column,  # Without ids, only its place ties a prediction to its row.
    )
    with warnings.catch_warnings(record=True, action="always") as caught:
        columns: dict[str, object] = {"prediction": fitted.predict(data)}
        if probability and len(fitted.classes) > 2:
            names = [as_text(label) for label in fitted.classes]
            if "prediction" in map(fold, names):
                raise InputError("a class is called 'prediction', like the output's own column")
            columns.update(zip(names, fitted.probability(data).T, strict=True))
        elif probability:
            columns["probability"] = fitted.probability(data)
    notes = list(dict.fromkeys(str(warning.message) for warning in caught))
    if id_column:
        ids = data.column(id_column)
        if ids.name in columns:
            raise InputError(f"the output has its own column {ids.name!r}; choose another --id")
        columns = {ids.name: ids, **columns}
    write_csv(out, columns)
    if as_json:
        say_json({"rows": len(data), "out": str(out), "notes": notes})
    else:
        say(f"Wrote {len(data):,} predictions to {out}", *(f"Note: {note}." for note in notes))
