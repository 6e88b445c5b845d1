"""`spurious holdout ...`."""

import typer

from spurious.cli.holdout import questions, rows, scores, show

app = typer.Typer(rich_markup_mode=None, help="Reuse a validation set, and still trust it.")
for command in (
    rows.init,
    scores.score,
    questions.compare,
    questions.check,
    questions.close,
    rows.renew,
    show.status,
    show.report,
):
    app.command()(command)
