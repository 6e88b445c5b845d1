"""Say exactly what a statement is about: the metric and its terms, the slice, and the guards."""

from spurious.holdout.ledger.records import Claim, Estimate, Guarded, Shares, Where
from spurious.holdout.metrics.metric import Metric
from spurious.holdout.settings import Settings
from spurious.tables.text import list_few


def metric_in_words(metric: Metric, clipped: Shares, mended: bool = False) -> str:
    terms = [metric.terms, "any missing score counted as the worst" * mended]
    if shares := [
        f"{'an unrecorded share' if share is None else f'{100 * share:.3g}%'} for {name!r}"
        for name, share in clipped.items()
        if share != 0 and metric.clipping
    ]:
        terms.append(f"open rows clipped: {', '.join(shares)}")
    return f"{metric.name} ({'; '.join(filter(None, terms))})" if any(terms) else metric.name


def where_in_words(where: Where) -> str:
    return " and".join(f" where {column!r} is {value!r}" for column, value in where)


def claim_in_words(settings: Settings, claim: Claim, clipped: Shares, mended: bool) -> str:
    model, against, metric = claim.model, claim.against, settings.measure(claim.metric)
    if claim.grader_ran:
        return f"the grader scored {model!r} on every sealed case"
    measure = metric_in_words(metric, clipped, mended) + where_in_words(claim.where)
    if against is None:
        side = "most" if metric.lower_is_better else "least"
        return f"{model!r} has {measure} at {side} {claim.bar}"
    size = _amount(metric, abs(claim.bar))
    words = f"{model!r} beats {against!r} on {measure}" + (f" by over {size}" if claim.bar else "")
    if claim.bar < 0:
        words = f"{model!r} is better than {against!r} on {measure}, or worse by under {size}"
    return ", and ".join(
        [words, *(_guard(settings, guard, clipped, bool(claim.where)) for guard in claim.guards)]
    )


def subject_in_words(settings: Settings, estimate: Estimate, clipped: Shares, mended: bool) -> str:
    metric = settings.measure(estimate.metric)
    own = {name: clipped[name] for name in (estimate.model, estimate.against) if name in clipped}
    subject = f"{metric_in_words(metric, own, mended)} of {estimate.model!r}"
    if estimate.against is None:
        return subject
    return f"{'relative ' * metric.relative}gain in {subject} over {estimate.against!r}"


def _guard(settings: Settings, guard: Guarded, clipped: Shares, sliced: bool) -> str:
    metric = settings.measure(guard.metric)
    way = "rises" if metric.lower_is_better else "falls"
    words = f"{metric_in_words(metric, clipped)} {way} by under {_amount(metric, guard.drop)}"
    listed = list_few(guard.values, len(guard.values))
    return (
        f"{words} for each {guard.by!r} among {listed}" + " (not only in that slice)" * sliced
        if guard.values
        else words + " over all rows" * sliced
    )


def _amount(metric: Metric, gain: float) -> str:
    return f"{100 * gain:.12g}%" if metric.relative else str(gain)
