import math

import numpy as np
import pytest
from support import allowed

from spurious.lab.reproduce.exponents import Estimate, exponent
from spurious.lab.sweep.results import Results


def power_law(power, noise, rng, trials=25):
    return Results(
        {"x": x, "y": 3 * x**power * rng.gamma(1 / noise**2, noise**2)}
        for x in (1, 2, 4, 8)
        for _ in range(trials)
    )


def test_intervals_cover_the_true_exponent_and_are_no_wider_than_theory():
    rng = np.random.default_rng(0)
    fits = [exponent(power_law(1.5, 0.2, rng), "x", "y") for _ in range(30)]
    assert sum(not fit.low <= 1.5 <= fit.high for fit in fits) <= allowed(30)
    standard_error = 0.2 / 5 / (math.log(2) * math.sqrt(5))
    assert np.mean([f.high - f.low for f in fits]) == pytest.approx(3.92 * standard_error, rel=0.1)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(1.85, 2.1, "supported"), (1.7, 2.1, "inconclusive"), (1.0, 1.7, "not supported")],
)
def test_a_claim_is_judged_by_the_whole_interval(low, high, verdict):
    assert Estimate((low + high) / 2, low, high).against("", 2).verdict == verdict


def test_games_that_never_broke_give_no_exponent():
    fit = exponent(Results([{"x": 1, "y": 5}, {"x": 2, "y": math.inf}]), "x", "y")
    assert (str(fit), fit.against("", 2).verdict) == ("undefined", "inconclusive")
