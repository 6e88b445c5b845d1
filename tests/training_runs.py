"""Real training runs, with a table as the population, so that every true loss is known exactly.

Each run trains once, on 4,000 rows drawn with replacement, and gives every checkpoint's log loss
on every row of the table. A trial then draws a validation set in the same way.
"""

from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import torch
from support import health_insurance

from spurious import Monitor
from spurious.tables.embedded import flights


@cache
def population(name):
    if name == "HI":
        frame = health_insurance()
        features, y = frame.drop(columns="whi"), frame["whi"] == "yes"
    else:
        column = flights().column
        numbers = ["month", "day", "scheduled_departure", "distance", "departure_delay"]
        features = pd.DataFrame(
            {name: column(name).numbers() for name in numbers}
            | {name: column(name).text() for name in ("carrier", "origin")}
        )
        y = column("late").text() == "yes"
    X = pd.get_dummies(features).to_numpy(float)
    training = np.random.default_rng(0).integers(len(X), size=4000)
    return np.float32((X - X.mean(axis=0)) / X.std(axis=0)), np.array(y, np.float32), training


def log_losses(margins, y):
    return np.float32(np.logaddexp(0, (1 - 2 * y) * np.array(margins)))


@cache
def mlp(name):
    """Two hidden layers of 64, with Adam, untrained and after each of 100 epochs."""
    X, y, training = map(torch.tensor, population(name))
    torch.set_num_threads(1)
    torch.manual_seed(0)
    nn, margins = torch.nn, []
    hidden = nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
    model = nn.Sequential(*hidden, nn.Linear(64, 1), nn.Flatten(0))
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(101):
        with torch.no_grad():
            margins.append(model(X).numpy())
        for batch in training[torch.randperm(len(training))].split(128):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(X[batch]), y[batch]).backward()
            optimizer.step()
    return log_losses(margins, y.numpy())


@cache
def trees(name):
    """The training rows' base rate, and then each of 100 rounds of LightGBM at its defaults."""
    X, y, training = population(name)
    params = {"objective": "binary", "n_jobs": 1, "verbose": -1}
    model = lgb.train(params, lgb.Dataset(X[training], y[training]), 100)
    steps = [model.predict(X, k, 1, raw_score=True, n_jobs=1) for k in range(100)]
    rate = y[training].mean()
    return log_losses([np.full(len(y), np.log(rate / (1 - rate))), *np.cumsum(steps, axis=0)], y)


def trials(losses, rows, count, *, among=None):
    """Return a table of how each report did. `among` restricts the draw to those rows."""
    rng, uncapped, found = np.random.default_rng(1), losses.mean(axis=1, dtype=float), []
    capped = cache(lambda cap: np.minimum(losses, cap).mean(axis=1, dtype=float))
    for _ in range(count):
        drawn = losses[:, rng.choice(losses.shape[1] if among is None else among, rows)]
        monitor = Monitor(rows)
        for checkpoint in drawn:
            monitor.record(checkpoint)
        report = monitor.close()
        truth, ordinary = capped(report.cap), drawn.mean(axis=1).argmin()
        chosen, plain = truth[report.chosen], drawn[ordinary]
        right = (
            report.loss.low <= chosen <= report.loss.high
            and truth.argmin() in report.contenders
            and chosen - truth.min() <= report.regret
            and report.gain <= truth[0] - chosen
            and report.overfit <= truth[-1] - chosen
            and all(gain <= truth[i] - truth[j] for i, j, gain in report.chain)
        )
        error = 1.96 * plain.std() / np.sqrt(rows)
        found.append(
            {
                "wrong": not right,
                "share": report.gain / (truth[0] - truth.min()),
                "behind": uncapped[report.chosen] - uncapped[ordinary],
                "best": truth.argmin(),
                "from": report.window[0],
                "to": report.window[1],
                "regret": report.regret,
                "rise": truth[-1] - chosen,
                "alarm": report.overfit > 0,
                "wider": (report.loss.high - report.loss.low) / (2 * error),
                "plain misses": abs(plain.mean() - uncapped[ordinary]) > error,
            }
        )
    return pd.DataFrame(found)
