from functools import partial

import numpy as np
import pytest

from spurious import Answer, GaussianOracle, Query, attack, play
from spurious.lab.fingerprint.composed import composed

SIZE = {"rows": 2048, "rounds": 2400}


def test_the_hadamard_version_breaks_a_gaussian_oracle():
    result = attack("composed", partial(GaussianOracle, sigma=0.03), **SIZE, trials=5)
    assert result.tolerance == 0.05
    assert result.break_round == pytest.approx(1569, rel=0.25)
    assert result.games[0].errors[:100].mean() == pytest.approx(0.037, rel=0.1)


def test_through_equation_8_it_breaks_a_gradient_oracle():
    oracle = partial(GaussianOracle, sigma=0.03 / 16)
    result = attack("composed-gradient", oracle, **SIZE, trials=3)
    assert result.tolerance == 0.025
    assert result.break_round == pytest.approx(1548, rel=0.25)
    errors = result.games[0].errors
    assert (errors[:100].mean(), errors[-100:].mean()) == pytest.approx((0.018, 0.030), rel=0.25)


def test_without_accusations_the_error_stays_put():
    result = attack("composed", partial(GaussianOracle, sigma=0.03), **SIZE, trials=1, control=True)
    assert result.break_round == np.inf
    assert result.games[0].errors[-100:].mean() == pytest.approx(0.037, rel=0.1)


class Wild:
    """The sample mean, with the largest 5% of each batch turned to the opposite extreme."""

    def __init__(self, sample, plan, rng):
        self.sample = sample

    def ask(self, query):
        answers = query.mean(self.sample)
        largest = np.argsort(-np.abs(answers))[: len(answers) // 20]
        answers[largest] = -np.sign(answers[largest])
        return Answer(answers)


@pytest.mark.parametrize("control", [False, True])
def test_the_definition_5_1_version_sees_through_wild_answers(control):
    result = attack("composed", Wild, rows=512, rounds=3000, trials=1, robust=True, control=control)
    assert result.games[0].batch_accurate(bad_rounds=0.25, bad_queries=0.1) == control
    assert np.isinf(result.break_round) == control


@pytest.mark.parametrize("robust", [False, True])
def test_the_factored_batch_matches_its_table_and_the_truth(robust):
    scenario, rounds = composed(16, 150, 0, blocks=4, robust=robust), []
    play(
        scenario, "empirical", rows=16, watch=lambda query, _, truth: rounds.append((query, truth))
    )
    everyone = np.unique(scenario.draw(5000, np.random.default_rng(0)), axis=0)
    for query, truth in rounds:
        mean, square = Query.moments(query, everyone)
        assert truth == pytest.approx(mean)
        assert query.moments(everyone)[0] == pytest.approx(mean)
        assert query.moments(everyone)[1] == pytest.approx(square)
