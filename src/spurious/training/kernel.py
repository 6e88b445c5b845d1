"""The fused pass over the rows that every built-in linear loss shares."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from spurious.core.arrays import Floats, Rows
from spurious.core.compiled import THREADS, compiled

LOGISTIC, HINGE, HUBER, SOFTMAX = range(4)

# Each block is summed alone and in order, so the result does not depend on the thread count.
_BLOCK = 2048
# For less work than this, handing it to a thread costs more than it saves.
_CELLS_PER_SHARE = 400_000
# Beyond ±40, the logistic slope is within 10⁻¹⁷ of its limit.
_EXP_TABLE = np.exp(np.arange(-640, 641) / 16)


def gradient_sums(loss: int, rows: Rows, weights: Floats, threads: int = THREADS) -> Floats:
    """Return the sum of the rows' gradients, with the sum of their squared norms appended.

    A row is its features, then its target. A gradient longer than 1 (for softmax, √2) is shortened
    to that, and one that is not finite counts as zero.
    """
    blocks = -(-len(rows) // _BLOCK)
    sums = np.zeros((blocks, len(weights) + 1))
    # Threads draw shares from one queue, so one that starts late or runs slowly does less.
    share = -(-_CELLS_PER_SHARE // (_BLOCK * (len(weights) + 1)))
    starts = range(0, blocks, share)
    queue = iter(starts)

    def work() -> None:
        for first in queue:
            last = min(blocks, first + share)
            if loss == SOFTMAX:
                _sum_softmax(rows, weights.reshape(-1, rows.shape[1] - 1), first, last, sums)
            else:
                _sum_blocks(loss, rows, weights, first, last, sums)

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
def _sum_softmax(rows: Rows, given: Floats, first: int, last: int, sums: Floats) -> None:
    """Take four rows and two classes at a time, so that what is loaded is used again."""
    classes, width = given.shape
    padded = (width + 7) // 8 * 8  # With zeros, so that no loop ends in a slow remainder.
    x, slopes = np.zeros((4, padded)), np.zeros((4, classes))
    weights, total = np.zeros((classes, padded)), np.zeros((classes, padded))
    for k in range(classes):
        for j in range(width):
            weights[k, j] = given[k, j]
    targets, lengths, paired = np.zeros(4), np.zeros(4), classes - classes % 2
    for block in range(first, last):
        start, end = block * _BLOCK, min(len(rows), (block + 1) * _BLOCK)
        quarter, squares = (end - start + 3) // 4, 0.0
        total[:] = 0.0
        for i in range(start, start + quarter):
            for part in range(4):
                row, square = min(i + part * quarter, end - 1), 0.0
                for j in range(width):
                    x[part, j] = feature = np.float64(rows[row, j])
                    square += feature * feature
                targets[part] = rows[row, width] if i + part * quarter < end else -1.0
                lengths[part] = square
            for k in range(0, paired, 2):
                a = b = c = d = e = f = g = h = 0.0
                for j in range(padded):
                    v, w = weights[k, j], weights[k + 1, j]
                    a, b, c, d = a + v * x[0, j], b + v * x[1, j], c + v * x[2, j], d + v * x[3, j]
                    e, f, g, h = e + w * x[0, j], f + w * x[1, j], g + w * x[2, j], h + w * x[3, j]
                slopes[0, k], slopes[1, k], slopes[2, k], slopes[3, k] = a, b, c, d
                slopes[0, k + 1], slopes[1, k + 1], slopes[2, k + 1], slopes[3, k + 1] = e, f, g, h
            for k in range(paired, classes):
                a = b = c = d = 0.0
                for j in range(padded):
                    w = weights[k, j]
                    a, b, c, d = a + w * x[0, j], b + w * x[1, j], c + w * x[2, j], d + w * x[3, j]
                slopes[0, k], slopes[1, k], slopes[2, k], slopes[3, k] = a, b, c, d
            for part in range(4):
                top, mass, square, known = slopes[part, 0], 0.0, 0.0, False
                for k in range(1, classes):
                    top = max(top, slopes[part, k])
                for k in range(classes):
                    slopes[part, k] = _exp(slopes[part, k] - top)
                    mass += slopes[part, k]
                mass = 1.0 / mass
                for k in range(classes):
                    own = targets[part] == k
                    slopes[part, k] = slope = slopes[part, k] * mass - own
                    square, known = square + slope * slope, known | own
                square *= lengths[part]
                if not (known and square < math.inf):
                    square = 0.0
                    for k in range(classes):
                        slopes[part, k] = 0.0
                    for j in range(width):
                        x[part, j] = 0.0
                elif square > 2.0:
                    for k in range(classes):
                        slopes[part, k] *= math.sqrt(2.0 / square)
                    square = 2.0
                squares += square
            for k in range(classes):
                a, b, c, d = slopes[0, k], slopes[1, k], slopes[2, k], slopes[3, k]
                for j in range(padded):
                    total[k, j] += a * x[0, j] + b * x[1, j] + c * x[2, j] + d * x[3, j]
        for k in range(classes):
            for j in range(width):
                sums[block, k * width + j] = total[k, j]
        sums[block, -1] = squares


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
