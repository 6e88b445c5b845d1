import numpy as np
import pytest

from spurious import (
    Answer,
    GradientQuery,
    InputError,
    Plan,
    Query,
    Scenario,
    as_gradient_queries,
    play,
)
from spurious.core.analyst import converse
from spurious.lab.simulation.derailing import unit

SIZE = 50
TABLE = np.random.default_rng(0).uniform(-1, 1, (300, SIZE))
TABLE[:, 1] = TABLE[:, 0]  # A repeated query must get a coordinate of its own.


def batches(seed):
    answers = []
    for sign in (1, -1, 1):
        answer = yield Query.vector(lambda rows, sign=sign: sign * rows, SIZE, np.sqrt(SIZE))
        answers.append(sign * answer.value)
    return np.array(answers)


GAME = as_gradient_queries(Scenario.from_table(TABLE, batches, Plan(3, 0.05, SIZE, np.sqrt(SIZE))))


@pytest.mark.parametrize(("error", "expected"), [(0.0, 0.0), (0.01, 0.02)])
def test_answers_err_by_twice_the_gradient(error, expected):
    def ask(query):
        noise = query.embed(unit(np.random.default_rng(0).normal(size=SIZE)))
        return Answer(GAME.truth(query) + error * noise)

    misses = converse(GAME.analyst(0), ask) - TABLE.mean(axis=0)
    assert np.sqrt(np.mean(misses**2, axis=1)) == pytest.approx(expected, abs=1e-15)


def test_the_query_is_the_gradient_of_equation_8_on_fresh_slots():
    queries = []
    play(GAME, "empirical", rows=10, watch=lambda query, *_: queries.append(query))
    assert [query.columns[0] for query in queries] == [0, SIZE, 2 * SIZE]
    query = queries[2]
    w, q = query.point, query.embed(TABLE)
    assert np.linalg.norm(w) == pytest.approx(1)
    assert query.losses(TABLE) == pytest.approx((q + 1) @ w**2 / 4)
    assert query.values(TABLE) == pytest.approx((q + 1) * w / 2)
    for fast, plain in zip(query.moments(TABLE), GradientQuery.moments(query, TABLE), strict=True):
        assert fast == pytest.approx(plain)


@pytest.mark.parametrize("oracle", ["gaussian", "split", "guess-and-check"])
def test_certified_oracles_serve_it(oracle):
    game = play(GAME, oracle, rows=6000)
    assert (len(game), game.violated, game.vacuous) == (3, False, False)


@pytest.mark.parametrize("batch", [Query.vector(abs, SIZE, 8), Query.scalar(abs, 0, 2)])
def test_a_batch_whose_gradient_could_leave_the_ball_is_refused(batch):
    def analyst(seed):
        yield batch

    wide = Scenario.from_table(TABLE, analyst, Plan(1, 0.05, batch.dimension, batch.bound))
    with pytest.raises(InputError, match="too wide"):
        play(as_gradient_queries(wide), "gaussian", rows=100)
