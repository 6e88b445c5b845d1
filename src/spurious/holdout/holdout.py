"""The sealed holdout, as its users hold it."""

import warnings
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from operator import length_hint
from os import PathLike
from pathlib import Path

import numpy as np

from spurious.checks.claims import final_gain
from spurious.checks.final_look import final_look
from spurious.core.arrays import Indices
from spurious.core.errors import InputError, option
from spurious.core.validation import failure_prob_at, require_count
from spurious.holdout.arguments import number, require_name, require_pair
from spurious.holdout.inputs.ids import to_json
from spurious.holdout.inputs.submission import index_of
from spurious.holdout.ledger import records, store
from spurious.holdout.ledger.records import Final, Question, open_ledger
from spurious.holdout.metrics.metric import Metric
from spurious.holdout.results import Check, Comparison, FinalLook, Status
from spurious.holdout.scoring import score_model
from spurious.holdout.settings import (
    MOST_ROWS,
    Hints,
    Settings,
    count_rows,
    encode_labels,
    require_size,
    shuffled_units,
)
from spurious.holdout.status import describe, read_status
from spurious.holdout.verdicts import decide
from spurious.tables.frames import as_column


@dataclass(frozen=True)
class Holdout:
    """A validation set, half open to steer by and half sealed to certify.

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
    ) -> "Holdout":
        """Split the rows at random and write a new file. An existing one is never replaced.

        `bounds` declares the labels' range for "mae" and "mse", or the range of your own scores
        for "score" and "loss", which take no labels. `floor` is the least probability that
        "log-loss" counts. Rows with the same value in `groups` count as one.
        """
        path = Path(path).absolute()
        store.refuse_existing(path)
        require_count("seed", seed, least=0)
        failure_prob = failure_prob_at(number("confidence", confidence))
        declared = Metric.declare(metric, bounds, floor)
        given = [("labels", labels), ("ids", ids), ("groups", groups)]
        for _, cells in given:
            if length_hint(cells) > MOST_ROWS:
                require_size(length_hint(cells))  # Before any is converted.
        label_column, id_column, group_column = (
            None if cells is None else as_column(cells, name) for name, cells in given
        )
        id_name = getattr(ids, "name", None) or "id"
        id_column = index_of(labels) if id_column is None else id_column
        stored_ids = b"null" if id_column is None else to_json(id_column.strings())
        rows = count_rows(label_column, id_column, group_column)
        units = shuffled_units(rows, group_column, seed)
        count = int(units.max()) + 1
        open_units = count - count // 2
        read = encode_labels(
            declared, label_column, np.flatnonzero(units < open_units), classes, positive
        )
        settings = Settings(
            read.metric,
            read.classes,
            failure_prob,
            rows,
            open_units,
            count // 2,
            groups is not None,
            str(id_name),
        )
        target = getattr(labels, "name", None)
        hints = Hints(target if isinstance(target, str) else None, read.ordered)
        records.create(path, settings, hints, units, read, stored_ids)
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
    ) -> float:
        """Record a model, and return its metric on the open rows: free, and not certified.

        `predictions` covers every row, in the labels' order unless ids are given: classes,
        amounts, your own scores, or probabilities (the positive class's, or a column for each
        class). In a table, `column` names the one to score. With `threshold`, accuracy predicts
        the positive class from that value up.

        The name is bound to these predictions for good. Your own scores can be compared on the
        open rows only, so under a used name they give a warning that they were not stored.
        """
        scored = score_model(
            self.path, predictions, name=name, ids=ids, threshold=threshold, column=column
        )
        for note in scored.notes:
            warnings.warn(note, stacklevel=2)
        return scored.steering

    def compare(
        self, new: str, old: str, *, margin: float = 0.0, force: bool = False
    ) -> Comparison:
        """Try to certify that `new` beats `old` in the population, by more than `margin`.

        A claim that fails on the open rows is answered "cannot tell" for free, unless `force`.
        Each "cannot tell" from the sealed rows makes later verdicts harder, and the final
        interval wider.
        """
        require_pair(new, old)
        question = Question(new, old, number("margin", margin))
        with open_ledger(self.path, write=True) as ledger:
            metric = ledger.settings.metric
            if abs(question.bar) >= metric.width:
                raise InputError(f"no two {metric.name} scores differ by {abs(question.bar):g}")
            return decide(ledger, question, Comparison, force=force)

    def check(
        self,
        name: str,
        at_least: float | None = None,
        *,
        at_most: float | None = None,
        force: bool = False,
    ) -> Check:
        """Try to certify that a model is at least as good as a bar, at the cost of `compare`.

        Where lower is better, that means at most the bar, which `at_most` says more plainly.
        """
        require_name(name)
        if (at_least is None) == (at_most is None):
            raise InputError(f"give either {option('at_least')} or {option('at_most')}")
        bar = number("at_most", at_most) if at_least is None else number("at_least", at_least)
        question = Question(name, "", bar)
        with open_ledger(self.path, write=True) as ledger:
            metric = ledger.settings.metric
            if at_most is not None and not metric.lower_is_better:
                raise InputError(f"higher is better for {metric.name}; use {option('at_least')}")
            low, high = metric.range
            if not low <= question.bar <= high:
                raise InputError(
                    f"{metric.name} lies between {low:g} and {high:g}, not at {question.bar:g}"
                )
            return decide(ledger, question, Check, force=force)

    def close(self, name: str, *, against: str | None = None) -> FinalLook:
        """Take the one final look: a model's metric or, with `against`, its gain over another.

        A positive gain means better, whichever way the metric runs. Nothing is certified
        afterwards, but the same question may be put again for the same answer.
        """
        if against is None:
            require_name(name)
        else:
            require_pair(name, against)
        other = against or ""
        with open_ledger(self.path, write=True) as ledger:
            if (final := ledger.final()) and final[:2] == (name, other):
                return describe(ledger, final)
            ledger.refuse_if_closed()
            settings, log_level = ledger.settings, ledger.schedule().log_level
            metric, sealed = settings.metric, ledger.values(name, other, "sealed")
            if other:
                gain = final_gain(ledger.values(name, other, "open"), sealed, log_level)
                value, low, high = (metric.width * x for x in astuple(gain))
            else:
                scaled_scores = final_look(sealed, log_level, binary=settings.binary)
                value, *ends = map(metric.unscaled, astuple(scaled_scores))
                low, high = sorted(ends)
            ledger.add_final(final := Final(name, other, value, low, high))
            return describe(ledger, final)

    def status(self) -> Status:
        """Read the ledger, changing nothing."""
        with open_ledger(self.path) as ledger:
            return read_status(ledger)

    def open_rows(self) -> Indices:
        """Return the positions of the open rows, whose labels and errors you may study freely."""
        with open_ledger(self.path) as ledger:
            return np.flatnonzero(ledger.units() < ledger.settings.open_units)
