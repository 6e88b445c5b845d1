"""`spurious attack`."""

import shutil
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spurious.cli import options
from spurious.cli.output import progress, say, say_json, say_lines

if TYPE_CHECKING:
    from spurious.lab.attacks.result import AttackResult

_KEYS = (
    "attack oracle rows rounds queries trials violations refusals worst_error post_hoc_gap "
    "break_round refused_at tolerance radius vacuous excess_risk"
)


def command(
    name: Annotated[
        str,
        Argument(
            help="majority, fingerprint, post-hoc, composed, composed-gradient, second-step, "
            "overfitting, gd-simulation, post-hoc-gradient, or all."
        ),
    ],
    oracle: options.OracleName,
    rows: Annotated[int | None, Option(help="The sample size. Default: the attack's own.")] = None,
    rounds: Annotated[int | None, Option(help="The attack's T. Default: its own.")] = None,
    trials: Annotated[int, Option(help="How many independent games to play.")] = 5,
    seed: Annotated[int, Option(help="Fixes every game, the oracle's noise included.")] = 0,
    oracle_settings: options.OracleSettings = None,
    confidence: options.Confidence = 0.95,
    tolerance: Annotated[
        float | None, Option(help="The error that counts as a break. Default: the attack's own.")
    ] = None,
    control: Annotated[
        bool, Option("--control", help="Ask the same kind of queries, but ignore the answers.")
    ] = False,
    slope_centring: Annotated[
        bool, Option("--slope-centring", help="fingerprint: the variant for noiseless oracles.")
    ] = False,
    robust: Annotated[
        bool, Option("--robust", help="composed: Definition 5.1, decoded by reconstruction.")
    ] = False,
    oracle_error: Annotated[
        float | None, Option(help="post-hoc: the oracle's typical error. Default: estimated.")
    ] = None,
    accuracy: Annotated[
        float | None, Option(help="post-hoc-gradient: the reduction's epsilon. Default: 0.001.")
    ] = None,
    step_size: Annotated[float | None, Option(help="For attacks by gradient descent.")] = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Run the paper's adversaries against an oracle."""
    from spurious.lab.attacks import report as reports
    from spurious.lab.attacks.series import Attack, Series, every_attack
    from spurious.tables.output import write_atomically

    options.check_outputs(report)
    given = {
        "control": control or None,
        "slope_centring": slope_centring or None,
        "robust": robust or None,
        "oracle_error": oracle_error,
        "accuracy": accuracy,
        "step_size": step_size,
    }
    settings = {key: value for key, value in given.items() if value is not None}
    factory = options.load_oracle(options.only(oracle), oracle_settings)
    series = Series(factory, rows, rounds, trials, seed, confidence, tolerance, settings)
    attacks = every_attack(series) if name == "all" else [Attack(name, series)]
    narrow = sys.stdout.isatty() and shutil.get_terminal_size().columns < reports.TABLE_WIDTH
    done: dict[Attack, AttackResult] = {}
    # Fewest rows first, so that an oracle which needs more says so before the long games.
    for attack in sorted(attacks, key=lambda attack: attack.rows):
        with progress(attack.name, attack.queries) as advance:
            done[attack] = attack.run(advance)
        if not as_json:
            if len(done) == 1:
                say(reports.headline(done[attack]), "")
                say_lines([reports.line(reports.HEADER, narrow=narrow)])
            say_lines([reports.line(reports.row(done[attack]), narrow=narrow)])
            sys.stdout.flush()
    results = [done[attack] for attack in attacks]
    if report:
        write_atomically(report, reports.page(results))
    if as_json:
        records = [_record(result, reports.findings(result)) for result in results]
        say_json({"attacks": records, "note": reports.LEGEND} if name == "all" else records[0])
        return
    for result in results:
        size = f" ({result.rows:,} rows, {result.rounds:,} rounds)" if narrow else ""
        say("", f"{result.attack}{size}: {' '.join(reports.findings(result))}")
    say("", reports.LEGEND, *([f"Wrote {report}"] if report else []))


def _record(result: "AttackResult", notes: list[str]) -> dict[str, object]:
    return {key: getattr(result, key) for key in _KEYS.split()} | {"notes": notes}
