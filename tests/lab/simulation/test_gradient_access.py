from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import allowed

from spurious import (
    Answer,
    BudgetExhausted,
    InputError,
    OracleError,
    Plan,
    as_gradient_descent,
    play,
    statistical_oracle,
)
from spurious.core.analyst import converse
from spurious.lab.majority.analyst import majority
from spurious.lab.simulation.bounds import affordable_queries
from spurious.lab.simulation.derailing import Biased, on_slots, unit, with_means
from spurious.lab.simulation.gradient_access import GradientAccess
from spurious.lab.simulation.pieces import gradient_truth


class Recording:
    """The sample's gradient with noise on every slot; keeps all that it was handed."""

    def __init__(self, sample, seed):
        self.sample, self.rng, self.inputs = sample, np.random.default_rng(seed), []

    def ask(self, query):
        seen = query.point, query.columns, query.losses(self.sample), query.gradients(self.sample)
        self.inputs.append([part.tobytes() for part in seen])
        return Answer(query.mean(self.sample) + self.rng.normal(0, 3e-4, query.dimension))


@pytest.mark.parametrize("seed", range(5))
def test_the_reduction_hands_over_the_same_inputs_as_true_descent(seed):
    scenario = majority(99)
    sample = scenario.draw(101, np.random.default_rng(seed))
    descending, reduced = Recording(sample, seed), Recording(sample, seed)
    end = converse(as_gradient_descent(scenario, 0.03).analyst(0), descending.ask)
    access, replies = GradientAccess(reduced, 0.03), []

    def ask(query):
        replies.append(access.reply(query).sign)
        return Answer(replies[-1])

    converse(scenario.analyst(0), ask)
    assert len(reduced.inputs) == 200
    assert reduced.inputs == descending.inputs
    assert replies == [int(sign + "1") for sign in end.replies]


@pytest.mark.parametrize(("accuracy", "count"), [(1e-2, 0), (1e-3, 5), (1e-4, 42)])
def test_how_few_queries_the_reduction_affords(accuracy, count):
    assert affordable_queries(accuracy, step_size=accuracy) == count
    assert affordable_queries(accuracy, accuracy, steps=20) <= 1
    assert affordable_queries(accuracy, step_size=0.5) == 0


@pytest.mark.parametrize(("accuracy", "count", "worst"), [(1e-3, 5, 5.219), (1e-4, 42, 4.853)])
def test_an_adversarial_gradient_oracle_reaches_the_bound_and_no_more(accuracy, count, worst):
    truth = gradient_truth(lambda threshold: threshold.shift(np.array([threshold.query.level])))

    class Leaning:
        def __init__(self, sample, plan, rng):
            pass

        def ask(self, query):
            lean = unit(on_slots(query, query.dimension - 2, [-1, 1]))
            return Answer(truth(query) + accuracy * lean, accuracy)

    means = -4.2426 * accuracy + np.linspace(0, 1, count + 1)
    oracle = statistical_oracle(Leaning, accuracy=accuracy, step_size=accuracy)
    game = play(with_means(lambda history: means[len(history)], count + 1), oracle, rows=1)
    assert (len(game), game.violated) == (count, False)
    assert "spent" in game.refusal
    assert game.errors.max() / accuracy == pytest.approx(worst, abs=1e-3)
    assert game.radii / accuracy == pytest.approx(worst, abs=1e-3)


def test_no_affordable_query_is_said_at_once():
    factory = statistical_oracle("empirical", accuracy=0.01, step_size=0.01)
    with pytest.raises(BudgetExhausted, match="no query at all"):
        factory(np.zeros(5), Plan(1), np.random.default_rng(0))


def test_certificates_carry_over_from_a_real_gradient_oracle():
    oracle = statistical_oracle("guess-and-check", accuracy=2e-3, step_size=0.01)
    scenario = with_means(lambda history: 0.3 - 0.4 * history.count("+"), 3)
    games = [play(scenario, oracle, rows=4000, seed=seed) for seed in range(30)]
    assert sum(game.violated for game in games) <= allowed(30)
    assert all(len(game) == 3 and game.radii.max() < 0.5 for game in games)


def test_post_hoc_gaps_pass_through_exactly():
    scenario = with_means(lambda history: 0.2, 4)
    plain = play(scenario, "empirical", rows=51)
    descent = play(as_gradient_descent(scenario, 0.1), "empirical", rows=51)
    assert plain.gaps[0] > 0
    assert descent.gaps[::2] == pytest.approx(np.sqrt(2) / 3 * plain.gaps)
    assert descent.gaps[1::2] == pytest.approx(0, abs=1e-14)


@given(st.floats(-1, 1), arrays(float, (6, 10), elements=st.floats(-3, 3)), st.floats(0.01, 5))
def test_margins_hold_on_and_off_the_path(mean, errors, step_size):
    """Any errors, with honest radii; long steps make the projection act as well."""
    truth, pending = gradient_truth(lambda query: np.array([query.level])), iter(errors)

    class Honest:
        def ask(self, query):
            error = next(pending)[: query.dimension]
            return Answer(truth(query) + error, np.linalg.norm(error) + 1e-14)

    access = GradientAccess(Honest(), step_size)
    for _ in range(3):
        sign, margin = access.reply(Biased(mean))
        assert sign * mean >= -margin


def test_a_misleading_second_gradient_is_paid_for_in_the_margin():
    answers = iter([Answer([2 / 3, -0.6, -1 / 15], 0.01), Answer([0, 0, 1, 0])])
    oracle = SimpleNamespace(ask=lambda query: next(answers))
    reply = GradientAccess(oracle, 0.1).reply(Biased(0.8))
    assert reply == pytest.approx((-1, 0.8 + 0.03 / np.sqrt(2)))


@pytest.mark.parametrize(("value", "fault"), [([np.nan, 0, 0], "NaN"), ([0], "shape")])
def test_a_faulty_gradient_oracle_is_named(value, fault):
    def faulty(sample, plan, rng):
        return SimpleNamespace(ask=lambda query: Answer(value))

    oracle = statistical_oracle(faulty, accuracy=1e-3, step_size=0.01)
    with pytest.raises(OracleError, match=f"faulty returned .*{fault}"):
        play(with_means(lambda history: 0.0, 1), oracle, rows=1)


def test_extreme_settings():
    assert affordable_queries(0.007, 0.5) == 1
    assert affordable_queries(1e-3, 1e-200) == 5
    with pytest.raises(InputError, match="accuracy must be at least"):
        statistical_oracle("split", accuracy=1e-30, step_size=0.01)
    with pytest.raises(InputError, match="step_size"):
        as_gradient_descent(majority(3), -1)
