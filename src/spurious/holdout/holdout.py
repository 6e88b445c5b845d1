"""The sealed holdout, as its users hold it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from spurious.core.arrays import Indices
from spurious.holdout import advice, claims, closing, generations, scoring
from spurious.holdout.claims import Guard
from spurious.holdout.ledger import store
from spurious.holdout.ledger.ledger import open_ledger
from spurious.holdout.results import Check, Comparison, FinalLook, Outlook, Status
from spurious.holdout.sides import Sides
from spurious.holdout.spending import schedule_now, widening
from spurious.holdout.status import describe, read_status
from spurious.holdout.verdicts import Hearing


@dataclass(frozen=True)
class Holdout:
    """A validation set, part open to steer by and part sealed to certify.

    All certified verdicts and the final interval hold together at the holdout's confidence,
    however the models were chosen, if the rows (or groups) are independent draws and nobody
    learns about the sealed ones by another way (docs/guide/holdout.md). The object holds only a
    path, so its copies, in any thread or process, all use the one ledger.
    """

    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path).absolute())

    @classmethod
    def create(
        cls,
        path: str | PathLike[str],
        labels: object = None,
        *,
        metric: str = "accuracy",
        classes: Sequence[object] | None = None,
        positive: object = None,
        bounds: tuple[float, float] | None = None,
        floor: float | None = None,
        ids: object = None,
        groups: object = None,
        seed: int = 0,
        confidence: float = 0.95,
        slices: object = None,
        open_share: float = 0.5,
    ) -> "Holdout":
        """Split the rows at random and write a new file. An existing one is never replaced.

        `bounds` declares the labels' range for "mae", "mse" and "rmse", or that of your own
        scores for "score" and "loss", which take no labels. `floor` is the least probability that
        "log-loss" counts. Rows with the same value in `groups` count as one.
        `slices` maps names to columns, by whose values claims may later be restricted.
        """
        path = Path(path).absolute()
        generations.create(
            path,
            labels,
            metric=metric,
            classes=classes,
            positive=positive,
            bounds=bounds,
            floor=floor,
            ids=ids,
            groups=groups,
            slices=slices,
            open_share=open_share,
            seed=seed,
            confidence=confidence,
        )
        return cls(path.resolve())

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Holdout":
        """Use an existing holdout. A foreign file, or one from a newer release, is refused."""
        store.recognise(Path(path).resolve())
        return cls(Path(path).resolve())

    def score(
        self,
        predictions: object,
        *,
        name: str,
        ids: object = None,
        threshold: float | None = None,
        column: str | None = None,
        metric: str | None = None,
    ) -> float:
        """Record a model, and return its metric on the open rows: free, and not certified.

        `predictions` covers every row, in the labels' order unless ids are given: classes,
        amounts, your own scores, or probabilities (the positive class's, or a column for each
        class). In a table, `column` names the one to score. With `threshold`, the positive class
        is predicted from that value up. `metric` names another to return than the holdout's own.
        A metric that is undefined on the open rows is NaN, with a warning.

        The name is bound to these predictions for good. Your own scores can be compared on the
        open rows only, so under a used name they give a warning that they were not stored.
        """
        scored = scoring.score_model(
            self.path,
            predictions,
            name=name,
            ids=ids,
            threshold=threshold,
            column=column,
            metric=metric,
        )
        for note in scored.notes:
            warnings.warn(note, stacklevel=2)
        return scored.steering

    def by_slice(self, name: str, *, metric: str | None = None) -> dict[str, dict[str, float]]:
        """Return a model's steering score for each value of each slice: free, and not certified."""
        with open_ledger(self.path) as ledger:
            return scoring.by_slice(ledger, name, metric)

    def compare(
        self,
        new: str,
        old: str,
        *,
        margin: float = 0.0,
        force: bool = False,
        metric: str | None = None,
        where: Mapping[str, object] | None = None,
        guards: Sequence[Guard] = (),
    ) -> Comparison:
        """Try to certify that `new` beats `old` in the population, by more than `margin`.

        `where` restricts that to a slice. Any `guards` must hold too, over all rows, and the whole
        is one check. A claim that fails on the open rows is answered "cannot tell" for free,
        unless `force`. Each check of the sealed rows makes later verdicts harder and the final
        interval wider: a certified one a little, an undecided one more.
        """
        with open_ledger(self.path, write=True) as ledger:
            sides = Sides(ledger)
            claim = claims.comparison(
                ledger.settings, sides, new, old, margin, metric, where, guards
            )
            return Hearing(ledger, sides, claim).decide(Comparison, force=force)

    def check(
        self,
        name: str,
        at_least: float | None = None,
        *,
        at_most: float | None = None,
        force: bool = False,
        metric: str | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Check:
        """Try to certify that a model is at least as good as a bar, at the cost of `compare`.

        Where lower is better, that means at most the bar, which `at_most` says more plainly.
        """
        with open_ledger(self.path, write=True) as ledger:
            sides = Sides(ledger)
            claim = claims.bar_claim(ledger.settings, sides, name, at_least, at_most, metric, where)
            return Hearing(ledger, sides, claim).decide(Check, force=force)

    def plan(
        self,
        new: str,
        old: str,
        *,
        margin: float = 0.0,
        metric: str | None = None,
        where: Mapping[str, object] | None = None,
    ) -> Outlook:
        """Estimate what comparing these models could resolve, from the open rows and for free."""
        with open_ledger(self.path) as ledger:
            sides = Sides(ledger)
            claim = claims.comparison(ledger.settings, sides, new, old, margin, metric, where)
            return advice.outlook(ledger, sides, claim)

    def close(
        self, name: str, *, against: str | None = None, metric: str | Sequence[str] | None = None
    ) -> FinalLook:
        """Take the one final look: a model's metric or, with `against`, its gain over another.

        If `metric` names one or several, `intervals` holds the gain and the score on each, and
        each is wider for sharing the confidence. A positive gain means better, whichever way the
        metric runs. Nothing is certified afterwards until a renewal, but the same question may be
        put again for the same answer.
        """
        with open_ledger(self.path, write=True) as ledger:
            final = closing.close(ledger, name, against, metric)
            return describe(ledger, final, widening(schedule_now(ledger)))

    def renew(
        self,
        labels: object = None,
        *,
        ids: object = None,
        groups: object = None,
        slices: object = None,
    ) -> None:
        """Open all the rows so far, and seal these new ones, with the confidence whole again.

        The new rows must not have been looked at or used. Whoever wants the final look at the old
        ones closes first. Later predictions cover the old rows and then the new.
        """
        with open_ledger(self.path, write=True) as ledger:
            generations.renew(ledger, labels, ids, groups, slices)

    def status(self) -> Status:
        """Read the ledger, changing nothing."""
        with open_ledger(self.path) as ledger:
            return read_status(ledger)

    def open_rows(self) -> Indices:
        """Return the positions of the open rows, whose labels and errors you may study freely."""
        with open_ledger(self.path) as ledger:
            return Sides(ledger).rows("open")
