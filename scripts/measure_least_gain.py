"""Print the table "Few cases" of docs/reference/sharpness.md."""

import math
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from spurious import Holdout
from spurious.checks.means import Mean
from spurious.checks.schedule import Wallet

CASES, BROKEN = (100, 300, 1000, 3000), (0.0, 0.02, 0.05)
POWER, DRAWS, TRIALS = 0.9, 4000, 100
# Each way to ask: its level, and whether the screen must pass as well.
WAYS = {
    "first challenge": (Wallet(0.05).log_level, True),
    "forced": (Wallet(0.05).log_level, False),
    "after 3 undecided, forced": (Wallet(0.05, 3, 3, 3).log_level, False),
    "plain split": (math.log(0.05), False),
}


def outcomes(luck, broken, gain):
    """Return which cases the champion and the entry pass. On all the others they agree."""
    return 1.0 * (luck < broken), 1.0 * (luck >= 1 - broken - gain)


@cache
def passes(cases, losses, wins, log_level):
    place = np.arange(cases)
    old, new = 1.0 * (place < losses), 1.0 * (place >= cases - wins)
    evidence = Mean(gains := new - old, gains, -1.0, 1.0)
    return evidence.passes(0.0, log_level, evidence)


def power(luck, broken, gain, log_level, screened):
    """`luck` has an axis for the draws, one for the sealed and the open half, and one for cases."""
    halves = luck[:, : 1 + screened]
    counts = np.stack([side.sum(axis=2) for side in outcomes(halves, broken, gain)], axis=2)
    draws = counts.astype(int).tolist()
    return np.mean([all(passes(luck.shape[2], *half, log_level) for half in d) for d in draws])


def least_gain(luck, broken, log_level, screened):
    """Bisect, to a tenth of a point. The draws are shared, so power rises with the gain."""
    low, high = 0, 600
    while high - low > 1:
        middle = (low + high) // 2
        enough = power(luck, broken, middle / 1000, log_level, screened) >= POWER
        low, high = (low, middle) if enough else (middle, high)
    return high / 1000


def promotions(path, rng, cases, broken, gain):
    """Check a gain on new draws, through `Holdout.challenge`."""
    for seed in range(TRIALS):
        holdout = Holdout.create(path, metric="pass-rate", ids=range(cases), seed=seed)
        old, new = outcomes(rng.random(cases), broken, gain)
        holdout.challenge(old, name="old")
        yield holdout.challenge(new, name="new").promoted
        path.unlink()


def main():
    print(f"| Cases | Broken | {' | '.join(WAYS)} | promoted, of {TRIALS} |")
    print("|---" * (len(WAYS) + 3) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for cases in CASES:
            rng = np.random.default_rng(cases)
            luck = rng.random((DRAWS, 2, cases // 2), np.float32)
            for broken in BROKEN:
                gains = [least_gain(luck, broken, *way) for way in WAYS.values()]
                promoted = sum(promotions(Path(folder, "trial"), rng, cases, broken, gains[0]))
                cells = " | ".join(f"{100 * gain:.1f}" for gain in gains)
                print(f"| {cases:,} | {broken:.0%} | {cells} | {promoted} |", flush=True)


if __name__ == "__main__":
    main()
