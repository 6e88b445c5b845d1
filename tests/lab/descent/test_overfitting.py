import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spurious
from spurious.core.query import GradientQuery
from spurious.lab.descent.bounds import stable_schedule
from spurious.lab.descent.overfitting import Overfitting, overfitting_floor, scenario

LABELS = np.arange(4)
SUBSETS = np.array(list(itertools.product([0, 1], repeat=4)))


def by_definition(query, point):
    """Each label's loss, with the maximum over every subset and a spare z of 0 for each."""
    y, u, z = point[0], point[1:5], point[5:]
    members = query.sets[query.set_of]
    peak = max((SUBSETS @ u / 8).max(), (members @ u / 8 - z).max())
    norms = [np.linalg.norm(z[members[:, x] == 1].clip(0)) for x in LABELS]
    return (np.abs(y - (LABELS + 0.5) / 4) + u - u.mean() + peak + norms) / 2


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([1e-160, 0.01, 0.3]))
def test_the_lazy_function_is_the_defined_one_convex_and_one_lipschitz(seed, scale):
    rng, function, dimension = np.random.default_rng(seed), Overfitting(4, 24), 5
    for _ in range(12):
        point = rng.normal(0, scale, dimension)
        point[5:] += scale * rng.integers(3)  # So that new and stored pieces both win.
        query = function(point)
        losses, slopes = query.losses(LABELS), query.gradients(LABELS)
        assert losses == pytest.approx(by_definition(query, query.point), abs=1e-14)
        assert np.linalg.norm(slopes, axis=1).max() <= 1
        for size in (1e-4, 0.5):
            move = rng.normal(0, size, query.dimension)
            assert np.all(
                losses + slopes @ move <= by_definition(query, query.point + move) + 1e-14
            )
        rows = rng.integers(4, size=7)
        for fast, plain in zip(
            query.moments(rows), GradientQuery.moments(query, rows), strict=True
        ):
            assert fast == pytest.approx(plain, abs=1e-14)
        assert losses.mean() >= 1 / 8
        dimension = query.dimension


def test_the_minimum_and_the_start_are_as_stated():
    function = Overfitting(32, 2)
    assert function.excess_risk(np.zeros(33)) == pytest.approx(1 / 8)
    assert function.excess_risk(0.5 * np.eye(33)[0]) == pytest.approx(0)


@pytest.mark.parametrize(
    ("rows", "steps", "step_size"), [(64, 64, 1 / 8), (20, 3, 0.1), (9, 90, 0.01)]
)
def test_the_floor_is_what_fresh_rows_pay_for_the_walk(rows, steps, step_size):
    asked = []
    game = spurious.play(
        scenario(4 * rows, steps, step_size),
        "empirical",
        rows=rows,
        watch=lambda query, *_: asked.append(query),
    )
    average = np.mean([np.pad(q.point, (0, steps - t - 1)) for t, q in enumerate(asked)], axis=0)
    members = asked[-1].sets[asked[-1].set_of]
    paid = np.sqrt(average[1 + 4 * rows :] ** 2 @ members).mean() / 2
    finish = game.result
    assert not finish.projected
    assert finish.raised_share >= 3 / 4
    assert paid == pytest.approx(overfitting_floor(steps, step_size, finish.raised_share))
    assert finish.excess_risk >= paid
    assert game.errors[2:].min() >= finish.raised_share / 2


def assert_mean_excess(expected, oracle, size, rows, steps, step_size, trials):
    """The expected figure is itself a mean of up to 20 samples, given to two or three digits."""
    game = scenario(4 * size, steps, step_size)
    risks = [
        spurious.play(game, oracle, rows=rows, seed=s).result.excess_risk for s in range(trials)
    ]
    error = np.std(risks, ddof=1) * math.sqrt(1 / trials + 1 / 20)
    assert np.mean(risks) == pytest.approx(expected, abs=3 * error + 0.0005)


@pytest.mark.parametrize(
    ("size", "full", "stable", "sgd", "fresh"),
    [(8, 0.100, 0.058, 0.047, 0.043), (32, 0.109, 0.025, 0.016, 0.019)],
)
def test_full_batches_overfit_where_the_other_schedules_learn(size, full, stable, sgd, fresh):
    assert_mean_excess(full, "empirical", size, size, size, size**-0.5, 20)
    assert_mean_excess(stable, "empirical", size, size, *stable_schedule(size), 6)
    assert_mean_excess(sgd, "split", size, size, size, size**-0.5, 20)
    assert_mean_excess(fresh, "split", size, size**2, size, size**-0.5, 20)


@pytest.mark.parametrize(
    ("reach", "excess"), [(1 / 16, 0.042), (1 / 4, 0.031), (1, 0.112), (4, 0.179)]
)
def test_the_harm_grows_with_the_step_until_the_ball_stops_it(reach, excess):
    finish = spurious.play(scenario(2048, 512, reach / 512**0.5), "empirical", rows=512).result
    assert finish.excess_risk == pytest.approx(excess, abs=0.004)
    assert finish.projected == (reach > 1)


@pytest.mark.parametrize(
    ("oracle", "overfits"),
    [("empirical", True), ("guess-and-check", True), ("split", False), ("gaussian", False)],
)
def test_noise_and_fresh_rows_cure_and_a_check_only_notices(oracle, overfits):
    result = spurious.attack("overfitting", oracle, rows=4000, rounds=49, trials=1)
    assert (result.violations, result.refusals) == (0, 0)
    assert result.excess_risk > 0.1 if overfits else result.excess_risk < 0.04
    if overfits:
        assert result.break_round == 3
    if oracle == "guess-and-check":
        assert result.games[0].radii[1] < 0.2 < result.games[0].radii[2]


def test_the_command_reports_excess_risk_only_where_descent_finished(cli):
    def record(name, oracle):
        return cli(
            "attack", name, "--oracle", oracle, "--rows", "8", "--rounds", "9", "--json"
        ).json

    finished = record("overfitting", "empirical")
    assert f"excess risk {finished['excess_risk']:.3g}" in " ".join(finished["notes"])
    assert record("overfitting", "split")["excess_risk"] is None
    assert record("majority", "empirical")["excess_risk"] is None


@pytest.mark.parametrize("wrong", [{"rows": 10**6}, {"rounds": 10**5}, {"step_size": 0.0}])
def test_a_size_or_step_that_cannot_run_is_refused(wrong):
    with pytest.raises(spurious.InputError, match="overfitting"):
        spurious.attack("overfitting", "empirical", **wrong)
