from pathlib import Path

import pytest

from spurious.lab.attacks.series import ATTACKS
from spurious.oracles.catalogue import ORACLES


def attack(cli, name, oracle, rows, rounds, *more):
    return cli("attack", name, "--oracle", oracle, "--rows", rows, "--rounds", rounds, *more)


def test_the_simulation_breaks_the_empirical_mean(cli):
    run = attack(cli, "gd-simulation", "empirical", 1001, 1000, "--json", "--report", "r.html")
    record = run.json
    assert record["worst_error"] == pytest.approx(0.272, abs=0.02)
    assert record["post_hoc_gap"] == record["worst_error"]
    assert (record["break_round"], record["violations"], record["refusals"]) == (1999, 0, 0)
    assert "data:image/svg+xml" in Path("r.html").read_text()


def test_refusals_vacuity_and_unproved_parameters_are_said(cli):
    def words(oracle, *more):
        return attack(cli, "gd-simulation", oracle, 101, 100, "--trials", 2, *more).out

    assert "refused in 2 of 2 trials, in the first after 101 answers" in words("split")
    assert "was vacuous" in words("gaussian")
    assert "left the intended path" in words("gaussian")
    assert "step size 0.5 is outside the proved range" in words("empirical", "--step-size", 0.5)


@pytest.mark.parametrize("rows", [10, 1000, 10**6])
def test_the_second_step_is_spurious_at_any_sample_size(cli, rows):
    record = attack(cli, "second-step", "empirical", rows, 3, "--json").json
    assert 0.3 < record["worst_error"] < 0.4
    assert record["break_round"] == 2
    assert any("counting" in note for note in record["notes"]) == (rows > 16)


def test_a_game_with_no_answers_still_reports(cli):
    record = attack(cli, "second-step", "guess-and-check", 4, 2, "--json", "--report", "r").json
    assert (record["refusals"], record["worst_error"], record["break_round"]) == (5, None, None)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return spurious.Answer([0.0], 1)", "shape"),
        ("return spurious.Answer(query.mean(self.sample) * float('nan'), 1)", "NaN"),
        ("raise RuntimeError('[red]oops')", "[red]oops"),
    ],
)
def test_a_faulty_oracle_is_named(cli, body, cause):
    module = f"faulty_{len(body)}"
    Path(f"{module}.py").write_text(
        "import spurious\n"
        "class Mine:\n"
        "    def __init__(self, sample, plan, rng): self.sample = sample\n"
        f"    def ask(self, query): {body}\n"
    )
    assert attack(cli, "gd-simulation", f"{module}:Mine", 11, 4).refused("Mine", cause)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("second-step", "gaussian", 1000, 2), "2^1000"),
        (("second-step", "empirical", 8, 1), "rounds"),
        (("gd-simulation", "empirical", 10**8, 1000), "limit"),
        (("gd-simulation", "empirical", 10, 10**6), "limit"),
        (("gd-simulation", "empirical", 0, 10), "rows"),
        (("gd-simulation", "empirical", 10, 10, "--step-size", -1), "--step-size"),
        (("gd-simulation", "delphi", 10, 10), "unknown oracle"),
        (("siege", "empirical", 10, 10), "unknown attack"),
    ],
)
def test_what_cannot_run_is_refused(cli, arguments, cause):
    assert attack(cli, *arguments).refused(cause)


def test_all_attacks_share_one_table_and_one_page(cli):
    run = attack(cli, "all", "gaussian", 64, 20, "--trials", 1, "--report", "r.html")
    rows = [line for line in run.out.splitlines() if line.endswith("0/1       0/1")]
    assert sorted(row.split()[0] for row in rows) == sorted(ATTACKS)
    assert "(vacuous)" in next(row for row in rows if row.startswith(list(ATTACKS)[-1]))
    assert "proves nothing" in run.out
    assert "proved for only 5 queries" in run.out
    assert Path("r.html").read_text().count("<img") == len(ATTACKS)


