"""The monitor: the reference run, its level, what it refuses and what it keeps secret."""

import copy
import math
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import allowed

from spurious import BudgetExhausted, Holdout, InputError, Monitor
from spurious.bounds.dirichlet import lower_bound
from spurious.training.progress.certify import Checkpoints, certify

RUN = np.array(
    [
        [0.9, 0.7, 0.8, 0.6],
        [0.5, 0.6, 0.4, 0.5],
        [0.2, 0.4, 0.1, 0.5],
        [0.1, 0.5, 0.1, 0.52],
        [0, 0.9, 0, 0.8],
    ]
)


def reference(**more):
    checkpoints = Checkpoints(range(5), RUN.__getitem__, lambda t: np.tile(RUN[t], 100))
    return certify(checkpoints, math.log(0.05), confidence=0.95, cap=1.0, **more)


def watched(losses, **declared):
    monitor = Monitor(losses.shape[1], **declared)
    for row in losses:
        monitor.record(row)
    return monitor


def curve(rows=2000, seed=0):
    """Losses that fall until checkpoint 10, and then rise."""
    rng, t = np.random.default_rng(seed), np.arange(31)[:, None]
    return rng.exponential(size=rows) * (0.3 + 0.004 * (t - 10) ** 2 * np.where(t < 10, 1, 0.1))


def test_the_reference_run():
    report = reference()
    assert (report.chosen, report.window, report.contenders) == (2, (2, 3), (2, 3))
    assert (report.loss.low, report.loss.high) == pytest.approx((0.281532, 0.319915), abs=2e-5)
    assert report.regret == pytest.approx(0.00847153, abs=2e-5)
    assert np.array(report.chain) == pytest.approx(
        np.array([(0, 1, 0.223415), (1, 2, 0.176368)]), abs=2e-5
    )
    assert (report.gain, report.overfit) == pytest.approx((0.408764, 0.0825138), abs=2e-5)
    bounds = [lower_bound(np.tile(RUN[t] - RUN[2], 100), -1, math.log(0.0125)) for t in (0, 1, 4)]
    assert bounds == pytest.approx([0.415773, 0.180710, 0.0896605], abs=2e-5)


def test_a_known_reach_sharpens_the_bounds():
    near = reference(reach=lambda i, j: np.abs(RUN[i] - RUN[j]).max())
    assert near.regret < reference().regret / 2


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 8), st.sampled_from([2, 9, 300]))
def test_the_window_and_regret_are_those_of_every_bound_in_full(seed, count, rows):
    rng = np.random.default_rng(seed)
    losses = np.float32(rng.random((count, rows)) * rng.uniform(0.5, 1, (count, 1)))
    monitor = watched(losses)
    report, sealed = monitor.close(clip=1), np.delete(losses, monitor.open_rows(), 1).astype(float)
    bounds = [lower_bound(row - sealed[report.chosen], -1, math.log(0.0125)) for row in sealed]
    bounds[report.chosen] = 0
    assert report.contenders == tuple(np.flatnonzero(np.array(bounds) <= 0))
    assert report.regret == pytest.approx(-min(bounds), rel=1e-3)
    assert report.loss.low <= report.loss.value <= report.loss.high


def is_wrong(report, truth):
    chosen, best = truth[report.chosen], int(np.argmin(truth))
    return not (
        report.loss.low <= chosen <= report.loss.high
        and best in report.contenders
        and chosen - truth[best] <= report.regret
        and report.gain <= truth[0] - chosen
        and report.overfit <= truth[-1] - chosen
        and all(gain <= truth[i] - truth[j] for i, j, gain in report.chain)
    )


def test_coin_flip_checkpoints_fool_a_plain_interval_and_not_the_monitor():
    rng, games, wrong, naive = np.random.default_rng(0), 150, 0, 0
    for _ in range(games):
        losses = rng.integers(2, size=(50, 400))
        wrong += is_wrong(watched(losses).close(clip=1), np.full(50, 0.5))
        naive += 0.5 - losses.mean(axis=1).min() > 1.96 * 0.5 / 20
    assert wrong <= allowed(games) < games / 2 < naive


def test_steady_progress_that_rare_rows_reverse():
    rng, games, wrong, naive, t = np.random.default_rng(1), 300, 0, 0, np.linspace(0, 1, 6)[:, None]
    for _ in range(games):
        losses = np.where(rng.random(400) < 0.006, 0.01 + 0.99 * t, 0.01 - 0.005 * t)
        truth = 0.006 * (0.01 + 0.99 * t[:, 0]) + 0.994 * (0.01 - 0.005 * t[:, 0])
        wrong += is_wrong(watched(losses).close(clip=1), truth)
        fall = losses[0] - losses[-1]
        naive += fall.mean() > 1.96 * fall.std() / 20
    assert wrong <= allowed(games, 0.01) < naive


