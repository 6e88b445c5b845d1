"""Precision, recall, specificity and F1, by the tests of docs/theory/metrics.md.

A row falls in one of eight cells, numbered 4·label + 2·(old prediction) + (new prediction).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spurious.bounds import dirichlet
from spurious.bounds.rounding import MARGIN
from spurious.checks.evidence import Evidence

Floats = NDArray[np.float64]

LABEL, OLD, NEW = (np.arange(8) >> bit & 1 for bit in (2, 1, 0))
SWAPPED = 4 * LABEL + 2 * NEW + OLD
MISS_OR_HIT = np.array([0.0, 1.0])
DIFFERENCES = np.array([-1.0, 0.0, 1.0])

PIECES = 32
# The share of the level that goes to each end of the interval for the old model's ratio.
BASELINE_SHARE = 0.05
HALVINGS = 26


@dataclass(frozen=True)
class Rule:
    """The ratio weight·hits / (weight·hits + misses), over rows named (label, prediction)."""

    hit: tuple[int, int]
    misses: tuple[tuple[int, int], ...]
    weight: int = 1

    @property
    def within_class(self) -> bool:
        """Whether the denominator counts one class, and so is the same for every model."""
        return all(label == self.hit[0] for label, _ in self.misses)

    @cached_property
    def numerator(self) -> Floats:
        """What a row of each cell adds, for the new model."""
        return np.array([self.weight * (row == self.hit) for row in _rows()], float)

    @cached_property
    def denominator(self) -> Floats:
        return np.where([row in self.misses for row in _rows()], 1.0, self.numerator)

    def of(self, counts: Floats) -> float:
        """The new model's ratio; NaN if it is 0/0."""
        total = counts @ self.denominator
        return float(counts @ self.numerator / total) if total else math.nan

    def misses_and_hits(self, counts: Floats) -> Floats:
        return np.array([self.denominator - self.numerator, self.numerator / self.weight]) @ counts

    def from_share(self, share: float) -> float:
        """The ratio, given the share of hits among hits and misses."""
        return self.weight * share / (1 + (self.weight - 1) * share)

    def to_share(self, ratio: float) -> float:
        return ratio / (self.weight - (self.weight - 1) * ratio)


def _rows() -> list[tuple[int, int]]:
    return list(zip(LABEL.tolist(), NEW.tolist(), strict=True))


PRECISION = Rule(hit=(1, 1), misses=((0, 1),))
RECALL = Rule(hit=(1, 1), misses=((1, 0),))
SPECIFICITY = Rule(hit=(0, 0), misses=((0, 1),))
F1 = Rule(hit=(1, 1), misses=((0, 1), (1, 0)), weight=2)


class Ratio(Evidence):
    """A ratio metric of the predictions `new`, or its gain over `old`."""

    def __init__(
        self,
        rule: Rule,
        positive: NDArray[np.bool_],
        new: NDArray[np.bool_],
        old: NDArray[np.bool_] | None = None,
    ) -> None:
        self._rule, self._positive, self._new, self._old = rule, positive, new, old
        self._least = 0.0 if old is None else -1.0

    @cached_property
    def value(self) -> float:
        return self._value_of(self._counts)

    @property
    def error(self) -> float:
        if math.isnan(self.value):
            return math.nan
        effects = _effects(self._rule, self._counts)
        if self._old is not None:
            effects -= _effects(self._rule, self._counts[SWAPPED])[SWAPPED]
        return math.sqrt(self._counts @ effects**2)

    @property
    def unseen(self) -> float:
        return self.value - min(self._value_of(self._counts + row) for row in np.eye(8))

    def passes(self, bar: float, log_level: float, tuned_on: Self, scale: float = 1.0) -> bool:
        if not self.value > bar:
            return False
        if bar < self._least:
            return True
        rule, counts, bar = self._rule, scale * self._counts, bar + MARGIN
        if self._old is None:
            tally = rule.misses_and_hits(counts)
            return dirichlet.passes(MISS_OR_HIT, 0.0, rule.to_share(bar), log_level, tally)
        if rule.within_class:
            return dirichlet.passes(DIFFERENCES, -1.0, bar, log_level, _paired(rule, counts))
        return _Gain(rule, counts, tuned_on._counts, log_level).passes(bar)

    def lower(self, log_level: float, tuned_on: Self) -> float:
        if math.isnan(self.value):
            return self._least
        if self._old is None:
            return _lower(self._rule, self._counts, log_level)
        return _lower_gain(self._rule, self._counts, tuned_on._counts, log_level)

    def upper(self, log_level: float, tuned_on: Self) -> float:
        if math.isnan(self.value):
            return 1.0
        if self._old is None:
            return _upper(self._rule, self._counts, log_level)
        return -_lower_gain(self._rule, self._counts[SWAPPED], tuned_on._counts[SWAPPED], log_level)

    def _value_of(self, counts: Floats) -> float:
        return self._rule.of(counts) - (0 if self._old is None else self._rule.of(counts[SWAPPED]))

    @cached_property
    def _counts(self) -> Floats:
        cells = np.uint8(4) * self._positive + self._new
        if self._old is not None:
            cells += np.uint8(2) * self._old
        return np.bincount(cells, minlength=8).astype(float)