@pytest.mark.parametrize("oracle", ORACLES)
def test_every_oracle_meets_every_attack(cli, oracle):
    records = attack(cli, "all", oracle, 8, 4, "--trials", 1, "--robust", "--json").json["attacks"]
    assert [record["attack"] for record in records] == list(ATTACKS)
    assert all(record["violations"] == 0 for record in records)


def test_oracle_settings_reach_the_oracle(cli):
    record = attack(cli, "majority", "gaussian", 10**4, 99, "--set", "sigma=0.02", "--json").json
    assert record["radius"] == pytest.approx(2 * 0.0965066, rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("all", "empirical", 10**7, 100), "limit"),
        (("fingerprint", "empirical", 10**8, 1), "users"),
        (("composed", "empirical", 100, 9, "--tolerance", 1e-9), "--tolerance"),
        (("majority", "empirical", 9, 9, "--robust"), "no setting robust"),
        (("majority", "gaussian", 9, 9, "--set", "noise=1"), "noise"),
        (("majority", "gaussian", 9, 9, "--set", "sigma"), "NAME=VALUE"),
        (("majority", "gaussian", 9, 9, "--set", "sigma=-1"), "sigma"),
    ],
)
def test_bad_sizes_and_settings_are_refused(cli, arguments, cause):
    assert attack(cli, *arguments).refused(cause)


@pytest.mark.parametrize("name", ["composed", "composed-gradient"])
def test_extreme_tolerances_do_not_overflow(cli, name):
    assert attack(cli, name, "empirical", 64, 3, "--tolerance", 1e-320).refused("--tolerance")
    assert attack(cli, name, "empirical", 64, 3, "--tolerance", 1e308).code == 0


def test_the_table_fits_a_terminal_of_80_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    out = attack(cli, "all", "gaussian", 64, 20, "--trials", 1).out
    rows = [line for line in out.splitlines() if line.endswith("0/1")]
    assert sorted(row.split()[0] for row in rows) == sorted(ATTACKS)
    assert "(vacuous)" in next(row for row in rows if row.startswith(list(ATTACKS)[-1]))
    assert "second-step (12 rows, 3 rounds)" in out


@pytest.mark.parametrize(("oracle", "flagged"), [("gaussian", True), ("empirical", False)])
@pytest.mark.parametrize(
    ("name", "rows", "rounds"), [("majority", 2001, 201), ("fingerprint", 32, 3000)]
)
def test_a_break_by_noise_is_not_credited_to_the_attack(cli, name, rows, rounds, oracle, flagged):
    record = attack(cli, name, oracle, rows, rounds, "--json").json
    assert record["break_round"] is not None
    assert any("own noise" in note for note in record["notes"]) == flagged


def test_every_attack_says_whether_it_ran_as_a_control(cli):
    records = attack(cli, "all", "empirical", 8, 4, "--control", "--json").json["attacks"]
    earnest = [r["attack"] for r in records if "has no control" in " ".join(r["notes"])]
    controls = [r["attack"] for r in records if "is the control" in " ".join(r["notes"])]
    assert earnest == ["post-hoc", "second-step", "overfitting", "post-hoc-gradient"]
    assert sorted(earnest + controls) == sorted(ATTACKS)


def test_an_oracles_own_limit_names_the_smallest_game(cli):
    run = attack(cli, "all", "subsample", 16, 4, "--set", "batch=20")
    assert run.refused("second-step, at 12 row(s)", "batch")


def test_post_hoc_gradient_breaks_the_sample_mean_with_its_last_query(cli):
    record = cli("attack", "post-hoc-gradient", "--oracle", "empirical", "--json").json
    assert record["break_round"] == 100 * 20 + 1


def test_a_composed_game_that_is_too_short_says_so(cli):
    assert "takes about 1,229 rounds" in attack(cli, "composed", "empirical", 2048, 5).out