def test_the_report_shows_where_progress_turned_spurious(tmp_path):
    monitor = Monitor(2000)
    for step, losses in enumerate(curve()):
        steering = monitor.record(losses, training_loss=1 / (1 + step))
    assert steering == pytest.approx(losses[monitor.open_rows()].mean())
    right = np.arange(2000) % 4 > 0
    report = monitor.close(scores=right)
    assert (report.chosen, monitor.best, report.open_rows) == (10, 10, 500)
    assert 0 < report.window[0] < 10 < report.window[1] < 30
    assert report.score.low < 0.75 < report.score.high
    assert all(
        words in str(report) for words in ("Use checkpoint 10", "Real progress", "Overfitting")
    )
    report.write_page(tmp_path / "r.html")
    assert "data:image/svg+xml" in (tmp_path / "r.html").read_text()


def test_odd_sealed_losses_change_nothing_until_the_close():
    losses, seen = curve(), []
    sealed = np.setdiff1d(np.arange(2000), Monitor(2000).open_rows())
    for odd in (None, np.nan, -5.0, 1e300, np.inf):
        if odd is not None:
            losses[:, sealed[:1400]] = odd
        with warnings.catch_warnings(action="error"):
            monitor = Monitor(2000)
            steering = [monitor.record(row) for row in losses]
            report = monitor.close()
        seen.append((steering, report.chosen, report.cap, report.open_losses, report.capped))
        assert odd is None or report.loss.value == pytest.approx(
            0 if odd < 0 else report.cap, abs=0.2
        )
    assert seen == [seen[0]] * 5


def test_the_cap_comes_from_the_open_rows_or_is_asked_for():
    assert watched(np.full((2, 40), 0.3)).close().cap == 0.3
    assert watched(np.array([[4.01] * 40, [0.3] * 40])).close().cap == 4.1
    for value in (0, np.nan):
        monitor = watched(np.full((2, 40), value))
        with pytest.raises(InputError, match="clip="):
            monitor.close()
        assert monitor.close(clip=2).loss.value == (2 if value else 0)


@pytest.mark.parametrize(
    ("losses", "words"),
    [
        (0.5, "not their mean"),
        (np.ones(39), r"40 rows.*\(39,\)"),
        (np.ones((40, 3)), "tokens"),
        (["secret"] * 40, "must be numbers"),
        ([np.ones(32), np.ones(8)], "must be numbers"),
        (-np.ones(40), "negative"),
    ],
)
def test_what_is_not_a_loss_for_each_row_is_refused(losses, words):
    monitor = Monitor(40)
    with pytest.raises(InputError, match=words) as caught:
        monitor.record(losses)
    assert (monitor.checkpoints, caught.value.__context__) == (0, None)
    with pytest.raises(InputError, match="record"):
        monitor.close()


def test_it_resumes_with_its_split_and_closes_once(tmp_path):
    losses, path = curve(), tmp_path / "run.monitor"
    expected = watched(losses, seed=3).close()
    first = watched(losses[:7], seed=3)
    first.save(path)
    for resumed in (pickle.loads(pickle.dumps(first)), copy.deepcopy(first), Monitor.load(path)):
        for row in losses[7:]:
            resumed.record(row)
        assert resumed.close() == resumed.close() == expected
    for closed in (resumed, Monitor.load(path)):
        assert closed.close() == expected
        with pytest.raises(BudgetExhausted):
            closed.close(3)
        with pytest.raises(BudgetExhausted):
            closed.record(losses[0])
    stored = path.read_bytes()
    path.write_bytes(stored[:50_000] + bytes([stored[50_000] ^ 1]) + stored[50_001:])
    with pytest.raises(InputError, match="damaged"):
        Monitor.load(path)


def test_a_file_of_version_1_opens(tmp_path):
    (path := tmp_path / "a").write_bytes(
        (Path(__file__).parent / "stored/run-v1.monitor").read_bytes()
    )
    monitor = Monitor.load(path)
    assert (monitor.rows, monitor.checkpoints, monitor.best) == (100, 31, 10)
    assert monitor.close().loss.value == pytest.approx(
        np.delete(curve(100)[10], monitor.open_rows()).clip(0, monitor.close().cap).mean()
    )


def test_its_split_is_a_holdouts(tmp_path):
    holdout = Holdout.create(tmp_path / "a", np.arange(101) % 2, open_share=0.25, seed=7)
    assert holdout.open_rows().tolist() == Monitor(101, seed=7).open_rows().tolist()


def test_a_second_close_does_not_pass_off_the_first_scores_as_others(tmp_path):
    monitor, right = watched(curve(100)), np.arange(100) % 4 > 0
    monitor.save(tmp_path / "a")
    report = monitor.close(scores=right)
    for closed in (monitor, Monitor.load(tmp_path / "a")):
        assert closed.close(report.chosen, scores=right) == report
        with pytest.raises(BudgetExhausted):
            closed.close(scores=~right)


@pytest.mark.parametrize("asked", [{"chosen": "best"}, {"chosen": 1.5}, {"clip": 1e200}])
def test_a_bad_question_spends_nothing(asked):
    monitor = watched(curve(100))
    with pytest.raises(InputError, match=next(iter(asked))):
        monitor.close(**asked)
    assert monitor.close().chosen == 10


def test_the_report_says_when_it_is_about_losses_raised_to_zero():
    losses = curve(400)
    losses[:, np.setdiff1d(np.arange(400), Monitor(400).open_rows())] -= 0.1
    assert "raised to 0" not in str(watched(losses).close())
    assert "raised to 0" in str(watched(curve(400) - 0.1).close())
