"""Read scores of the user's own. Only open ones are checked: the sealed ones are the secret."""

from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Indices
from spurious.core.errors import InputError
from spurious.holdout.inputs.ids import SEVERAL_RUNS, Ids, refuse_repeats, refuse_unmatched
from spurious.holdout.inputs.rows import refuse_mostly_clipped
from spurious.holdout.metrics.metric import Metric
from spurious.tables.numerals import among
from spurious.tables.table import Column

GRADES = dict.fromkeys(["true", "yes", "y", "pass", "passed", "c", "correct"], 1.0) | dict.fromkeys(
    ["false", "no", "n", "fail", "failed", "f", "i", "incorrect"], 0.0
)


def read_scores(
    column: Column, rows: Indices, is_open: NDArray[np.bool_], metric: Metric
) -> tuple[Floats, Column]:
    """Return these rows' scores, NaN where a sealed one is unreadable, and the open ones' cells."""
    if not metric.lower_is_better and column.stored_numbers is None:
        column = column.with_words(_grades(column.take(rows[is_open])))
    open_part = column.take(rows[is_open])
    readable = open_part.numbers()
    if not np.isfinite(readable).all():
        reason = "is missing, NaN or infinite; every open row needs a score, so grade it again"
        raise open_part.refusal(int(np.isfinite(readable).argmin()), reason)
    values = np.empty(len(rows))
    values[is_open] = readable
    values[~is_open] = column.take(rows[~is_open]).read_like(open_part)
    values[np.isinf(values)] = np.nan
    if not metric.needs_bounds:
        if not np.isin(readable, [0, 1]).all():
            raise InputError("pass-rate takes 0 or 1; for other scores use the metric score")
        values[(values != 0) & (values != 1)] = np.nan
    low, high = metric.range
    too_good = readable < low if metric.lower_is_better else readable > high
    refuse_mostly_clipped(too_good, "open scores are better than any in", metric)
    return values, open_part


def _grades(open_part: Column) -> Mapping[str, float]:
    """`P` is a pass beside `F`, and partial credit beside `C` and `I`."""
    passes, partial = (among(open_part.dictionary[0], words).any() for words in (["f"], ["c", "i"]))
    return GRADES | ({"p": 0.5 if partial else 1.0} if passes != partial else {})


def by_case(
    column: Column, ids: Ids, known: Ids, is_open: NDArray[np.bool_], metric: Metric, repeats: bool
) -> Column:
    """Return a score for each case, in the holdout's order: with `repeats`, the mean of its runs.

    Which runs are present may depend on their scores, so only the open cases must be complete.
    A sealed case that is absent, or wrongly repeated, has no score.
    """
    found = pc.index_in(ids, value_set=known)
    if found.null_count:
        refuse_unmatched(known[:0], ids.filter(found.is_null()).unique())
    cases = np.asarray(found)
    runs = np.bincount(cases, minlength=len(known))
    refuse_unmatched(known.filter(is_open & (runs == 0)), known[:0])
    if not repeats:
        refuse_repeats(ids.filter(is_open[cases]), SEVERAL_RUNS)
    scores, _ = read_scores(column, np.arange(len(cases)), is_open[cases], metric)
    usable = runs > 0 if repeats else runs == 1
    with np.errstate(all="ignore"):
        means = np.bincount(cases, scores, len(known)) / runs
    return Column(column.name, np.where(usable, means, np.nan))
