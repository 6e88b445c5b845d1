"""The per-round work of interactive fingerprinting: pads, fresh signs and scores."""

import math

import numpy as np
from numpy.typing import NDArray

from spurious.core.arrays import Floats, Rows
from spurious.core.compiled import compiled

Words = NDArray[np.uint64]
Signs = NDArray[np.int8]

# The columns of the table that holds each block's state between rounds.
BIAS, ACTIVE, VARIANCE, ANSWER_TREND, BIAS_TREND = range(5)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)


@compiled
def pad_word(key: np.uint64, index: int) -> np.uint64:
    """Return word `index` of the SplitMix64 stream that starts at `key`. Not cryptography."""
    word = key + np.uint64(index) * _GOLDEN
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@compiled
def pad_words(keys: Words, index: int) -> Words:
    words = np.empty(len(keys), np.uint64)
    for user in range(len(keys)):
        words[user] = pad_word(keys[user], index)
    return words


@compiled
def _value(cipher: Signs, time: int, user: np.uint64, key: np.uint64) -> int:
    """Decrypt one row. Someone outside the population has the value 0."""
    if user >= np.uint64(len(cipher)):
        return 0
    pad = (pad_word(key, 1 + time // 64) >> np.uint64(time % 64)) & _ONE
    return int(cipher[user]) * (1 - 2 * int(pad))


@compiled
def decrypt(cipher: Signs, time: int, rows: Rows) -> Floats:
    values = np.empty(len(rows))
    for row in range(len(rows)):
        values[row] = _value(cipher, time, rows[row, 0], rows[row, 1])
    return values


@compiled
def decrypted_mean(cipher: Signs, time: int, rows: Rows) -> Floats:
    total = 0
    for row in range(len(rows)):
        total += _value(cipher, time, rows[row, 0], rows[row, 1])
    return np.full(1, total / len(rows))


@compiled
def advance(
    answers: Floats,
    time: int,
    seed: int,
    limit: float,
    deviations: float,
    threshold: float,
    centre_slope: bool,
    state: Floats,
    scores: NDArray[np.float32],
    signs: Signs,
    pads: Words,
    cipher: Signs,
) -> Floats:
    """Score each block's last answer and accuse; then draw and encrypt round `time`'s signs.

    A user is accused, and has the sign 0 from then on, once its score exceeds both `threshold`
    and `deviations` times the standard deviation of an innocent score. Returns the blocks'
    population means for the new round.
    """
    blocks, size = scores.shape
    means = np.empty(blocks)
    words = np.empty(size // 4 + 2, np.uint64)
    chances = words.view(np.uint16)
    shift = np.uint64(time % 64)
    for block in range(blocks):
        own, score, sign, pad = state[block], scores[block], signs[block], pads[block]
        if time:
            bias, answer = own[BIAS], min(1.0, max(-1.0, answers[block]))
            slope = own[ANSWER_TREND] / own[BIAS_TREND] if centre_slope else own[ACTIVE]
            residual = min(limit, max(-limit, answer - slope * bias))
            own[ANSWER_TREND] += (answer * bias - own[ANSWER_TREND]) / 16
            own[BIAS_TREND] += (bias * bias - own[BIAS_TREND]) / 16
            own[VARIANCE] += residual * residual * (1 - bias * bias)
            bar = np.float32(max(threshold, deviations * math.sqrt(own[VARIANCE])))
            gain, offset = np.float32(residual), np.float32(residual * bias)
            for user in range(size):
                weight = np.float32(sign[user])
                new = score[user] + gain * weight - offset * weight * weight
                score[user] = new
                sign[user] = 0 if new > bar else sign[user]

        stream = pad_word(np.uint64(seed), time * blocks + block)
        for index in range(len(words)):
            words[index] = pad_word(stream, index)
        cut = chances[len(chances) - 1]
        own[BIAS] = cut / 32768 - 1
        total, active = np.int32(0), np.int32(0)
        for user in range(size):
            live = np.int8(sign[user] != 0)
            sign[user] = live if chances[user] < cut else -live
            total = np.int32(total + sign[user])
            active = np.int32(active + live)
        hidden = cipher[block * size : (block + 1) * size]
        for user in range(size):
            hidden[user] = -sign[user] if (pad[user] >> shift) & _ONE else sign[user]
        own[ACTIVE], means[block] = active / size, total / size
    return means
