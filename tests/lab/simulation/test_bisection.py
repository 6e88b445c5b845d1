import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spurious import EmpiricalOracle, GaussianOracle, InputError, Plan, Query, as_boolean, play
from spurious.lab.simulation.bisection import BisectionOracle, Reply, _sign
from spurious.lab.simulation.derailing import Biased, with_means


class SignOracle:
    """Any oracle as a Boolean one."""

    def __init__(self, oracle):
        self.oracle = oracle

    def reply(self, query):
        answer = self.oracle.ask(query)
        return Reply(_sign(answer), answer.radius)


class Leaning:
    """Replies + whenever a margin of `margin` allows."""

    def __init__(self, margin):
        self.margin = margin

    def reply(self, query):
        mean = query.shift(np.array(query.query.level))
        return Reply(1 if mean >= -self.margin else -1, self.margin)


def test_exact_signs():
    assert BisectionOracle(Leaning(0), 4).ask(Biased(0.3)).value[0] == 0.3125


@pytest.mark.parametrize(("depth", "bound"), [(6, 0.035625), (7, 0.0278125)])
def test_the_error_bound_is_tight(depth, bound):
    oracle = BisectionOracle(Leaning(0.01), depth)
    worst = max(oracle.ask(Biased(q)).value[0] - q for q in np.linspace(-0.05, 0.05, 2001))
    assert oracle.ask(Biased(0)).radius == pytest.approx(bound)
    assert bound - 1e-4 < worst <= bound + 1e-12


@given(st.floats(-1, 1), st.floats(0, 0.2), st.integers(1, 20))
def test_the_radius_covers_the_error(mean, margin, depth):
    answer = BisectionOracle(Leaning(margin), depth).ask(Biased(mean))
    assert abs(answer.value[0] - mean) <= answer.radius


def test_any_range_is_rescaled_and_vectors_are_refused():
    oracle = BisectionOracle(SignOracle(EmpiricalOracle(np.array([11.0, 14.0]), Plan(30))), 20)
    assert oracle.ask(Query.scalar(lambda rows: rows, 10, 20)).value == pytest.approx([12.5], 1e-5)
    with pytest.raises(InputError, match="scalar"):
        oracle.ask(Query.vector(lambda rows: rows, 2))


def test_adapting_the_analyst_and_adapting_the_oracle_are_the_same_game():
    scenario = with_means(lambda history: 0.7 - 0.3 * len(history), 5)

    def adapted(sample, plan, rng):
        return BisectionOracle(SignOracle(GaussianOracle(sample, Plan(40), rng)), 8)

    boolean = play(as_boolean(scenario, 8), "gaussian", rows=5000)
    assert boolean.result == play(scenario, adapted, rows=5000).result
    assert len(boolean) == 40
    assert not boolean.violated


def test_post_hoc_generalisation_must_be_two_sided():
    """With q(D) = −α and a first reply of +, no threshold's sign condition constrains q(S)."""
    asked = []

    class Watching(Leaning):
        def reply(self, query):
            asked.append((query.shift(np.array(-0.01)), query.shift(np.array(-1.0))))
            return super().reply(query)

    BisectionOracle(Watching(0.01), 6).ask(Biased(-0.01))
    assert all(population < 0 and sample < 0.01 for population, sample in asked)
