"""One look at the sealed rows, for all that is said about a run (docs/theory/progress.md)."""

import itertools
import math
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, Context
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spurious.bounds import dirichlet
from spurious.checks.final_look import Interval, final_look
from spurious.core.arrays import Floats
from spurious.core.errors import InputError, option
from spurious.training.progress.result import Link, Progress

_CAP_QUANTILE = 0.999
ROUNDING = 1e-6
"""A loss no further below 0 than this is taken for a rounded 0."""


class Checkpoints(NamedTuple):
    """Per-row losses on each side, by a checkpoint's place among `numbers`."""

    numbers: Sequence[int]
    open: Callable[[int], NDArray[Any]]
    sealed: Callable[[int], NDArray[Any]]
    training: Sequence[float] | None = None


def mended(losses: NDArray[Any], cap: float = math.inf) -> Floats:
    """The silent rule: NaN is as bad as can be, and a negative loss is 0."""
    return np.asarray(np.maximum(np.fmin(losses, cap, dtype=np.float64), 0.0))


def certify(
    checkpoints: Checkpoints,
    log_level: float,
    *,
    confidence: float,
    chosen: int | None = None,
    cap: float | None = None,
    reach: Callable[[int, int], float] | None = None,
    scores: Floats | None = None,
) -> Progress:
    """Say what holds together, but for a chance of exp(log_level).

    `reach` bounds how far any possible row's loss differs between two checkpoints. `scores` are
    the chosen checkpoint's on the sealed rows, from 0 to 1. Any refusal comes from the open rows.
    """
    numbers, last = checkpoints.numbers, len(checkpoints.numbers) - 1
    means, floored = [], False
    for seen in map(checkpoints.open, range(last + 1)):
        means.append(float(mended(seen).mean()))
        floored |= bool((seen < -ROUNDING).any())
    best = int(np.argmin(means)) if chosen is None else chosen
    at_best = mended(checkpoints.open(best))
    limit = _cap(at_best, means[0]) if cap is None else cap

    @lru_cache(2)
    def capped(place: int, *, sealed: bool) -> Floats:
        return mended((checkpoints.sealed if sealed else checkpoints.open)(place), limit)

    def falls(earlier: int, later: int, *, sealed: bool) -> tuple[Floats, float]:
        """Return each row's fall in loss, and the least that a row's can be."""
        span = limit if reach is None else min(limit, reach(earlier, later))
        after = capped(later, sealed=sealed)
        return np.clip(capped(earlier, sealed=sealed) - after, -span, span), -span

    quarter, final = log_level - math.log(4), capped(best, sealed=True)
    chain = [best]
    for place in range(best - 1, -1, -1):
        if _promising(*falls(place, chain[0], sealed=False), len(final), -quarter):
            chain.insert(0, place)
    links = list(itertools.pairwise([0, *chain[1:]])) if chain[1:] else []
    pairs = {*links, (0, best), (last, best)} - {(best, best)}

    each = quarter - math.log(max(1, len(pairs)))
    gains = {pair: _lower(*falls(*pair, sealed=True), each) for pair in pairs}
    # Only the bound at the truly best checkpoint has to hold, so there is no union over them.
    contenders, least = [], 0.0
    for place in sorted(range(last + 1), key=means.__getitem__):
        values, floor = falls(place, best, sealed=True)
        if place == best or not dirichlet.passes(values, floor, 0.0, quarter):
            contenders.append(numbers[place])
            if place != best and not dirichlet.passes(values, floor, least, quarter):
                least = min(least, _lower(values, floor, quarter))
    both_ends = log_level - math.log(2 if scores is None else 4)
    share = final_look(final / limit, both_ends)
    return Progress(
        chosen=numbers[best],
        loss=Interval(limit * share.value, limit * share.low, limit * share.high),
        cap=limit,
        gain=gains.get((0, best), 0.0),
        chain=tuple(Link(numbers[i], numbers[j], gains[i, j]) for i, j in links if gains[i, j] > 0),
        window=(min(contenders), max(contenders)),
        contenders=tuple(sorted(contenders)),
        regret=abs(least),
        overfit=gains.get((last, best), 0.0),
        confidence=confidence,
        checkpoints=tuple(numbers),
        open_losses=tuple(means),
        training_losses=tuple(checkpoints.training or ()),
        open_rows=len(at_best),
        sealed_rows=len(final),
        capped=float(np.mean(at_best > limit)),
        score=None if scores is None else final_look(scores, both_ends),
        floored=floored,
    )


def _cap(chosen: Floats, first_mean: float) -> float:
    """Cap only the wildest losses, and never below where training began."""
    place = math.ceil(_CAP_QUANTILE * (len(chosen) - 1))
    level = max(float(np.partition(chosen, place)[place]), first_mean)
    if not 0 < level < 1e300:
        raise InputError(
            f"the open rows' losses are {'all zero' if level == 0 else 'NaN or infinite'}, so "
            f"they suggest no cap; give one as {option('clip')}"
        )
    # To seven digits first, or a single-precision 0.3 would be rounded up to 0.31.
    return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(f"{level:.7g}"))


def _promising(falls: Floats, floor: float, sealed_rows: int, surprise: float) -> bool:
    """Whether the open rows' fall is three times what a bound on the sealed ones gives away."""
    if floor == 0:
        return False
    fall, spread = float(falls.mean()), float(falls.std())
    stake = max(fall - floor - floor / 10, spread * math.sqrt(sealed_rows / (2 * surprise)))
    return fall >= 3 * (spread**2 / (2 * stake) + stake * surprise / sealed_rows)


def _lower(falls: Floats, floor: float, log_level: float) -> float:
    return dirichlet.lower_bound(falls, floor, log_level) if floor else 0.0
