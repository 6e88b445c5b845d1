"""Decide a claim: from the record, by the screen, or by one counted check of the sealed rows."""

import math
from typing import TypeVar

from scipy.special import ndtri_exp

from spurious.checks.claims import AtLeast, Claim, Gain, rows_to_tell
from spurious.checks.schedule import Schedule
from spurious.holdout.ledger.records import Ledger, Question
from spurious.holdout.results import Verdict
from spurious.holdout.settings import Settings
from spurious.holdout.wording import claim_in_words, clipped_shares

_Verdict = TypeVar("_Verdict", bound=Verdict)


def decide(ledger: Ledger, question: Question, kind: type[_Verdict], *, force: bool) -> _Verdict:
    """The caller's transaction must commit before the verdict leaves it."""
    ledger.refuse_if_closed()
    settings, (model, against, bar) = ledger.settings, question
    open_values = ledger.values(model, against, "open")
    claim: Claim = (
        Gain(open_values, bar / settings.metric.width, settings.binary)
        if against
        else AtLeast(open_values, float(settings.metric.scaled(bar)), settings.binary)
    )
    schedule = ledger.schedule()
    if past := ledger.decision(question):
        source, certified, schedule = "record", past.certified, past.before
    elif force or claim.passes(open_values, schedule.log_level):
        source = "sealed"
        certified = claim.passes(ledger.values(model, against, "sealed"), schedule.log_level)
        ledger.add_decision(question, schedule, certified=certified)
    else:
        source, certified = "screen", False

    reason, needed = _REASONS[source, certified], None
    if not certified:
        if source == "sealed":
            reason += (
                f" to about {widening(schedule.after(certified=False)):.2f} times its first width."
            )
        needed, advice = _outlook(claim, settings, schedule)
        reason += f" {advice}"
    clipped = clipped_shares(ledger, model, against)
    words = claim_in_words(question, settings.metric, clipped)
    return kind(words, certified, reason, source, needed, clipped)


_REASONS = {
    ("sealed", True): "The sealed rows confirmed it, which costs nothing.",
    ("sealed", False): "The sealed rows did not confirm it, which does not make it false. "
    "That widens the final interval",
    ("record", True): "The sealed rows confirmed it earlier.",
    ("record", False): "The sealed rows did not confirm it earlier, and were not read again.",
    ("screen", False): "The test fails even on the open rows, so the sealed rows were not read "
    "and nothing was spent.",
}


def widening(schedule: Schedule) -> float:
    """Return the final interval's width, over its width with no undecided check, roughly."""
    now, first = (s.log_level - math.log(2) for s in (schedule, Schedule(schedule.failure_prob)))
    return float(ndtri_exp(now) / ndtri_exp(first))


def _outlook(claim: Claim, settings: Settings, schedule: Schedule) -> tuple[int | None, str]:
    """Say how many units would tell, from the open ones alone."""
    each_side = rows_to_tell(claim, schedule.log_level)
    if each_side is None:
        return None, "The open rows do not favour the claim, so more rows may not help."
    needed, held = int(float(f"{2 * each_side:.2g}")), settings.open_units + settings.sealed_units
    units = "groups" if settings.grouped else "rows"
    advice = (
        f"If the open rows are typical, about {needed:,} {units} would tell; there are {held:,}."
    )
    if needed <= held:
        advice += " So tuning may have flattered the open rows."
    return needed, advice
