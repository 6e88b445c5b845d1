import itertools

import numpy as np
import pytest

from spurious import Answer, BudgetExhausted, InputError, OracleError, Plan, Query, Scenario, play
from spurious.lab.majority.analyst import majority


def scripted(*answers):
    class Scripted:
        def __init__(self, sample, plan, rng):
            self.answers = iter(answers)

        def ask(self, query):
            answer = next(self.answers)
            if isinstance(answer, Exception):
                raise answer
            return answer

    return Scripted


def zeros(rounds, dimension=1):
    """An analyst that never stops asking a query whose every value is zero."""

    def analyst(seed):
        for _ in itertools.count():
            yield Query.vector(lambda rows: rows, dimension)

    return Scenario.from_table(np.zeros((3, dimension)), analyst, Plan(rounds, 0.05, dimension))


def test_accuracy_allows_a_share_of_bad_rounds():
    oracle = scripted(Answer(0.1, 0.2), Answer(-0.5, 0.6), Answer(0.0, 0.0), Answer(0.2, 0.2))
    game = play(zeros(4), oracle, rows=5, cut_off=True)
    assert game.errors.tolist() == [0.1, 0.5, 0.0, 0.2]
    assert game.accurate(0.5)
    assert game.accurate(0.2, bad_rounds=0.25)
    assert not game.accurate(0.2, bad_rounds=0.2)
    assert not game.violated
    assert not game.vacuous


def test_violations_and_refusals_are_scored_apart_from_accuracy():
    game = play(zeros(4), scripted(Answer(0.01, 0.001), BudgetExhausted("spent")), rows=5)
    assert (len(game), game.violated, game.refusal, game.accurate(0.1)) == (1, True, "spent", False)


def test_an_accurate_oracle_need_not_generalise():
    game = play(majority(101), scripted(*[Answer(0.0)] * 102), rows=25)
    assert game.accurate(0.0)
    assert game.vacuous
    assert not game.generalises(0.2)
    assert game.generalises(1.0)


def test_definition_5_1_counts_wrong_answers_within_each_batch():
    oracle = scripted(Answer([0.5, 0, 0, 0]), Answer([0.5, 0.5, 0.5, 0]))
    game = play(zeros(2, dimension=4), oracle, rows=5, tolerance=0.1, cut_off=True)
    assert game.batch_accurate(bad_rounds=0.5, bad_queries=0.25)
    assert game.batch_accurate(bad_rounds=0.0, bad_queries=0.75)
    assert not game.batch_accurate(bad_rounds=0.4, bad_queries=0.25)
    assert not game.batch_accurate(bad_rounds=0.5, bad_queries=0.2)
    with pytest.raises(InputError, match="tolerance"):
        play(zeros(2, dimension=4), oracle, rows=5, cut_off=True).batch_accurate(0, 0)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (Answer([0, 0]), "shape"),
        (Answer(np.nan), "NaN"),
        (Answer(0, np.nan), "radius"),
        (Answer(0, -1), "radius"),
        (0.5, "not a spurious.Answer"),
        (KeyError("k"), "raised KeyError"),
        (StopIteration(), "raised StopIteration"),
    ],
)
def test_a_broken_oracle_is_named(answer, fault):
    with pytest.raises(OracleError, match=f"oracle Scripted .*{fault}.* round 2"):
        play(zeros(2), scripted(Answer(0), answer), rows=5)


def test_the_oracles_randomness_does_not_move_the_sample():
    quiet, noisy = (play(majority(9), name, rows=50, seed=3) for name in ("empirical", "gaussian"))
    assert np.array_equal(quiet.gaps[:9], noisy.gaps[:9])
    assert not np.array_equal(quiet.gaps, play(majority(9), "empirical", rows=50, seed=4).gaps)


@pytest.mark.parametrize("dimension", [2, 8192, 8193, 20_000])
def test_an_error_counts_every_coordinate_of_a_long_vector(dimension):
    table = np.random.default_rng(0).normal(size=(5, dimension))
    distances = []

    def analyst(seed):
        yield Query.vector(lambda rows: rows, dimension)

    def watch(query, answer, truth):
        distances.append(np.linalg.norm(answer.value - truth))

    scenario = Scenario.from_table(table, analyst, Plan(1, dimension=dimension))
    game = play(scenario, "empirical", rows=3, watch=watch)
    assert game.errors == pytest.approx(distances, rel=1e-12)
