"""The referee passes nothing off as accurate."""

from dataclasses import replace

import numpy as np
import pytest

import spurious
from spurious import InputError, majority, play
from spurious.lab.attacks.series import Attack


def test_a_refused_game_is_not_accurate_and_says_where_it_stopped(cli):
    game = play(majority(20), "split", rows=5, tolerance=9)
    assert (len(game), game.accurate(9), game.batch_accurate(1, 1)) == (5, False, False)
    usual = ["attack", "majority", "--oracle", "split", "--rows", 5, "--tolerance", 9]
    assert "refused at 6" in cli(*usual).out
    assert cli(*usual, "--json").json["refused_at"] == 6
    assert "never" in cli(*usual, "--rounds", 3).out


def test_post_hoc_breaks_on_a_gap_that_the_answers_hide():
    class Hiding:
        """Exact on the sample, but for the last query, whose truth is near zero."""

        def __init__(self, sample, plan, rng):
            self.sample, self.left = sample, plan.rounds

        def ask(self, query):
            self.left -= 1
            return spurious.Answer(query.mean(self.sample) * bool(self.left))

    found = spurious.attack("post-hoc", Hiding, rows=2000, rounds=400, trials=3, tolerance=0.12)
    assert found.worst_error < 0.12 < found.post_hoc_gap
    assert found.break_round == 401


@pytest.mark.parametrize(
    ("truth", "words"),
    [([np.nan], "NaN"), ([np.inf], "NaN"), ([0, 0], "shape"), (["x"], "not an array of numbers")],
)
def test_a_faulty_truth_is_an_error(truth, words):
    with pytest.raises(InputError, match=f"query 1 .*{words}"):
        play(replace(majority(3), truth=lambda query: np.array(truth)), "empirical", rows=9)


def test_an_analyst_may_outlast_its_plan_only_if_that_is_asked_for():
    scenario = replace(majority(5), plan=spurious.Plan(3))
    with pytest.raises(InputError, match="cut_off=True"):
        play(scenario, "empirical", rows=9)
    assert len(play(scenario, "empirical", rows=9, cut_off=True)) == 3


@pytest.mark.parametrize("command", [["attack", "majority"], ["fit"]])
def test_a_second_oracle_is_not_dropped(cli, command):
    assert cli(*command, "--oracle", "split", "--oracle", "gaussian").refused("once", "rank")


def test_noise_that_swamps_the_tolerance_points_to_rank(cli):
    assert "spurious rank" in cli("attack", "majority", "--oracle", "split", "--trials", 1).out


def test_each_row_is_printed_as_its_attack_ends(cli, monkeypatch):
    run, finished = Attack.run, []

    def twice(attack, advance):
        if len(finished) == 2:
            raise InputError("stopped")
        finished.append(attack.name)
        return run(attack, advance)

    monkeypatch.setattr(Attack, "run", twice)
    shown = cli("attack", "all", "--oracle", "empirical", "--trials", 1, "--rounds", 9).out
    assert [line.split()[0] for line in shown.splitlines()[3:]] == finished


def test_a_late_break_that_noise_explains_is_not_credited_to_the_attack():
    class Late:
        """Always off by 0.04, and once by more, long before the attack's last query."""

        def __init__(self, sample, plan, rng):
            self.sample, self.errors = sample, iter([0.04] * 59 + [0.2] + [0.04] * 41)

        def ask(self, query):
            return spurious.Answer(query.mean(self.sample) + next(self.errors))

    noisy = spurious.attack("post-hoc", Late, rows=10_000, rounds=100, trials=1)
    assert noisy.break_round == 60
    assert "spurious rank" in " ".join(noisy.notes)
    earned = spurious.attack("post-hoc", "empirical")
    assert earned.break_round < earned.queries
    assert "spurious rank" not in " ".join(earned.notes)


def test_a_simulation_that_left_its_path_is_not_shown_as_survived(cli):
    usual = ["attack", "gd-simulation", "--oracle", "empirical", "--rounds", 20, "--tolerance", 9]
    derailed = cli(*usual, "--step-size", 1).out
    assert "off path at 5" in derailed
    assert "never" not in derailed
    assert "never" in cli(*usual).out


def test_a_tolerance_of_nan_does_not_make_a_game_accurate():
    with pytest.raises(InputError, match=r"tolerance.*nan"):
        play(majority(3), "empirical", rows=9, tolerance=np.nan)
    with pytest.raises(InputError, match=r"tolerance.*nan"):
        play(majority(3), "empirical", rows=9).accurate(np.nan)
    game = play(majority(3), "empirical", rows=9, tolerance=0)
    with pytest.raises(InputError, match=r"bad_queries.*nan"):
        game.batch_accurate(0, np.nan)
    assert not game.batch_accurate(0, 0)
