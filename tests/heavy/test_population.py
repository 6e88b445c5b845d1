"""The monitor's level and power on real training runs, where the truth is known."""

import pytest
from support import allowed
from training_runs import mlp, population, trees, trials

RUNS = pytest.mark.parametrize("run", [mlp, trees])


@RUNS
def test_at_8000_rows_it_is_right_certifies_most_progress_and_stops_well(run):
    found = trials(run("HI"), 8000, 40)
    assert found["wrong"].sum() <= allowed(40)
    assert found["share"].mean() >= 0.85
    assert found["behind"].mean() <= 0.003


@RUNS
def test_at_500_rows_it_is_still_right(run):
    assert trials(run("HI")[::10], 500, 100)["wrong"].sum() <= allowed(100)


@RUNS
def test_validating_on_training_rows_breaks_it(run):
    found = trials(run("HI"), 2000, 10, among=population("HI")[2])
    assert found["wrong"].sum() > allowed(10)