def _effects(rule: Rule, counts: Floats) -> Floats:
    """To first order, what one more row of each cell adds to the ratio."""
    return (rule.numerator - rule.of(counts) * rule.denominator) / float(counts @ rule.denominator)


def _lower(rule: Rule, counts: Floats, log_level: float) -> float:
    share = dirichlet.lower_bound(MISS_OR_HIT, 0.0, log_level, rule.misses_and_hits(counts))
    return max(0.0, rule.from_share(share) - MARGIN)


def _upper(rule: Rule, counts: Floats, log_level: float) -> float:
    missed = dirichlet.lower_bound(MISS_OR_HIT, 0.0, log_level, rule.misses_and_hits(counts)[::-1])
    return min(1.0, rule.from_share(1 - missed) + MARGIN)


def _paired(rule: Rule, counts: Floats) -> Floats:
    """How many rows of the rule's class the new model loses, draws and wins."""
    differences = rule.numerator - rule.numerator[SWAPPED]
    return np.asarray((differences == DIFFERENCES[:, None]) @ (counts * rule.denominator))


def _lower_gain(rule: Rule, counts: Floats, open_counts: Floats, log_level: float) -> float:
    if rule.within_class:
        return dirichlet.lower_bound(DIFFERENCES, -1.0, log_level, _paired(rule, counts))
    return _Gain(rule, counts, open_counts, log_level).lower()


class _Gain:
    """The test of a gain between ratios whose denominators differ.

    If the old model's ratio is r, a gain above m makes the mean of
    z = N_new − (r + m)·D_new − w·(N_old − r·D_old) positive, for any w. As r is unknown, this
    must be shown on every piece of an interval for it.
    """

    def __init__(self, rule: Rule, counts: Floats, open_counts: Floats, log_level: float) -> None:
        self._rule, self._counts = rule, counts
        self._log_level = log_level + math.log1p(-2 * BASELINE_SHARE)
        baseline = rule, counts[SWAPPED], log_level + math.log(BASELINE_SHARE)
        cuts = np.linspace(_lower(*baseline), _upper(*baseline), PIECES + 1)[:, None]
        totals = 1 + np.array([open_counts, open_counts[SWAPPED]]) @ rule.denominator
        excess = rule.numerator - cuts * rule.denominator
        at_cuts = excess - totals[0] / totals[1] * excess[:, SWAPPED]
        # For each piece, the least z of each cell at m = 0.
        self._pieces: Floats = np.minimum(at_cuts[:-1], at_cuts[1:])

    def passes(self, bar: float) -> bool:
        weakest = self._weakest_first(self._pieces, bar)[0]
        return self._shows(weakest, bar) and self._all_show(self._pieces, bar)

    def lower(self) -> float:
        """The least of the pieces' bounds. What a piece shows, it shows for every lower bar."""
        bound = self._rule.of(self._counts) - self._rule.of(self._counts[SWAPPED])
        waiting = self._pieces
        while len(waiting) and bound > -1:
            waiting = self._weakest_first(waiting, bound)
            piece, waiting = waiting[0], waiting[1:]
            if not self._shows(piece, bound):
                bound = self._highest_shown(piece, bound)
        return max(-1.0, bound - MARGIN)

    def _highest_shown(self, piece: Floats, failed: float) -> float:
        shown = -1.0
        for _ in range(HALVINGS):
            middle = (shown + failed) / 2
            shown, failed = (middle, failed) if self._shows(piece, middle) else (shown, middle)
        return shown

    def _all_show(self, pieces: Floats, bar: float) -> bool:
        """The test is monotone, so what neighbours show when merged, each shows alone."""
        if self._shows(pieces.min(axis=0), bar):
            return True
        return len(pieces) > 1 and all(self._all_show(half, bar) for half in np.split(pieces, 2))

    def _shows(self, piece: Floats, bar: float) -> bool:
        values = piece - bar * self._rule.denominator
        return dirichlet.passes(values, float(values.min()), 0.0, self._log_level, self._counts)

    def _weakest_first(self, pieces: Floats, bar: float) -> Floats:
        """Sort by a normal approximation, which saves time and changes no answer."""
        values = pieces - bar * self._rule.denominator
        spreads = np.sqrt(values**2 @ self._counts + values.min(axis=1) ** 2 + MARGIN)
        return pieces[np.argsort((values @ self._counts + values.min(axis=1)) / spreads)]
