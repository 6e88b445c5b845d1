"""Set the holdout beside "tune on half, test once on the rest" (docs/reference/holdout.md)."""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np

from spurious.checks.schedule import Wallet
from spurious.holdout.planning import least_gain
from spurious.reports.numbers import upward

TESTS = Path(__file__).parent.parent / "tests"
HALF, DISAGREEMENT, FAILURE_PROB, VERDICTS, LOOPS = 2500, 0.06, 0.05, 10, 200


def least_gains():
    """Print the least gain that the last of the verdicts finds 4 times in 5."""

    def plain(rows, verdicts):
        return upward(least_gain([rows], DISAGREEMENT, math.log(FAILURE_PROB / verdicts)), 3)

    def holdout(undecided, checks):
        schedule = Wallet(FAILURE_PROB)
        for check in range(checks):  # The latest positions cost the most.
            schedule = schedule.after(certified=check < checks - undecided)
        screened, forced = (
            least_gain([HALF] * parts, DISAGREEMENT, schedule.log_level) for parts in (2, 1)
        )
        return f"{upward(screened, 3)}, forced {upward(forced, 3)}"

    print("one verdict: split", plain(HALF, 1), "holdout", holdout(0, 0))
    print(f"{VERDICTS} verdicts fixed together: split", plain(HALF, VERDICTS))
    print(f"{VERDICTS} verdicts in turn: split", plain(HALF // VERDICTS, VERDICTS))
    for undecided in range(VERDICTS):
        print(f"  holdout, {undecided} undecided:", holdout(undecided, VERDICTS - 1))


def tuning_loops(folder):
    """Print how many of the test suite's tuning loops end in a false statement."""
    sys.path += [str(TESTS), str(TESTS / "holdout")]
    import test_statistics as loops

    _, labels, ridge = loops.population()
    for metric in ("accuracy", "brier"):
        ours = reused = split = 0
        for seed in range(LOOPS):
            run = loops.tuning_loop(
                folder, metric, seed, 2, force=seed % 2 == 1, close_on_gain=seed % 4 < 2
            )
            ours, reused = ours + run.wrong, reused + run.plain_wrong
            rng = np.random.default_rng(seed)
            tune, test = np.split(rng.integers(len(labels), size=loops.ROWS), 2)
            *_, tuned = ridge, *loops.climb(metric, ridge, tune, rng, 2)
            split += loops.plain_test_is_wrong(metric, ridge, tuned, test)
        print(f"{metric}, of {LOOPS}: holdout {ours}, split {split}, no split {reused}")


least_gains()
with tempfile.TemporaryDirectory() as scratch:
    tuning_loops(Path(scratch))
