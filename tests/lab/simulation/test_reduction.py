import gc
import zlib

import numpy as np
import pytest
from scipy.special import erf
from scipy.stats import fisher_exact
from support import allowed

from spurious import Answer, CompiledAnalyst, InputError, as_gradient_descent, play
from spurious.lab.majority.analyst import majority
from spurious.lab.simulation.bounds import REPLY_FACTOR, largest_error, largest_step_size
from spurious.lab.simulation.compiled_analyst import _Replay
from spurious.lab.simulation.derailing import derailed_at, on_slots, simulate, unit, with_means


def test_the_worked_path():
    scenario = with_means(lambda history: [0.4, -0.2, 0.0][len(history)], 3)
    end = simulate(scenario, 0.15)
    assert (end.replies, end.left_path) == ("+-+", None)
    assert 100 * end.point == pytest.approx([-10, -3, -2, 0, -1, -4, 0, -5, 0, 10], abs=1e-12)
    names = [(v, role) for v in ("", "+", "+-") for role in "apn"] + [("+-+", "a")]
    function, rows = CompiledAnalyst(scenario.analyst, 3, 0.15), np.array([0.01, 0.99])
    assert function.at({}).losses(rows) == pytest.approx(4 * 0.15 / 9)
    final = function.at(dict(zip(names, end.point, strict=True)))
    assert final.losses(rows) == pytest.approx(1 / 24)


def test_a_long_exact_run_has_the_predicted_norm():
    end = simulate(with_means(lambda history: 0.0, 1000), 0.01)
    assert (end.left_path, len(end.point)) == (None, 3001)
    assert np.linalg.norm(end.point) == pytest.approx(0.105830, abs=1e-6)


def bias_threshold(step, query, truth):
    """Make + look likelier when the mean is negative, and the other way round."""
    if step % 2 == 0:
        return 0 * truth
    return on_slots(query, query.dimension - 2, [-1, 1]) * np.sign(truth[-2] - truth[-1])


BLIND = {
    "exact": lambda step, query, truth: 0 * truth,
    "push old coordinates": lambda step, query, truth: on_slots(query, 0, [-1, 1, 0]),
    "bias the threshold": bias_threshold,
    "lower the current piece": lambda step, query, truth: on_slots(
        query, query.dimension - 2, [1, 1] if step % 2 else [0, 1]
    ),
    "shrink": lambda step, query, truth: -truth,
    "inflate the point": lambda step, query, truth: -query.point,
    "random": lambda step, query, truth: np.random.default_rng(step).normal(size=len(truth)),
}


@pytest.mark.parametrize("oracle", BLIND)
@pytest.mark.parametrize("rounds", [1, 2, 5, 58, 400])
def test_no_accurate_blind_oracle_leaves_the_path(oracle, rounds):
    accuracy = largest_error(rounds)

    def hashed(history):
        return zlib.crc32(history.encode()) / 2**31 - 1

    for mean_after in [
        lambda history: 0.0,
        lambda history: (-1.0) ** len(history),
        hashed,
        lambda history: 3 * accuracy * hashed(history),
    ]:
        end = simulate(
            with_means(mean_after, rounds),
            largest_step_size(rounds),
            lambda *view: accuracy * unit(BLIND[oracle](*view)),
        )
        assert (end.left_path, len(end.replies)) == (None, rounds)
        assert np.linalg.norm(end.point) < 1
        for t, reply in enumerate(end.replies):
            assert int(reply + "1") * mean_after(end.replies[:t]) >= -REPLY_FACTOR * accuracy


@pytest.mark.parametrize(("mean", "reply"), [(2.12e-3, "-"), (2.13e-3, "+")])
def test_the_reply_accuracy_is_tight(mean, reply):
    end = simulate(
        with_means(lambda history: mean, 58), 0.1, lambda *view: 1e-3 * unit(bias_threshold(*view))
    )
    assert end.replies == reply * 58


@pytest.mark.parametrize(("accuracy", "failing"), [(1e-2, 7), (1e-3, 60), (1e-4, 590)])
def test_a_blind_oracle_first_derails_just_past_the_proved_length(accuracy, failing):
    def left_path(rounds):
        return derailed_at(rounds, accuracy, largest_step_size(rounds))

    assert accuracy > largest_error(failing)
    assert left_path(failing - 1) is None
    assert left_path(failing) == 2 * failing


