"""How a fit shares its rows between feature map, oracle and final look."""

from dataclasses import dataclass

from spurious.core.errors import InputError
from spurious.oracles.traits import Traits

FEWEST_ROWS = 4


@dataclass(frozen=True)
class Split:
    """Ranges of the shuffled rows."""

    open: slice
    """Read freely: for the feature map, the step size and any guesses."""
    sample: slice
    """The oracle's protected rows."""
    look: slice
    """Read once, for the final interval."""
    uncertified: slice
    """What training goes on with if the oracle halts. Never the rows of the look."""


def split_rows(rows: int, oracle: Traits) -> Split:
    if rows < FEWEST_ROWS:
        raise InputError(f"a fit needs at least {FEWEST_ROWS} rows, got {rows}")
    if oracle.final_look:
        guess, check = slice(0, rows - rows // 2), slice(rows - rows // 2, rows)
        return Split(open=guess, sample=check, look=check, uncertified=guess)
    # A tenth, but a small table needs a larger share to show its classes and categories.
    aside = max(rows // 10, min(rows // 4, 50))
    first, middle = slice(0, aside), slice(aside, rows - aside)
    last = slice(rows - aside, rows)
    return Split(first, middle, last, uncertified=first if oracle.secret_rows else middle)
