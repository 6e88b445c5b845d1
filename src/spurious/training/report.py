"""A fit in plain words, as a figure and as a page."""

import math
from typing import TYPE_CHECKING, cast

import numpy as np

from spurious.reports.numbers import downward, nearest, percent, span, upward
from spurious.reports.pages import BLUE, GREEN, ORANGE, new_figure, render
from spurious.tables.text import quote
from spurious.training.progress import report as progress_report
from spurious.training.result import FitResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WEIGHTS_SHOWN = 25


def headline(result: FitResult, subject: str) -> str:
    model = result.model
    positive = "" if model.positive is None else f" (positive class: {model.positive})"
    if len(model.classes) > 2:
        positive = f" ({len(model.classes)} classes)"
    descent = "preconditioned" if result.preconditioned else "plain"
    return (
        f"Fitted {subject}{positive}: {result.rows:,} rows, "
        f"{len(model.feature_names):,} features, {model.loss} loss, "
        f"{len(result.steps):,} {descent} steps, {result.oracle} oracle."
    )


def findings(result: FitResult) -> list[str]:
    """The final look first, then any doubts about the table, then the steps."""
    return [*_about_progress(result), *_about_score(result), *result.notes, *_details(result)]


def _about_progress(result: FitResult) -> list[str]:
    if result.progress is None:
        return []
    seen = dict(zip(result.progress.checkpoints, result.progress.open_losses, strict=True))
    worse = seen[result.progress.chosen] > seen[0]
    lead = "The model is" if worse else "Use"
    use, *others = progress_report.sentences(result.progress, unit="step", lead=lead)
    steps, kept = len(result.steps), len(result.progress.checkpoints)
    averaged = f" Step {steps + 1} is the average of the others." * (result.progress.chosen > steps)
    if worse:
        others.insert(0, "On the open rows it is worse than step 0, whose weights are all zero.")
    found = [use + averaged, *others]
    if kept <= steps + bool(averaged):  # Or "the best step" would seem to be of them all.
        found.append(f"That compares {kept} checkpoints, and not the steps between them.")
    return found


def _about_score(result: FitResult) -> list[str]:
    look, constant = result.accuracy, result.constant
    clip = "" if result.error_clip is None else f" (clipped at {nearest(result.error_clip, 6)})"
    sentences = [
        f"{result.metric.capitalize()}{clip}: {nearest(look.value, 4)} on "
        f"{result.look_rows:,} held-back rows, and {span(look.low, look.high)} in the population."
    ]
    if constant:
        always = (
            nearest(cast(float, constant.prediction), 6) if clip else quote(constant.prediction)
        )
        ahead = look.value < constant.value if clip else look.value > constant.value
        if constant.beaten:
            verdict = f"The model is truly better, by at least {downward(constant.gain, 3)}."
        elif ahead:
            verdict = "The model has not beaten that by enough to certify."
        else:
            verdict = "The model has not beaten that."
        sentences.append(
            f"Always predicting {always} gives {nearest(constant.value, 4)} on them. {verdict}"
        )
    return sentences


def _details(result: FitResult) -> list[str]:
    sentences = _about_steps(result)
    if result.halted:
        sentences.append(
            f"The oracle halted after {result.covered_steps:,} steps: {result.halted}. "
            "Training went on uncertified; what is said of the model still holds."
        )
    sentences.append(
        f"These statements hold together with {percent(result.confidence)} confidence, if "
        "the rows are independent draws from one population and no earlier result on them "
        "shaped this fit."
    )
    if result.own_oracle and result.covered_steps:
        sentences.append(
            f"The radii, and so the certified steps, are only what {result.oracle} claims: no "
            "theorem here covers them. The final look does not depend on them."
        )
    return sentences


def _about_steps(result: FitResult) -> list[str]:
    radii = [step.radius for step in result.steps if math.isfinite(step.radius)]
    total, certified = len(result.steps), result.certified_steps
    if not radii:
        return [f"None of the {total:,} steps has a certificate: they are unproven, not wrong."]
    least, most = upward(min(radii)), upward(max(radii))  # Each is a certificate.
    size = most if least == most else f"{least} to {most}"
    sentences = [
        f"The gradient's direction was certified for {certified:,} of {total:,} steps: there the "
        "radius was below the gradient's norm. That is no promise that a step lowered the loss."
    ]
    if not certified:
        sentences = [
            f"The gradient's direction was certified for 0 of {total:,} steps, as the radius was "
            "never below the gradient's norm. The steps are unproven, not wrong."
        ]
    elif certified < total:
        sentences.append(f"The other {total - certified:,} steps are unproven, not wrong.")
    vacuous, bound = min(radii) >= result.gradient_bound, upward(result.gradient_bound)
    sentences.append(
        f"Radius: {size}, against a first gradient of norm "
        f"{downward(result.steps[0].gradient_norm)}."
        + (f" That is vacuous: no gradient exceeds {bound}." if vacuous else "")
    )
    return sentences


def figure(result: FitResult) -> "Figure":
    steps = np.arange(1, len(result.steps) + 1)
    norms = np.array([step.gradient_norm for step in result.steps])
    radii = np.array([step.radius for step in result.steps])
    drawing = new_figure()
    axes = drawing.subplots()
    marker = "o" if len(steps) <= 20 else None
    axes.plot(steps, norms, color=BLUE, marker=marker, label="gradient norm")
    if result.covered_steps:
        axes.plot(steps, radii, color=ORANGE, marker=marker, label="certified radius")
    if result.certified_steps:
        axes.fill_between(
            np.repeat(steps, 2) + np.tile([-0.5, 0.5], len(steps)),
            0,
            1,
            where=np.repeat(radii < norms, 2).tolist(),
            transform=axes.get_xaxis_transform(),
            color=GREEN,
            alpha=0.15,
            linewidth=0,
            label="direction certified",
        )
    axes.set(xlabel="step", ylabel="Euclidean length", yscale="log" if norms.any() else "linear")
    drawing.legend(loc="outside upper center", ncols=3, frameon=False)
    return drawing


def page(result: FitResult, subject: str) -> str:
    names, weights = result.model.feature_names, result.weights.ravel()
    if result.weights.ndim == 2:
        names = tuple(f"{name}, for {label}" for label in result.model.classes for name in names)
    largest = np.argsort(-np.abs(weights))[:_WEIGHTS_SHOWN]
    return render(
        "spurious.training",
        title=f"Certified fit of {subject}",
        headline=headline(result, subject),
        progress=_about_progress(result),
        progress_figure=result.progress and progress_report.figure(result.progress, unit="step"),
        score=_about_score(result),
        details=_details(result),
        notes=result.notes,
        figure=figure(result),
        features=len(names),
        weights=[(names[index], f"{weights[index]:+.3f}") for index in largest],
    )