@pytest.mark.parametrize(
    ("rounds", "sigma", "reference", "runs"),
    [
        (100, 0.0015, 0, 30),
        (100, 0.003, 3, 30),
        (100, 0.005, 29, 30),
        (1000, 0.0004, 0, 8),
        (1000, 0.001, 4, 8),
        (1000, 0.002, 8, 8),
    ],
)
def test_noise_on_every_slot_derails_at_the_measured_rate(rounds, sigma, reference, runs):
    rng, scenario = np.random.default_rng(0), with_means(lambda history: 0.0, rounds)
    ends = [
        simulate(scenario, 0.01, lambda step, query, truth: rng.normal(0, sigma, len(truth)))
        for _ in range(runs)
    ]
    left = [end for end in ends if end.left_path]
    table = [[len(left), runs - len(left)], [reference, runs - reference]]
    assert fisher_exact(table).pvalue > 0.01
    assert all(len(end.replies) == (end.left_path - 1) // 2 for end in left)


def test_too_long_a_step_is_reported_where_the_projection_acts():
    """After t queries ‖w‖ = η√(t + 8)/3, which for η = 0.6 reaches 1 at t = 17."""
    assert simulate(with_means(lambda history: 0.0, 100), 0.6).left_path == 2 * 17 + 1


def test_an_oracle_is_handed_nothing_that_reaches_the_analyst():
    query = next(as_gradient_descent(majority(5), 0.1).analyst(0))
    frontier, seen = [query], set()
    while frontier:
        item = frontier.pop()
        assert not isinstance(item, CompiledAnalyst | _Replay)
        assert not callable(item)
        seen.add(id(item))
        frontier += [
            x for x in gc.get_referents(item) if id(x) not in seen and not isinstance(x, type)
        ]


def last_odd_errors(oracle, rows, rounds, runs, adaptive=True):
    scenario = as_gradient_descent(majority(rounds - 1, adaptive=adaptive), 0.03)
    games = [play(scenario, oracle, rows=rows, seed=seed) for seed in range(runs)]
    assert all(game.result.left_path is None for game in games)
    return np.array([game.errors[-2] for game in games])


@pytest.mark.parametrize(
    ("rows", "rounds", "runs", "mean", "spread"),
    [(101, 100, 20, 0.274, 0.033), (101, 1000, 4, 0.466, 0.007), (1001, 1000, 4, 0.272, 0.011)],
)
def test_full_batch_descent_overfits_as_predicted(rows, rounds, runs, mean, spread):
    errors = last_odd_errors("empirical", rows, rounds, runs)
    for expected in (mean, 0.4714 * erf(np.sqrt((rounds - 1) / (np.pi * rows)))):
        assert errors.mean() == pytest.approx(expected, abs=4 * spread / np.sqrt(runs))


def test_fresh_batches_and_a_deaf_analyst_do_not_overfit():
    half_normal_mean = 0.4714 * np.sqrt(2 / (np.pi * 101))
    for errors in (
        last_odd_errors("split", 101 * 200, 100, 20),
        last_odd_errors("empirical", 101, 100, 20, adaptive=False),
    ):
        assert errors.mean() == pytest.approx(half_normal_mean, abs=4 * 0.0283 / np.sqrt(20))


def test_guess_and_check_rejects_the_overfitted_step_and_keeps_its_certificate():
    scenario = as_gradient_descent(majority(199), 0.03)
    games = [play(scenario, "guess-and-check", rows=4000, seed=seed) for seed in range(20)]
    assert sum(game.violated for game in games) <= allowed(20)
    for game in games:
        ordinary = game.radii[:-2:2]
        assert len(game) == 400
        assert np.median(ordinary) < 0.8 / 5  # Those gradients have norm √6/3.
        assert game.radii[-2] > 1.5 * ordinary[0]
    # The overfitted step errs by 1.24 ± 0.10 first radii, so by less than one in 1 game of 100.
    assert sum(game.errors[-2] <= game.radii[0] for game in games) <= allowed(20, 0.01)
    # An ordinary step that is rejected widens all later ones.
    assert sum(np.count_nonzero(np.diff(g.radii[:-2:2]) > 0.02) for g in games) < 0.01 * 20 * 199


def test_a_reply_is_read_from_the_second_gradient():
    dialogue = as_gradient_descent(with_means(lambda history: 0.5, 1), 0.1).analyst(0)
    next(dialogue)
    dialogue.send(Answer([2 / 3, -1 / 2, -1 / 6]))
    with pytest.raises(StopIteration) as stop:
        dialogue.send(Answer([0, 0.1, 0.2, 0]))
    assert stop.value.value.replies == "-"


@pytest.mark.parametrize("point", [[1.0, 1.0], [np.nan]])
def test_a_point_with_unopened_slots_or_nan_is_refused(point):
    with pytest.raises(InputError, match="opened so far"):
        CompiledAnalyst(majority(3).analyst, 4, 0.1)(np.array(point))


def test_the_worst_fresh_step_is_only_sampling_error():
    scenario = as_gradient_descent(majority(99), 0.03)
    worst = [play(scenario, "split", rows=101 * 200, seed=s).errors.max() for s in range(20)]
    assert np.mean(worst) == pytest.approx(0.13, abs=4 * np.std(worst) / np.sqrt(20))
