import numpy as np
import pytest

from spurious.lab.reproduce import published
from spurious.lab.reproduce.bands import measured
from spurious.lab.reproduce.experiment import Curve, Outcome, Panel
from spurious.lab.reproduce.report import figure
from spurious.lab.sweep.results import Results


@pytest.mark.parametrize(
    ("rows", "rounds", "reference"),
    [
        (10**4, 100, [0.436, 0.466, 0.182, 0.247, 0.281]),
        (10**5, 1000, [0.254, 0.271, 0.102, 0.141, 0.165]),
        (10**6, 10**4, [0.147, 0.157, 0.058, 0.082, 0.096]),
    ],
)
def test_published_widths_match_a_separate_minimisation(rows, rounds, reference):
    size = rows, rounds, 0.05
    widths = [
        published.bassily(*size),
        published.bassily(*size, constant=6),
        published.rogers(*size),
        published.rogers(*size, doubled=True),
        published.jung(*size),
    ]
    assert widths == pytest.approx(reference, abs=6e-4)


def test_a_band_is_about_two_standard_errors_to_each_side():
    rng = np.random.default_rng(0)
    rows = Results({"x": x, "y": y} for x in (3, 1) for y in rng.normal(10 * x, x, 400))
    curve = measured("mean", rows, "x", "y")
    error = 1.96 * rows.summary("x", "y", np.std)[1] / 20
    assert curve.y - curve.band[0] == pytest.approx(error, rel=0.2)
    assert curve.band[1] - curve.y == pytest.approx(error, rel=0.2)


def test_only_measurements_have_markers_and_an_open_band_reaches_the_edge():
    x = np.array([1.0, 2.0])
    curves = [Curve(style, x, x, style) for style in ("interpolated", "computed", "formula")]
    curves.append(Curve("measured", x, x, band=(x / 4, np.array([3, np.inf]))))
    (axes,) = figure(Outcome([], [Panel("", "", "", curves)])).axes
    drawn = [(line.get_marker(), line.get_linestyle()) for line in axes.lines]
    assert drawn == [("None", "-"), ("None", "--"), ("None", "--"), ("^", "-")]
    (band,) = axes.collections
    heights, (floor, ceiling) = band.get_paths()[0].vertices[:, 1], axes.get_ylim()
    assert floor < heights.min() == 0.25
    assert heights.max() == ceiling >= 3


def test_a_short_log_axis_writes_a_million_like_its_neighbours():
    x = np.array([2e4, 1.1e6])
    drawing = figure(Outcome([], [Panel("", "", "", [Curve("rows", x, x)])]))
    labels = {label.get_text() for label in drawing.axes[0].get_xticklabels()}
    assert {"300,000", "1,000,000"} <= labels
