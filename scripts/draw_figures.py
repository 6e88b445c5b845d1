"""Redraw the README's figures. The argument is the folder of a full `spurious reproduce`."""

import shutil
import sys
from pathlib import Path

import spurious
from spurious.reports.pages import as_svg
from spurious.tables.embedded import FLIGHTS_TARGET, flights
from spurious.training.progress.report import figure

FIGURES = Path(__file__).parent.parent / "docs" / "figures"

progress = spurious.fit(flights(), FLIGHTS_TARGET).progress
(FIGURES / "fit.svg").write_text(as_svg(figure(progress, unit="step")))
shutil.copy(Path(sys.argv[1], "open-question.svg"), FIGURES)
