"""The paper's opening contrast: full-batch descent overfits where SGD learns."""

import numpy as np

from spurious.lab.descent.bounds import full_batch_bound, stable_schedule
from spurious.lab.descent.overfitting import (
    LABELS_PER_ROW,
    START_EXCESS,
    Finish,
    overfitting_floor,
    scenario,
)
from spurious.lab.referee.game import play
from spurious.lab.reproduce.experiment import Curve, Experiment, Finding, Outcome, Panel, grid
from spurious.lab.reproduce.exponents import bootstrap, exponent, fitted_curve
from spurious.lab.sweep.results import Results, Row

FULL, SGD, FRESH, STABLE = METHODS = ("full-batch", "SGD", "fresh-batch", "stable small-step")

_LINEAR = (0.5, 1.0)  # The η√T at which the median is found and the ball is not yet reached.
_STUCK = 0.75


def _jobs(quick: bool) -> list[Row]:
    sizes = [8, 16, 32, 64] if quick else [8, 16, 32, 64, 128, 256, 512]
    reaches = [2.0**power for power in range(-4, 3)]
    trials, others = range(3 if quick else 10), [FULL, SGD, FRESH]
    return [
        *grid(study=["rows"], method=others, size=sizes, trial=trials),
        *grid(study=["rows"], method=[STABLE], size=sizes[: 3 if quick else 5], trial=trials[:4]),
        *grid(study=["step"], method=others, size=sizes[-1:], reach=reaches, trial=trials[:4]),
    ]


def _run(seed: int, *, method: str, size: int, reach: float = 1.0, **_: object) -> list[Row]:
    steps, step_size = stable_schedule(size) if method == STABLE else (size, reach * size**-0.5)
    rows = size**2 if method == FRESH else size
    oracle = "empirical" if method in (FULL, STABLE) else "split"
    game = play(scenario(LABELS_PER_ROW * size, steps, step_size), oracle, rows=rows, seed=seed)
    finish = game.result
    assert isinstance(finish, Finish)
    row: Row = {
        "rows": rows,
        "steps": steps,
        "step_size": step_size,
        "reach": size**-0.5 if method == STABLE else reach,
        "excess": finish.excess_risk,
        "error": float(game.errors.mean()),
        "projected": finish.projected,
    }
    if oracle == "empirical":
        row["floor"] = overfitting_floor(steps, step_size, finish.raised_share)
        row["full_batch_bound"] = full_batch_bound(steps, step_size, rows)
    return [row]


def _stuck(full: Results) -> Finding:
    size = int(full["size"].max())
    left = bootstrap(full.where(size=size), [], lambda r: float(r["excess"].mean() / START_EXCESS))
    return Finding(
        "Full-batch descent, with m steps of size 1/√m, keeps most of its excess risk",
        f"At m = {size}, {left.value:.1%} ({left.low:.1%} to {left.high:.1%}) of the starting "
        f"excess risk is left. The claim needs at least {_STUCK:.0%}.",
        left.within(least=_STUCK),
    )


def _rate(runs: Results, method: str) -> Finding:
    power = exponent(runs, "size", "excess")
    return Finding(
        f"Excess risk falls at least as fast as 1/√m: {method}",
        f"Exponent {power}, with a mean gradient error of "
        f"{runs.summary('size', 'error')[1][-1]:.2f} at the largest m. The claim is an upper "
        "bound, so it needs the interval below -0.4.",
        power.within(most=-0.4),
    )


def _floor(results: Results) -> Finding:
    runs = Results(row for row in results.where(projected=False).rows if "floor" in row)
    under = np.count_nonzero(runs["excess"] < runs["floor"])
    return Finding(
        "Unless projected, descent on reused rows ends above a floor that tends to 0.11·η√T",
        f"{under} of {len(runs)} such runs are under the proved floor for their sample.",
        not under if len(runs) else None,
    )


def _panel(title: str, x_label: str, results: Results, x: str) -> Panel:
    curves = []
    for method in METHODS:
        runs = results.where(method=method)
        curves.append(fitted_curve(method, runs, [x], lambda r: r.summary(x, "excess"))[1])
        if method in (FULL, STABLE):
            curves.append(
                Curve(f"Eq. (4), {method}", *runs.summary(x, "full_batch_bound"), "formula")
            )
    if free := results.where(method=FULL, projected=False):
        curves.append(Curve("proved floor, full-batch", *free.summary(x, "floor"), "computed"))
    levels = np.unique(results[x])
    curves.append(Curve("start", levels, np.full(len(levels), START_EXCESS), "guide"))
    return Panel(title, x_label, "mean excess risk", curves)


def _table(by_rows: Results) -> list[list[str]]:
    sizes = sorted(by_rows.by("size"))
    table = [["Mean excess risk", *(f"m = {size}" for size in sizes)]]
    for method in METHODS:
        cells = (by_rows.where(method=method, size=size) for size in sizes)
        table.append([method, *(f"{c['excess'].mean():.4f}" if c else "not run" for c in cells)])
    return table


def _read(results: Results) -> Outcome:
    by_rows, by_step = results.where(study="rows"), results.where(study="step")
    linear = Results(row for row in by_step.where(method=FULL).rows if row["reach"] in _LINEAR)
    findings = [
        _stuck(by_rows.where(method=FULL)),
        *(_rate(by_rows.where(method=method), method) for method in (STABLE, SGD, FRESH)),
        _floor(results),
        exponent(linear, "reach", "excess").against(
            "The term η√T of Eq. (4) is needed: full-batch descent's excess risk grows with it",
            1,
            "Fitted from η√T = ½ to 1 only: shorter runs have not found the median, and longer "
            "ones are stopped by the ball.",
        ),
    ]
    with_stable = Results([*by_step.rows, *by_rows.where(method=STABLE).rows])
    title = f"Longer steps, at m = T = {by_step['size'][0]:g} (stable: at each m)"
    panels = [
        _panel("More rows do not help full batches", "size m", by_rows, "size"),
        _panel(title, "η√T", with_stable, "reach"),
    ]
    return Outcome(findings, panels, _table(by_rows))


EXPERIMENT = Experiment(
    title="Eq. (4): full-batch descent overfits where SGD learns",
    method=(
        "Four kinds of descent minimise one convex 1-Lipschitz function on the unit ball, whose "
        "risk is known exactly. SGD, full-batch and fresh-batch descent take m steps of size 1/√m, "
        "each on one new row, on the same m rows, or on m new rows; stable small-step descent "
        "takes m² steps of size m^-1.5 on the same m rows. A second study holds m = T and varies "
        "the step, which the stable schedule fixes at η√T = 1/√m. The function is not the paper's: "
        "it notes which labels the sample lacks, and walks where only those labels pay. Its "
        "dimension is exponential, though few coordinates are ever stored. Eq. (4) lies above the "
        "starting excess at all these sizes, so it is its shape that is tested, not its constant."
    ),
    jobs=_jobs,
    run=_run,
    read=_read,
)
