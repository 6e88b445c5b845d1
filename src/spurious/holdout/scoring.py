"""Score a model and bind its name. The write lock is held only while the result is stored."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats
from spurious.core.errors import InputError, option
from spurious.holdout.arguments import number, require_name
from spurious.holdout.inputs.columns import refuse_other_scores
from spurious.holdout.inputs.ids import Ids, unpack
from spurious.holdout.inputs.predictions import Predictions, interpret
from spurious.holdout.inputs.submission import Submission
from spurious.holdout.ledger import store
from spurious.holdout.ledger.ledger import Ledger, open_file, open_ledger
from spurious.holdout.ledger.records import SCALED, Model, Output, Shares
from spurious.holdout.metrics.metric import Metric
from spurious.holdout.settings import Settings
from spurious.holdout.sides import Sides, require_form, shares
from spurious.tables.text import quote

Forms = dict[str, Predictions]


class Scored(NamedTuple):
    """All that scoring tells, none of which depends on a sealed row."""

    steering: float
    clipped: Shares
    notes: tuple[str, ...]


def read_settings(path: Path) -> Settings:
    """Read what a caller needs to know to load predictions, and nothing of the history."""
    store.recognise(path)
    with open_ledger(path) as ledger:
        return ledger.settings


def score_model(
    path: Path,
    data: object,
    *,
    name: str,
    ids: object = None,
    threshold: float | None = None,
    column: str | None = None,
    metric: str | None = None,
) -> Scored:
    """Do the work of `Holdout.score`."""
    require_name(name)
    if threshold is not None:
        number("threshold", threshold)
    with open_file(path) as file:

        def known_ids() -> "Ids | None":
            with file.ledger() as ledger:
                stored = ledger.data.load(ledger.rows().ids)
            return unpack(stored)

        with file.ledger() as ledger:
            ledger.refuse_if_closed()
            settings, sides, marks = ledger.settings, Sides(ledger), ledger.rows().clipped
            labels, wild = sides.labels, ledger.data.load(marks) if marks else None
        own, asked, open_rows = settings.metric, settings.measure(metric), sides.rows("open")

        given = Submission.of(
            data, settings, ids=ids, column=column, thresholded=threshold is not None
        )
        order = given.order(sides.generation.rows, known_ids)
        if own.reads == "scores" and column is None:
            refuse_other_scores(given.columns[0], given.spare, own, order[open_rows])

        def forms_up_to(rows: int, open_units: int) -> Forms:
            is_open = sides.units[:rows] < open_units
            return interpret(given.columns, order[:rows], settings, threshold, is_open)

        forms = forms_up_to(sides.generation.rows, sides.generation.open_units)
        require_form(asked, name, list(forms))
        outputs = {form: _compact(found.values, labels) for form, found in forms.items()}

        def steering_on(measure: Metric) -> float:
            observed = measure.observe(outputs[measure.reads], labels)
            return measure.unscaled(sides.evidence_of("open", measure, observed).value)

        steering, share = steering_on(own), _clipped(settings, outputs, labels, wild, sides)
        if given.as_target and own.scaled(steering) == 1:
            raise _labels_again(given.columns[0].name)
        told = steering if asked == own else steering_on(asked)

        with file.ledger(write=True) as ledger:
            ledger.refuse_if_closed()
            if ledger.head.generation != sides.generation.number:
                raise InputError("the holdout was renewed meanwhile; score the new rows too")
            known = ledger.find_model(name)
            notes = _require_same(ledger, known, forms, forms_up_to) if known else ()
            model = _store(ledger, known, name, steering, share, forms, outputs)
    if math.isnan(told):
        notes += (f"{asked.name} is undefined on the open rows, as {asked.undefined}",)
    told = model.steering if asked == own else told
    return Scored(told, shares([asked], [model]), given.notes + notes)


def by_slice(ledger: Ledger, name: str, metric: str | None) -> dict[str, dict[str, float]]:
    """Return a model's steering score for each value of each slice column."""
    require_name(name)
    measure = ledger.settings.measure(metric)
    ledger.model(name)
    if not ledger.rows().slices:
        return {}
    sides = Sides(ledger)
    return {
        column: {
            value: measure.unscaled(
                sides.evidence("open", measure, name, where=((column, value),)).value
            )
            for value in sides.slice_values(column)
        }
        for column in sides.slice_columns
    }


