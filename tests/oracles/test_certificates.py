"""Certificates as probabilities: many seeded games, a binomial bound, and a naive control."""

import numpy as np
import pytest
from support import CERTIFIED, Bonferroni, allowed, health_insurance_rows

from spurious import Answer, GradientDescent, LinearLoss, Plan, Query, Scenario, forecast, play
from spurious.lab.majority.analyst import majority

GAMES = 200


def descent_on_a_real_table():
    population = health_insurance_rows()
    dimension = population.shape[1] - 1
    analyst = GradientDescent(LinearLoss("logistic"), dimension, 20, step_size=4.0, ball=30.0)
    return Scenario.from_table(population, analyst, Plan(20, dimension=dimension))


def overfitting_on_a_real_table(rounds=100):
    """Ask about random halves of the table, then about the rows that the answers favour."""
    people = len(health_insurance_rows())
    labels = health_insurance_rows()[:, -1]
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (rounds - 1, people)) * labels

    def analyst(seed):
        votes = np.zeros(people)
        for probe in probes:
            answer = yield Lookup(probe)
            votes += (answer.value[0] - probe.mean()) * probe
        yield Lookup(np.sign(votes))

    def draw(count, rng):
        return rng.integers(people, size=count)

    return Scenario(draw, analyst, Plan(rounds), lambda query: query.table.mean(keepdims=True))


class Lookup(Query):
    def __init__(self, table):
        self.table = table

    def values(self, rows):
        return self.table[rows, None]


@pytest.mark.parametrize("oracle", CERTIFIED)
@pytest.mark.parametrize("build", [descent_on_a_real_table, overfitting_on_a_real_table])
def test_certificates_hold_with_a_real_table_as_the_population(oracle, build):
    scenario = build()
    games = [play(scenario, oracle, rows=4000, seed=seed) for seed in range(GAMES)]
    assert sum(game.violated for game in games) <= allowed(GAMES)
    assert all(len(game) == scenario.plan.rounds for game in games)
    assert all(np.all(game.radii < game.bounds) for game in games)


def test_the_same_overfitting_breaks_the_naive_oracle():
    scenario = overfitting_on_a_real_table()
    assert sum(play(scenario, Bonferroni, rows=4000, seed=seed).violated for seed in range(40)) > 30


def test_guess_and_check_rejects_what_its_first_radius_would_have_got_wrong():
    """Where earlier rejections have left no room to widen, about 1 game in 13, it halts instead."""
    games = [play(majority(401), "guess-and-check", rows=2000, seed=seed) for seed in range(40)]
    answered = [game for game in games if not game.refusal]
    assert all(game.radii[0] < game.errors[-1] < game.radii[-1] < 1 for game in answered)
    assert len(games) - len(answered) <= allowed(40, 0.08)


@pytest.mark.parametrize("oracle", CERTIFIED)
@pytest.mark.parametrize("dimension", [None, 3])
def test_the_forecast_is_the_radius_that_the_oracle_gives(oracle, dimension):
    if dimension:
        population = np.vstack([np.eye(3), -np.eye(3)])
        query = Query.vector(lambda rows: rows, 3)
    else:
        population, query = np.array([0.0, 1.0]), Query.scalar(lambda rows: rows)

    def analyst(seed):
        answer: Answer = yield query
        return answer.radius

    plan = Plan(50, dimension=query.dimension, bound=query.bound)
    radius = play(Scenario.from_table(population, analyst, plan), oracle, rows=20_000).result
    expected = forecast(rows=20_000, rounds=50, dimension=dimension).radius[oracle]
    assert radius == pytest.approx(expected, rel=1e-2 if oracle == "guess-and-check" else 1e-9)
