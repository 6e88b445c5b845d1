"""Power laws fitted to measurements. An exponent is evidence over the range run, not a proof."""

import math
from collections.abc import Callable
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


def bootstrap(results: Results, cells: list[str], estimate: Callable[[Results], float]) -> Estimate:
    """Resample the trials within each combination of the `cells` columns."""
    groups = [results]
    for column in cells:
        groups = [part for group in groups for part in group.by(column).values()]
    rng = np.random.default_rng(0)

    def resampled() -> Results:
        return Results(g.rows[i] for g in groups for i in rng.integers(len(g), size=len(g)))

    draws = np.array([estimate(resampled()) for _ in range(_RESAMPLES)])
    # A resample with no estimate counts against both ends.
    low = np.quantile(np.where(np.isnan(draws), -np.inf, draws), 0.025, method="lower")
    high = np.quantile(np.where(np.isnan(draws), np.inf, draws), 0.975, method="higher")
    return Estimate(estimate(results), float(low), float(high))


def exponent(results: Results, x: str, y: str, statistic: Statistic = np.mean) -> Estimate:
    """Fit statistic(y) ∝ x^exponent, with one row for each trial."""
    return bootstrap(results, [x], lambda rows: slope(*rows.summary(x, y, statistic)))


def guide(x: Floats, start: float, power: float) -> Curve:
    """Return a line of this slope on logarithmic axes, from the height `start`."""
    return Curve(f"slope {power:g}", x, start * (x / x[0]) ** power, "guide")
