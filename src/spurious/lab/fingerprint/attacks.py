"""Attacks by analysts who may ask whatever they like: the paper's lower bounds.

The fingerprinting analysts are imported where they are used, because they load Numba.
"""

import math
from dataclasses import replace
from functools import partial

from spurious.core.errors import InputError, option
from spurious.core.validation import require_positive
from spurious.lab.fingerprint.batch_gradient import as_gradient_queries
from spurious.lab.referee.setup import Entry, Request, Setup, last_gap, require_room

MOST_BLOCKS = 1024
_MOST_USERS = 32_000_000
_MOST_USER_ROUNDS = 10**11
_ROBUST_SLOWDOWN = 5
"""Against the sample mean at 64 blocks, Definition 5.1 takes this many times the rounds."""
_TRACING_BITES_FROM = 50
"""Even at 8 rows, tracing takes over 100 rounds to break an oracle that starts accurate."""


def fingerprint(request: Request, *, slope_centring: bool = False, control: bool = False) -> Setup:
    """Theorems 5.3 and 5.4. In the control nobody is accused."""
    from spurious.lab.fingerprint import analyst as fingerprinting

    rows, rounds = request.rows, request.rounds
    require_users(fingerprinting.USERS_PER_ROW * rows, rounds)
    scenario = partial(
        fingerprinting.fingerprint,
        rows,
        rounds,
        failure_prob=request.failure_prob,
        centre_slope=slope_centring,
        accuse=not control,
    )
    usual = 22 * rows if slope_centring else 2 * rows**2
    return Setup(
        scenario,
        rows,
        rounds,
        request.tolerance or 0.5,
        lasting=True,
        notes=lambda games: [] if control else _too_short(rounds, usual),
        bites_from=_TRACING_BITES_FROM,
    )


def post_hoc(request: Request, *, oracle_error: float | None = None) -> Setup:
    """Theorem 2.1."""
    from spurious.lab.fingerprint import post_hoc as scoring

    rows, rounds = request.rows, request.rounds
    require_users(scoring.USERS_PER_ROW * rows, rounds)
    if oracle_error is not None:
        require_positive("oracle_error", oracle_error)
    scenario = partial(
        scoring.post_hoc, rows, rounds, failure_prob=request.failure_prob, oracle_error=oracle_error
    )
    return Setup(
        scenario,
        rows,
        queries=rounds + 1,
        tolerance=request.tolerance or 0.1,
        on_gap=True,
        notes=lambda games: last_gap(games, rounds + 1),
        bites_from=min(_TRACING_BITES_FROM, rounds + 1),
    )


def composed(request: Request, *, robust: bool = False, control: bool = False) -> Setup:
    """Theorem 5.1. The tolerance ε fixes the number of blocks, (0.4/ε)², or (0.8/ε)² if robust."""
    from spurious.lab.fingerprint import composed as composing

    blocks, tolerance = _blocks(request, 0.8 if robust else 0.4)
    batch = blocks * composing.ROBUST_QUERIES_PER_BLOCK if robust else blocks
    require_users(composing.USERS_PER_ROW * request.rows, request.rounds)
    require_room(request.rounds * batch * blocks, "rounds × matrix entries", 2 * 10**10)
    scenario = partial(
        composing.composed,
        request.rows,
        request.rounds,
        blocks=blocks,
        failure_prob=request.failure_prob,
        robust=robust,
        accuse=not control,
    )
    notes = [
        f"Each round is a batch of {batch:,} answer(s) about {blocks:,} block(s) of users.",
        "Errors, gaps and radii are root mean squares over a batch.",
    ]
    if not control:
        usual = _composed_rounds(request.rows, blocks)
        notes += _too_short(request.rounds, _ROBUST_SLOWDOWN * usual if robust else usual)
    return Setup(
        scenario,
        request.rows,
        request.rounds,
        tolerance,
        lasting=True,
        batch=batch,
        bad_queries=0.1 if robust else None,
        notes=lambda games: notes,
        bites_from=_TRACING_BITES_FROM,
    )


def composed_gradient(request: Request, *, control: bool = False) -> Setup:
    """Theorem 4.1: the same analyst through Eq. (8), where an error counts half as much."""
    blocks, tolerance = _blocks(request, 0.2)
    require_room(blocks * request.rounds**2, "coordinates × rounds", 10**10)
    batches = composed(replace(request, tolerance=2 * min(tolerance, 1)), control=control)
    notes = [f"Each gradient has {blocks:,} new coordinate(s), one for each block of users."]
    if not control:
        notes += _too_short(request.rounds, _composed_rounds(request.rows, blocks))
    return replace(
        batches,
        scenario=lambda seed: as_gradient_queries(batches.scenario(seed)),
        tolerance=tolerance,
        batch=1,
        notes=lambda games: notes,
    )


def require_users(users: int, rounds: int) -> None:
    require_room(users, "users", _MOST_USERS)
    require_room(users * rounds, "users × rounds", _MOST_USER_ROUNDS)


def _too_short(rounds: int, usual: int) -> list[str]:
    if rounds >= usual:
        return []
    return [f"Breaking the sample mean this way takes about {usual:,} rounds."]


def _composed_rounds(rows: int, blocks: int) -> int:
    """Return about how long the sample mean lasts, as measured from 16 to 64 rows a block."""
    return round(1.2 * (rows / blocks) ** 2)


def _blocks(request: Request, scale: float) -> tuple[int, float]:
    """Return the number of blocks, a power of two, and the tolerance that goes with it."""
    if request.tolerance is None:
        # With 32 rows a block, sampling error alone stays well inside the tolerance.
        blocks = min(64, 1 << max(0, (request.rows // 32).bit_length() - 1))
        return blocks, round(scale / math.sqrt(blocks), 4)
    blocks = 1 << max(0, round(2 * (math.log2(scale) - math.log2(request.tolerance))))
    if blocks > min(MOST_BLOCKS, request.rows):
        raise InputError(
            f"a tolerance of {request.tolerance:g} needs more blocks than "
            f"{min(MOST_BLOCKS, request.rows):,}, the most for these rows; raise "
            f"{option('tolerance')}"
        )
    return blocks, request.tolerance


ATTACKS = {
    "fingerprint": Entry(fingerprint, rows=32, rounds=4000),
    "post-hoc": Entry(post_hoc, rows=1000, rounds=400),
    "composed": Entry(composed, rows=2048, rounds=2200),
    "composed-gradient": Entry(composed_gradient, rows=2048, rounds=2200),
}
