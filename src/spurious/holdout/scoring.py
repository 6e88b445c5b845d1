"""Score a model and bind its name. The write lock is held only while the result is stored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from spurious.core.errors import InputError, option
from spurious.holdout.arguments import number, require_name
from spurious.holdout.inputs.columns import refuse_other_scores
from spurious.holdout.inputs.ids import Ids, from_json
from spurious.holdout.inputs.predictions import Predictions, interpret
from spurious.holdout.inputs.submission import Submission
from spurious.holdout.ledger import store
from spurious.holdout.ledger.records import Ledger, Model, open_file, open_ledger
from spurious.holdout.settings import Settings
from spurious.holdout.wording import Shares, clipped_shares
from spurious.tables.text import quote


class Scored(NamedTuple):
    """All that scoring tells, none of which depends on a sealed row."""

    steering: float
    clipped: Shares
    notes: tuple[str, ...]


def read_settings(path: Path) -> Settings:
    """Read what a caller needs to know to load predictions, and nothing of the history."""
    store.recognise(path)
    with open_ledger(path) as ledger:
        ledger.refuse_if_closed()
        return ledger.settings


def score_model(
    path: Path,
    data: object,
    *,
    name: str,
    ids: object = None,
    threshold: float | None = None,
    column: str | None = None,
) -> Scored:
    """Do the work of `Holdout.score`."""
    require_name(name)
    if threshold is not None:
        number("threshold", threshold)
    with open_file(path) as file:

        def known_ids() -> "Ids | None":
            with file.ledger() as ledger:
                stored = ledger.ids()
            return from_json(stored)

        with file.ledger() as ledger:
            ledger.refuse_if_closed()
            settings, hints, units = ledger.settings, ledger.hints(), ledger.units()
        metric, is_open = settings.metric, units < settings.open_units
        open_rows = np.flatnonzero(is_open)

        given = Submission.of(
            data, settings, hints, ids=ids, column=column, thresholded=threshold is not None
        )
        order = given.order(settings.rows, known_ids)
        if metric.reads == "scores" and column is None:
            refuse_other_scores(given.columns[0], given.spare, metric, order[open_rows])
        predictions = interpret(given.columns, order, settings, threshold, is_open)

        with file.ledger() as ledger:
            labels, clipped = ledger.labels(), ledger.clipped_labels(len(open_rows))
        clipped |= metric.clips(predictions.values, labels, open_rows)
        scaled_scores = np.bincount(
            units, metric.scaled_scores(predictions.values, labels)
        ) / np.bincount(units)
        open_score = float(scaled_scores[: settings.open_units].mean())
        if given.as_target and open_score == 1:
            raise _labels_again(given.columns[0].name)

        with file.ledger(write=True) as ledger:
            ledger.refuse_if_closed()
            if known := ledger.model(name):
                notes = _reuse(ledger, name, known, predictions)
                steering = known.steering
            else:
                notes, steering = (), metric.unscaled(open_score)
                share = np.count_nonzero(clipped) / len(clipped)
                ledger.add_model(name, predictions.digest, steering, scaled_scores, share)
            return Scored(steering, clipped_shares(ledger, name), given.notes + notes)


def _reuse(ledger: Ledger, name: str, known: Model, predictions: Predictions) -> tuple[str, ...]:
    """Refuse other predictions under a used name. Where that cannot be told, give a note."""
    from_first_release = ledger.clipped(name)[name] is None
    former = predictions.former_digest if from_first_release else None
    if known.digest not in (predictions.digest, former):
        raise InputError(
            f"{quote(name)} already names other predictions, so these were not stored; rename them"
        )
    if ledger.settings.metric.reads != "scores":
        return ()
    return (
        f"the name {quote(name)} was already bound, so these scores were not stored and the first "
        "ones stand. Only the open rows were compared; give corrected scores a new name",
    )


def _labels_again(column: str) -> InputError:
    return InputError(
        f"the column {quote(column)} has the labels' name and equals them on every open row; if it "
        f"does hold predictions, rename it 'prediction' or name it with {option('column')}"
    )
