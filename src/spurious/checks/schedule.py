"""The level of each check on protected rows (docs/theory/guarantees.md, The run lemma)."""

import math
from dataclasses import dataclass, replace

from spurious.bounds.rounding import round_down, round_up


@dataclass(frozen=True)
class Schedule:
    """The state of a run of one-bit checks, whose number need not be known beforehand.

    If each check certifies a false claim with probability at most exp(log_level), then all
    certified claims are true together with probability at least 1 − failure_prob. Of the `checks`
    so far, `undecided` certified nothing, the latest at position `last_undecided`, counted from 1.
    """

    failure_prob: float
    checks: int = 0
    undecided: int = 0
    last_undecided: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.failure_prob < 1:
            raise ValueError(f"failure_prob is {self.failure_prob}; give a value between 0 and 1")
        if not (
            0 < self.undecided <= self.last_undecided or self.undecided == self.last_undecided == 0
        ) or (self.last_undecided > self.checks):
            raise ValueError(f"no run of checks leads to {self}; advance a schedule with after()")

    @property
    def log_level(self) -> float:
        """The logarithm of the level for the next check, or for the final look."""
        f, t = self.undecided, self.last_undecided
        log_share = math.log(self.failure_prob) - math.log((f + 1) * (f + 2))
        if f > 0:
            log_share += math.log(f / (t * (t + 1))) - _log_choose(t - 1, f - 1)
        return round_down(log_share)

    def after(self, *, certified: bool) -> "Schedule":
        """Return the state after one more check. A certified one leaves the level as it was."""
        checks = self.checks + 1
        if certified:
            return replace(self, checks=checks)
        return replace(self, checks=checks, undecided=self.undecided + 1, last_undecided=checks)


def _log_choose(total: int, chosen: int) -> float:
    """Return an upper bound on ln C(total, chosen)."""
    whole = math.lgamma(total + 1)
    # The difference cancels, so its error scales with the largest term and not with the result.
    error = 16 * math.ulp(whole)
    return round_up(whole - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1) + error)
