"""`spurious reproduce`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spurious.cli import options
from spurious.cli.output import say, say_json, sweeping


def command(
    out: Annotated[
        Path, Option(metavar="DIR", help="Where to write. Run again with the same one to resume.")
    ],
    names: Annotated[
        list[str] | None,
        Argument(
            help="post-hoc, second-step, descent, overfitting, reconstruction, fingerprint, "
            "composed, simulation, corollary, open-question, certificate. Default: all."
        ),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer trials and smaller sizes.")] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Measure the paper's claims, and write CSV files, figures and one HTML page."""
    from spurious.lab.reproduce import report as reports
    from spurious.lab.reproduce.catalogue import experiment, sweep_of
    from spurious.reports.pages import as_svg
    from spurious.tables.delimited import write_csv
    from spurious.tables.output import write_atomically

    sweep = sweep_of(names or (), out, quick=quick)
    total, pending = sum(map(len, sweep.jobs.values())), len(sweep.pending())
    with sweeping(pending, saved=True) as advance:
        results = sweep.run(jobs=jobs, scheduler=scheduler, advance=advance)
    outcomes = {name: experiment(name).read(rows) for name, rows in results.items()}
    figures = {name: reports.figure(outcome) for name, outcome in outcomes.items()}
    for name, rows in results.items():
        write_csv(out / f"{name}.csv", rows.columns())
        write_atomically(out / f"{name}.svg", as_svg(figures[name]))
    page = out / "index.html"
    write_atomically(page, reports.page(outcomes, figures, quick=quick))

    if as_json:
        findings = {
            name: [asdict(finding) | {"verdict": finding.verdict} for finding in outcome.findings]
            for name, outcome in outcomes.items()
        }
        say_json(
            {"page": str(page), "jobs": total, "resumed": total - pending, "findings": findings}
        )
        return
    for name, outcome in outcomes.items():
        say(experiment(name).title)
        say(*(f"  {f.verdict}: {f.claim}. {f.measured}" for f in outcome.findings), "")
    say(reports.tally(outcomes.values()), *[reports.QUICK] * quick)
    say(f"Ran {pending:,} jobs and reused {total - pending:,}. Wrote {page}")
