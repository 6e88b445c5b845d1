"""The final look: every interval that is asked for at once, at what the checks have left."""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from spurious.core.errors import InputError, option
from spurious.holdout.arguments import require_name, require_pair
from spurious.holdout.ledger.ledger import Ledger
from spurious.holdout.ledger.records import Estimate, Final
from spurious.holdout.metrics.metric import Metric
from spurious.holdout.sides import Sides, mended, shares
from spurious.holdout.spending import schedule_now


def close(
    ledger: Ledger, name: str, against: str | None, metric: str | Sequence[str] | None
) -> Final:
    """With no `metric`, one interval. With any, each one's score and gain."""
    if against is None:
        require_name(name)
    else:
        require_pair(name, against)
    listed = metric if isinstance(metric, Sequence) and not isinstance(metric, str) else [metric]
    metrics = list({m.name: m for m in map(ledger.settings.measure, listed)}.values())
    if not metrics:
        raise InputError(f"{option('metric')} names no metric; give at least one")
    baselines = [against] if metric is None or against is None else [against, None]
    asked = [(measure, baseline) for measure in metrics for baseline in baselines]
    if final := ledger.final():
        answered = {(e.model, e.against, e.metric): e for e in final.estimates}
        wanted = [(name, baseline, measure.name) for measure, baseline in asked]
        if answered.keys() == set(wanted):
            again = tuple(answered[key] for key in wanted)
            return Final(again, final.clipped, final.missing, final.mended, final.time)
    ledger.refuse_if_closed()

    sides, names = Sides(ledger), [name, *filter(None, [against])]
    # Any refusal comes now, before a sealed row is read.
    observed = {model: [sides.observed(m, model) for m in metrics][0] for model in names}  # noqa: RUF015
    each_end = schedule_now(ledger).final_log_level - math.log(2 * len(asked))
    estimates = tuple(
        estimate(ledger, sides, measure, name, baseline, each_end) for measure, baseline in asked
    )
    gaps = {model: int(np.isnan(values).sum()) for model, values in observed.items()}
    models = list(map(ledger.model, names))
    missing = {model: count for model, count in gaps.items() if count}
    final = Final(estimates, shares(metrics, models), missing, mended(metrics[0], models))
    ledger.add_final(final)
    return final


def estimate(
    ledger: Ledger, sides: Sides, metric: Metric, name: str, against: str | None, log_level: float
) -> Estimate:
    """Read the sealed rows for one interval, each of whose ends has this level."""
    seen = sides.evidence("open", metric, name, against)
    with warnings.catch_warnings(action="ignore"):
        sealed = sides.evidence("sealed", metric, name, against)
        found = sealed.value, sealed.lower(log_level, seen), sealed.upper(log_level, seen)
    value, *ends = (float(metric.shown(x, gain=against is not None)) for x in found)
    better = against is not None and ledger.is_better(name, against, metric.name)
    return Estimate(name, against, metric.name, value, min(ends), max(ends), better)
