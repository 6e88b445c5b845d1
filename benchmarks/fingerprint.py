"""The compiled fingerprinting attack against a plain NumPy one, in the same game loop."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import spurious
from benchmarks.measure import Ratio, peak_bytes, seconds
from spurious.lab.fingerprint.analyst import USERS_PER_ROW, fingerprint

ORACLE = partial(spurious.GaussianOracle, sigma=0.3)


def pads(keys, time):
    word = keys + np.uint64((1 + time // 64) * 0x9E3779B97F4A7C15 % 2**64)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((word ^ (word >> np.uint64(31))) >> np.uint64(time % 64)) & np.uint64(1) == 1


@dataclass(frozen=True, eq=False)
class PlainQuery(spurious.Query):
    time: int
    cipher: np.ndarray
    active: np.ndarray

    def values(self, rows):
        users, keys = rows.T
        return (self.active[users] * (2.0 * (self.cipher[users] ^ pads(keys, self.time)) - 1))[
            :, None
        ]

    def mean(self, rows):
        return self.values(rows).mean(axis=0)


def plain_fingerprint(rows, rounds, seed):
    users = USERS_PER_ROW * rows
    keys = np.random.default_rng(seed).integers(2**64, size=users, dtype=np.uint64)
    table, truth = np.column_stack([np.arange(users, dtype=np.uint64), keys]), np.zeros(1)

    def analyst(seed):
        rng = np.random.default_rng(seed)
        scores, active, variance = np.zeros(users), np.ones(users, bool), 0.0
        for time in range(rounds):
            bias = rng.uniform(-1, 1)
            heads = rng.random(users) < (1 + bias) / 2
            signs = 2.0 * heads - 1
            truth[0] = (signs * active).mean()
            answer = yield PlainQuery(time, (heads ^ pads(keys, time)) & active, active)
            residual = min(0.5, max(-0.5, answer.value[0] - active.mean() * bias))
            scores += active * (residual * (signs - bias))
            variance += residual**2 * (1 - bias**2)
            active = active & (scores <= 3 * np.sqrt(variance))

    def draw(count, rng):
        return table[rng.integers(users, size=count)]

    return spurious.Scenario(draw, analyst, spurious.Plan(rounds), lambda query: truth)


def game(attack, users, rounds):
    rows = users // USERS_PER_ROW
    return partial(spurious.play, partial(attack, rows, rounds), ORACLE, rows=rows)


def run():
    for users, rounds, target in [(2048, 5000, 5), (32_768, 1000, 8)]:
        plain, compiled = seconds(
            *(game(a, users, rounds) for a in (plain_fingerprint, fingerprint)), turns=15
        )
        name = f"fingerprint rounds a second / plain NumPy, {users:,} users"
        yield Ratio(name, plain / compiled, at_least=target)
    short, long = (peak_bytes(game(fingerprint, 32_768, rounds)) for rounds in (500, 5000))
    yield Ratio("fingerprint memory, 10 times the rounds", long / short, at_most=2)
