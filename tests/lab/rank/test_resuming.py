"""Saved games are reused for the same oracle and scenario, and for no others."""

import threading
from functools import partial

import numpy as np
import pytest

import spurious
from spurious import GaussianOracle, Plan, Scenario, majority
from spurious.lab.rank.ranking import Ranking


def noisy(sigma):
    return lambda *given: GaussianOracle(*given, sigma=sigma)


def through(function):
    return lambda *given: GaussianOracle(*given, sigma=function(0.1))


def noisy_class(sigma):
    class Noisy(GaussianOracle):
        def __init__(self, *given):
            super().__init__(*given, sigma=sigma)

    return Noisy


class Builder:
    def __init__(self, sigma):
        self.sigma, self.lock, self.itself = sigma, threading.Lock(), self

    def build(self, *given):
        return GaussianOracle(*given, sigma=self.sigma)

    __call__ = build


def typed_in(sigma, body="SIGMA"):
    """As at a prompt, where a function has no source."""
    names = {"GaussianOracle": GaussianOracle, "SIGMA": sigma, "__name__": "__main__"}
    exec(f"def size(): return {body}\nbuild = lambda *a: GaussianOracle(*a, sigma=size())", names)
    return names["build"]


def from_table(middle):
    def analyst(seed):
        for _ in range(2):
            yield spurious.Query.scalar(lambda rows: rows)

    table = np.linspace(0, 1, 2001)
    table[100:-100] = middle  # Where its repr would not show it.
    return Scenario.from_table(table, analyst, Plan(2))


CASES = {
    "closure": lambda x: (noisy(x), None),
    "class": lambda x: (noisy_class(x), None),
    "instance": lambda x: (Builder(x), None),
    "method": lambda x: (Builder(x).build, None),
    "partial": lambda x: (partial(GaussianOracle, sigma=x), None),
    "global": lambda x: (typed_in(x), None),
    "helper": lambda x: (typed_in(1, f"SIGMA * {x}"), None),
    "ufunc": lambda x: (through(np.sin if x < 0.5 else np.cos), None),
    "table": lambda x: ("empirical", from_table(x)),
    "control": lambda x: ("empirical", majority(9, adaptive=x < 0.5)),
}


@pytest.mark.parametrize("case", CASES)
def test_games_are_reused_only_if_nothing_changed(case, tmp_path):
    def ranking(x, out=tmp_path):
        oracle, scenario = CASES[case](x)
        return Ranking({"mine": oracle}, 20, None, 2, 0, None, scenario or majority(3), out)

    first = ranking(0.1).run(jobs=1)
    assert not ranking(0.1).sweep.pending()
    assert ranking(0.9).run(jobs=1) == ranking(0.9, None).run(jobs=1) != first
