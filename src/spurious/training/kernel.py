"""The fused pass over the rows that every built-in linear loss shares."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from spurious.core.arrays import Floats, Rows
from spurious.core.compiled import THREADS, compiled

LOGISTIC, HINGE, HUBER = range(3)

# Each block is summed alone and in order, so the result does not depend on the thread count.
_BLOCK = 2048
# For less work than this, handing it to a thread costs more than it saves.
_CELLS_PER_SHARE = 400_000
# Beyond ±40, the logistic slope is within 10⁻¹⁷ of its limit.
_EXP_TABLE = np.exp(np.arange(-640, 641) / 16)


def gradient_sums(loss: int, rows: Rows, weights: Floats, threads: int = THREADS) -> Floats:
    """Return the sum of the rows' gradients, with the sum of their squared norms appended.

    A row is its features, then its target. A gradient longer than 1 is shortened to 1, and one
    that is not finite counts as zero.
    """
    blocks = -(-len(rows) // _BLOCK)
    sums = np.zeros((blocks, len(weights) + 1))
    # Threads draw shares from one queue, so one that starts late or runs slowly does less.
    share = -(-_CELLS_PER_SHARE // (_BLOCK * rows.shape[1]))
    starts = range(0, blocks, share)
    queue = iter(starts)

    def work() -> None:
        for first in queue:
            _sum_blocks(loss, rows, weights, first, min(blocks, first + share), sums)

    others = [_pool(os.getpid()).submit(work) for _ in range(min(threads, len(starts)) - 1)]
    work()
    for other in others:
        other.result()
    total: Floats = sums.sum(axis=0)
    return total


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(max(1, THREADS - 1), "spurious")


@compiled
def _sum_blocks(
    loss: int, rows: Rows, weights: Floats, first: int, last: int, sums: Floats
) -> None:
    for block in range(first, last):
        start, end = block * _BLOCK, min(len(rows), (block + 1) * _BLOCK)
        total, done = sums[block], np.zeros(end - start, np.bool_)
        total[-1] = _add_fours(loss, rows[start:end], weights, total, done)
        for i in range(end - start):
            if not done[i]:
                total[-1] += _add_row(loss, rows[start + i], weights, total)


@compiled
def _add_fours(
    loss: int, rows: Rows, weights: Floats, total: Floats, done: np.typing.NDArray[np.bool_]
) -> float:
    """Add gradients four at a time where none needs clipping, and return their squared norms.

    The four sums and exponentials overlap in the processor. The rows come from the four quarters
    of the block, as neighbours would defeat its prefetching. A view of each row would make Numba
    count references to it, which costs all that is gained.
    """
    width, quarter, squares = len(weights), len(rows) // 4, 0.0
    a, b, c, d = rows, rows[quarter:], rows[2 * quarter :], rows[3 * quarter :]
    for i in range(quarter):
        wa = wb = wc = wd = aa = bb = cc = dd = 0.0
        for j in range(width):
            xa, xb = np.float64(a[i, j]), np.float64(b[i, j])
            xc, xd = np.float64(c[i, j]), np.float64(d[i, j])
            wa, wb = wa + weights[j] * xa, wb + weights[j] * xb
            wc, wd = wc + weights[j] * xc, wd + weights[j] * xd
            aa, bb, cc, dd = aa + xa * xa, bb + xb * xb, cc + xc * xc, dd + xd * xd
        sa, sb = _slope(loss, wa, a[i, width]), _slope(loss, wb, b[i, width])
        sc, sd = _slope(loss, wc, c[i, width]), _slope(loss, wd, d[i, width])
        aa, bb, cc, dd = sa * sa * aa, sb * sb * bb, sc * sc * cc, sd * sd * dd
        if (aa <= 1.0) & (bb <= 1.0) & (cc <= 1.0) & (dd <= 1.0):
            squares += aa + bb + cc + dd
            for j in range(width):
                total[j] += sa * a[i, j] + sb * b[i, j] + sc * c[i, j] + sd * d[i, j]
            for part in range(4):
                done[i + part * quarter] = True
    return squares


@compiled
def _add_row(loss: int, row: Rows, weights: Floats, total: Floats) -> float:
    """Add one row's gradient, clipped if need be, and return its squared norm."""
    score = square = 0.0
    for j in range(len(weights)):
        feature = np.float64(row[j])
        score += feature * weights[j]
        square += feature * feature
    slope = _slope(loss, score, row[len(weights)])
    square *= slope * slope
    if not square < math.inf:
        return 0.0
    if square > 1.0:
        slope, square = slope / math.sqrt(square), 1.0
    for j in range(len(weights)):
        total[j] += slope * row[j]
    return square


@compiled
def _slope(loss: int, score: float, target: float) -> float:
    """The derivative of one row's loss with respect to its score."""
    if loss == LOGISTIC:
        return -target / (1.0 + _exp(target * score))
    if loss == HINGE:
        return -target if target * score < 1.0 else 0.0
    residual = score - target
    return math.copysign(1.0, residual) if abs(residual) > 1.0 else residual


@compiled
def _exp(x: float) -> float:
    """exp(x) to 15 digits, for x clipped to ±40. A call to the C library costs a third of a row."""
    x = 40.0 if x > 40.0 else -40.0 if x < -40.0 else x
    place = np.uint32(16.0 * x + 640.5 if x == x else 0.0)
    r = x - (np.float64(place) - 640.0) / 16.0
    square = r * r
    low = 1.0 + r + square * (1 / 2 + r * (1 / 6))
    high = 1 / 24 + r * (1 / 120) + square * (1 / 720 + r * (1 / 5040))
    return float(_EXP_TABLE[place] * (low + square * square * high))
