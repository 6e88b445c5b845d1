"""Turn the ledger's records into a `Status`."""

from spurious.holdout.ledger.records import Final, Ledger
from spurious.holdout.results import FinalLook, PastCheck, Status
from spurious.holdout.verdicts import widening
from spurious.holdout.wording import claim_in_words, clipped_shares, subject_in_words
from spurious.tables.classes import NO_CLASS


def describe(ledger: Ledger, final: Final) -> FinalLook:
    clipped = clipped_shares(ledger, final.model, final.against)
    subject = subject_in_words(final.model, final.against, ledger.settings.metric, clipped)
    return FinalLook(final.value, final.low, final.high, subject, clipped)


def read_status(ledger: Ledger) -> Status:
    settings, stored = ledger.settings, ledger.final()
    final = describe(ledger, stored) if stored else None
    metric, classes = settings.metric, settings.classes
    return Status(
        metric=metric.name,
        lower_is_better=metric.lower_is_better,
        bounds=metric.bounds,
        floor=metric.floor,
        classes=classes.names,
        positive=None if classes.positive == NO_CLASS else classes.names[classes.positive],
        confidence=round(1 - settings.failure_prob, 15),
        id_column=settings.id_column,
        rows=settings.rows,
        grouped=settings.grouped,
        open=settings.open_units,
        sealed=settings.sealed_units,
        models=ledger.steering(),
        history=tuple(
            PastCheck(
                claim=claim_in_words(
                    past.question,
                    metric,
                    clipped_shares(ledger, past.question.model, past.question.against),
                ),
                certified=past.certified,
                model=past.question.model,
                models_before=past.models_before,
                time=past.time,
                widening=widening(past.before.after(certified=past.certified)),
            )
            for past in ledger.decisions()
        ),
        final_subject=final.subject if final else None,
        final=final,
    )