def _compact(values: NDArray[Any], labels: Floats) -> NDArray[Any]:
    """Of a row of probabilities, metrics need only the label's and the sum of squares."""
    if values.ndim == 1:
        return (
            values.astype(np.uint8) if values.dtype.kind == "i" and values.max() < 256 else values
        )
    named = labels < values.shape[1]
    right = values[np.arange(len(values)), np.where(named, labels, 0).astype(np.intp)] * named
    return np.column_stack([right, np.einsum("ij,ij->i", values, values)])


def _clipped(
    settings: Settings,
    outputs: dict[str, NDArray[Any]],
    labels: Floats,
    wild_labels: NDArray[Any] | None,
    sides: Sides,
) -> float:
    """Return the share of the open rows that the floor or the bounds change."""
    metric = settings.measure("log-loss") if "probabilities" in outputs else settings.metric
    if not metric.clipping:
        return 0.0
    clipped = metric.clips(outputs[metric.reads], labels)
    return float((clipped if wild_labels is None else clipped | wild_labels)[sides.is_open].mean())


def _require_same(
    ledger: Ledger, known: Model, forms: Forms, forms_up_to: Callable[[int, int], Forms]
) -> tuple[str, ...]:
    """Refuse other predictions under a used name. Where that cannot be told, give a note."""
    reads, current = ledger.settings.metric.reads, known.generation == ledger.head.generation
    if not current:
        then = ledger.generation_at(known.generation)
        forms = forms_up_to(then.rows, then.open_units)
    if SCALED in known.outputs:
        same = known.outputs[SCALED].digest in (forms[reads].digest, forms[reads].former_digest)
    else:
        shared = forms.keys() & known.outputs.keys()
        same = all(forms[form].digest == known.outputs[form].digest for form in shared)
    if not same:
        raise InputError(
            f"{quote(known.name)} already names other predictions, so these were not stored; "
            "rename them"
        )
    if reads != "scores" or not current:
        return ()
    return (
        f"the name {quote(known.name)} was already bound, so these scores were not stored and the "
        "first ones stand. Only the open rows were compared; give corrected scores a new name",
    )


def _store(
    ledger: Ledger,
    known: Model | None,
    name: str,
    steering: float,
    clipped: float | None,
    forms: Forms,
    outputs: dict[str, NDArray[Any]],
) -> Model:
    """Add a model, or to a known one the forms or the rows that it lacks."""
    stored: dict[str, Output] = {}
    if known and known.generation == ledger.head.generation:
        if SCALED in known.outputs or forms.keys() <= known.outputs.keys():
            return known
        stored = dict(known.outputs)
        clipped = known.clipped if "probabilities" in stored else clipped
    elif known:
        ledger.data.drop(*(output.values for output in known.outputs.values()))
    arrays = {}  # Chances of one class serve as ranks too, and are stored once.
    for form in (form for form in forms if form not in stored):
        if id(outputs[form]) not in arrays:
            arrays[id(outputs[form])] = ledger.data.add(outputs[form])
        stored[form] = Output(forms[form].digest, arrays[id(outputs[form])])
    place = known.number if known else ledger.head.models + 1
    ledger.put_model(model := Model(name, place, ledger.head.generation, steering, clipped, stored))
    return model


def _labels_again(column: str) -> InputError:
    return InputError(
        f"the column {quote(column)} has the labels' name and equals them on every open row; if it "
        f"does hold predictions, rename it 'prediction' or name it with {option('column')}"
    )
