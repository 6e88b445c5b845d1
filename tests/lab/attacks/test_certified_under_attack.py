import numpy as np
import pytest
from support import CERTIFIED, Bonferroni, allowed

from spurious import attack

TRIALS = 60
SIZE = {"rows": 10_000, "rounds": 101, "trials": TRIALS}


@pytest.mark.parametrize("oracle", CERTIFIED)
@pytest.mark.parametrize("name", ["majority", "post-hoc", "fingerprint"])
def test_certified_oracles_hold_where_their_radius_says_something(name, oracle):
    result = attack(name, oracle, **SIZE)
    assert result.violations <= allowed(TRIALS)
    assert result.refusals == 0
    assert np.max([game.radii for game in result.games]) < 0.6


def test_bonferroni_intervals_hold_only_while_queries_ignore_the_answers():
    assert attack("majority", Bonferroni, **SIZE, control=True).violations <= allowed(TRIALS)
    assert attack("majority", Bonferroni, **SIZE).violations > 0.8 * TRIALS
