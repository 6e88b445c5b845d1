"""Power laws fitted to measurements. An exponent is evidence over the range run, not a proof."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from spurious.core.arrays import Floats
from spurious.lab.reproduce.experiment import Curve, Finding
from spurious.lab.sweep.results import Results, Statistic

_RESAMPLES = 400
RULE = (
    "Exponents come with 95% bootstrap intervals over trials. One is supported if its whole "
    "interval is near the claim (within 0.1, or a tenth of the claim if that is more), and not "
    "supported if none of it is. A measured exponent is evidence over the sizes run, not a proof."
)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "undefined"
        if self.low == self.high:
            return f"{self.value:z.2f}"
        return f"{self.value:z.2f} ({self.low:z.2f} to {self.high:z.2f})"

    def within(self, least: float = -math.inf, most: float = math.inf) -> bool | None:
        """True if the whole interval is in this range, False if none of it is, else None."""
        if least <= self.low and self.high <= most:
            return True
        return False if self.high < least or self.low > most else None

    def against(self, claim: str, expected: float, remark: str = "") -> Finding:
        """Judge a claimed exponent, by the one rule that all experiments share."""
        allowance = 0.1 * max(1.0, abs(expected))
        supported = self.within(expected - allowance, expected + allowance)
        return Finding(claim, f"Exponent {self}. {remark}".strip(), supported)


def slope(x: Floats, y: Floats) -> float:
    """Return the least-squares slope of ln y on ln x; NaN unless every y is positive and finite."""
    if len(x) < 2 or not np.all((y > 0) & np.isfinite(y)):
        return math.nan
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


def _resamples(results: Results, cells: list[str]) -> Iterator[Results]:
    groups = [results]
    for column in cells:
        groups = [part for group in groups for part in group.by(column).values()]
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield Results(g.rows[i] for g in groups for i in rng.integers(len(g), size=len(g)))


def interval(draws: Floats) -> tuple[Floats, Floats]:
    """Return the middle 95% along the first axis. A draw that is NaN counts against both ends."""
    low = np.quantile(np.where(np.isnan(draws), -np.inf, draws), 0.025, axis=0, method="lower")
    high = np.quantile(np.where(np.isnan(draws), np.inf, draws), 0.975, axis=0, method="higher")
    return low, high


def bootstrap(results: Results, cells: list[str], estimate: Callable[[Results], float]) -> Estimate:
    """Resample the trials within each combination of the `cells` columns."""
    low, high = interval(np.array([estimate(rows) for rows in _resamples(results, cells)]))
    return Estimate(estimate(results), float(low), float(high))


def fitted_curve(
    label: str,
    results: Results,
    cells: list[str],
    points: Callable[[Results], tuple[Floats, Floats]],
    fitted: slice = slice(None),
) -> tuple[Estimate, Curve]:
    """Return the exponent of the `fitted` points and the banded curve, from the same resamples."""
    x, y = points(results)
    draws = np.array([points(rows)[1] for rows in _resamples(results, cells)])
    low, high = interval(np.array([slope(x[fitted], draw[fitted]) for draw in draws]))
    power = Estimate(slope(x[fitted], y[fitted]), float(low), float(high))
    return power, Curve(label, x, y, band=interval(draws))


def exponent(results: Results, x: str, y: str, statistic: Statistic = np.mean) -> Estimate:
    """Fit statistic(y) ∝ x^exponent, with one row for each trial."""
    return bootstrap(results, [x], lambda rows: slope(*rows.summary(x, y, statistic)))


def guide(x: Floats, start: float, power: float) -> Curve:
    """Return a line of this slope on logarithmic axes, from the height `start`."""
    return Curve(f"slope {power:g}", x, start * (x / x[0]) ** power, "guide")
