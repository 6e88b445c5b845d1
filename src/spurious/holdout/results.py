"""What a holdout says. Only verdicts and the final look depend on sealed rows."""

from dataclasses import dataclass, field

from spurious.checks.final_look import Interval


@dataclass(frozen=True)
class Verdict:
    """Whether a claim about the population is certified. If not, that means "cannot tell".

    It is true in an `if` exactly when it is certified.
    """

    claim: str
    certified: bool
    reason: str
    source: str
    """"sealed" for a new check, "record" for a repeat, "screen" if the open rows ruled it out."""
    rows_needed: int | None
    """If undecided, about how many rows (or groups) in all would tell, going by the open ones."""
    clipped: dict[str, float | None] = field(hash=False)
    """For each model, the share of the open rows that the floor or the bounds clipped.

    None if the file does not record it. Empty if the metric clips nothing.
    """

    def __bool__(self) -> bool:
        return self.certified


class Comparison(Verdict):
    """The answer to `Holdout.compare`."""

    @property
    def better(self) -> bool:
        return self.certified

    @property
    def verdict(self) -> str:
        return "better" if self.certified else "cannot tell"


class Check(Verdict):
    """The answer to `Holdout.check`."""

    @property
    def passed(self) -> bool:
        return self.certified

    @property
    def verdict(self) -> str:
        return "passed" if self.certified else "cannot tell"


@dataclass(frozen=True, eq=False)
class FinalLook(Interval):
    """The answer to `Holdout.close`. Like any interval, it is compared by its numbers."""

    subject: str
    """What the interval is about, with any floor or range."""
    clipped: dict[str, float | None]
    """As in a `Verdict`."""


@dataclass(frozen=True)
class PastCheck:
    """One reading of the sealed rows, and its price."""

    claim: str
    certified: bool
    model: str
    models_before: int
    """How many models had been scored by then."""
    time: str
    widening: float
    """About how many times wider the final interval had become, after this check."""


@dataclass(frozen=True)
class Status:
    """A holdout's ledger."""

    metric: str
    lower_is_better: bool
    bounds: tuple[float, float] | None
    """The declared range. Every statement is about values clipped to it."""
    floor: float | None
    classes: tuple[str, ...]
    positive: str | None
    """The class that a single column of probabilities is about."""
    confidence: float
    id_column: str
    rows: int
    grouped: bool
    open: int
    """How many rows are open or, if rows are grouped, how many groups."""
    sealed: int
    models: dict[str, float]
    """Steering scores by name, oldest first. They are not certified."""
    history: tuple[PastCheck, ...]
    final_subject: str | None
    final: FinalLook | None

    @property
    def checks(self) -> int:
        return len(self.history)

    @property
    def undecided(self) -> int:
        return sum(not check.certified for check in self.history)

    @property
    def closed(self) -> bool:
        return self.final is not None

    @property
    def widening(self) -> float:
        """About how many times wider the undecided checks have made the final interval."""
        return self.history[-1].widening if self.history else 1.0
