"""The `spurious` program: its commands, and how errors become exit codes."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from spurious.cli import attack, fit, holdout, plan, predict, reproduce
from spurious.cli.output import Exit, complain, guard_streams, say
from spurious.core.errors import BudgetExhausted, SpuriousError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("fit")(fit.command)
app.command("predict")(predict.command)
app.command("plan")(plan.command)
app.command("attack")(attack.command)
app.command("reproduce")(reproduce.command)
app.add_typer(holdout.app, name="holdout")


@app.callback(invoke_without_command=True)
def _program(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Error bars that stay valid when one sample answers a chain of adaptive questions.

    Exit codes: 0 done, 2 bad input or usage, 3 cannot tell, 4 closed or budget spent.
    """
    if version:
        from importlib import metadata

        say(f"spurious {metadata.version('spurious')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help(), err=True)
        raise typer.Exit(Exit.BAD_INPUT)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    try:
        return int(app(arguments, prog_name="spurious", standalone_mode=False) or Exit.DONE)
    except typer.TyperException as error:
        complain(f"{error.format_message()} (see --help)")
    except BudgetExhausted as error:
        complain(str(error))
        return Exit.SPENT
    except SpuriousError as error:
        complain(str(error))
    return Exit.BAD_INPUT


def main() -> None:
    guard_streams()
    sys.exit(run())
