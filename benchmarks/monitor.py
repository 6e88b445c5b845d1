"""What a monitor adds to a training loop. Needs LightGBM."""

import copy
import tracemalloc

import lightgbm as lgb
import numpy as np

import spurious
from benchmarks.measure import Ratio, seconds
from spurious.integrations.lightgbm import MonitorCallback
from spurious.tables.embedded import flights

LOSSES, ROUNDS, ROWS = 1_000_000, 200, 10_000


def recording():
    for kind, name in ((np.float32, "single"), (np.float64, "double")):
        losses = np.random.default_rng(0).exponential(size=LOSSES).astype(kind)
        monitor, copies = spurious.Monitor(LOSSES), []
        # The copies are kept, as the monitor's are, so that both sides pay for new memory.
        recorded, copied = seconds(
            lambda monitor=monitor, losses=losses: monitor.record(losses),
            lambda copies=copies, losses=losses: copies.append(losses.copy()),
            repeats=5,
        )
        yield Ratio(
            f"`record`, {LOSSES:,} losses, {name} precision / a copy", recorded / copied, 10
        )
    tracemalloc.start()
    for _ in range(10):
        monitor.record(losses)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    yield Ratio("bytes that `record` keeps, for each row", round(kept / (10 * LOSSES), 2), 4)


def closing():
    table = flights()
    numbers = ["month", "day", "scheduled_departure", "distance", "departure_delay"]
    X = np.column_stack(
        [table.column(name).numbers() for name in numbers]
        + [table.column(name).distinct()[1] for name in ("carrier", "origin")]
    )
    y = table.column("late").text() == "yes"
    params = {"objective": "binary", "metric": "None", "n_jobs": 1, "verbose": -1}

    def train(**watching):
        lgb.train(params, lgb.Dataset(X[:ROWS], y[:ROWS]), ROUNDS, **watching)

    def watched():
        monitor, validation = spurious.Monitor(ROWS), lgb.Dataset(X[-ROWS:], y[-ROWS:])
        train(valid_sets=[validation], callbacks=[MonitorCallback(monitor)])
        return monitor

    monitor = watched()
    trained, closed, both = seconds(train, lambda: copy.copy(monitor).close(), watched)
    size = f"{ROUNDS} checkpoints of {ROWS:,} rows"
    yield Ratio(f"`close`, {size} / {ROUNDS} rounds of LightGBM on one thread", closed / trained, 3)
    yield Ratio("those rounds with `MonitorCallback` / with no validation set", both / trained)


def run():
    yield from recording()
    yield from closing()
