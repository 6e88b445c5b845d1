"""What the holdout's commands share."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spurious.core.errors import InputError

if TYPE_CHECKING:
    from spurious.holdout.holdout import Holdout
    from spurious.holdout.results import Status

File = Annotated[Path, Argument(help="The holdout.")]
Name = Annotated[str, Argument(help="A model that has been scored.")]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="Another metric than the holdout's own.")
]
Where = Annotated[
    list[str] | None, Option(metavar="COL=VALUE", help="Only the rows of this slice. Repeatable.")
]


def open_holdout(file: Path) -> "Holdout":
    from spurious.holdout.holdout import Holdout

    return Holdout.open(file)


def status_record(status: "Status") -> dict[str, object]:
    counts = {key: getattr(status, key) for key in ("checks", "undecided", "closed", "widening")}
    return counts | asdict(status)


def pairs(flag: str, texts: list[str] | None) -> dict[str, str]:
    """Read a repeated KEY=VALUE option."""
    found = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or key in found:
            raise InputError(f"{flag} takes COL=VALUE, once for each column, not {text!r}")
        found[key] = value
    return found
