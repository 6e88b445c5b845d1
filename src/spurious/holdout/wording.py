"""Say exactly what a statement is about: the metric, its floor or range, and what that clipped."""

from typing import TypeAlias

from spurious.holdout.ledger.records import Ledger, Question
from spurious.holdout.metrics.metric import Metric
from spurious.tables.text import as_text

Shares: TypeAlias = dict[str, float | None]


def clipped_shares(ledger: Ledger, *models: str) -> Shares:
    """Return the share of the open rows clipped for each model, if the metric clips at all."""
    metric = ledger.settings.metric
    return {} if metric.floor is None and metric.bounds is None else ledger.clipped(*models)


def metric_in_words(metric: Metric, clipped: Shares) -> str:
    if metric.floor is not None:
        terms = f"probabilities floored at {metric.floor}"
    elif metric.bounds is not None:
        terms = "values clipped to [{}, {}]".format(*map(as_text, metric.bounds))
    else:
        return metric.name
    if shares := [
        f"{'an unrecorded share' if share is None else f'{100 * share:.3g}%'} for {name!r}"
        for name, share in clipped.items()
        if share != 0
    ]:
        terms += f"; open rows clipped: {', '.join(shares)}"
    return f"{metric.name} ({terms})"


def claim_in_words(question: Question, metric: Metric, clipped: Shares) -> str:
    (model, against, bar), measure = question, metric_in_words(metric, clipped)
    if not against:
        return f"{model!r} has {measure} at {'most' if metric.lower_is_better else 'least'} {bar}"
    if bar < 0:
        return f"{model!r} is better than {against!r} on {measure}, or worse by under {-bar}"
    return f"{model!r} beats {against!r} on {measure}" + (f" by over {bar}" if bar else "")


def subject_in_words(model: str, against: str, metric: Metric, clipped: Shares) -> str:
    subject = f"{metric_in_words(metric, clipped)} of {model!r}"
    return f"gain in {subject} over {against!r}" if against else subject
