"""A fit's own certificates against the truth. A real table is the population."""

import numpy as np
import pytest
from support import CERTIFIED, allowed, health_insurance

import spurious
from spurious.checks.guess import GuessTest
from spurious.core.analyst import converse
from spurious.tables.frames import as_table
from spurious.training.model import mapped_rows

PEOPLE, GAMES = 5000, 40


def population(noise_columns):
    frame = health_insurance().head(PEOPLE)
    noise = np.random.default_rng(1).normal(size=(PEOPLE, noise_columns))
    return frame, np.column_stack([noise, frame[["experience", "kidslt6", "husby"]]])


@pytest.fixture
def worst_ratios(monkeypatch):
    """Fit many samples, and give each fit's largest true error as a share of its radius."""
    asked = []

    def recording(analyst, ask):
        def recorded(query):
            asked.append((query, ask(query)))
            return asked[-1][1]

        return converse(analyst, recorded)

    monkeypatch.setattr("spurious.training.run.converse", recording)
    frame, X = population(3)
    y = (frame["whi"] == "yes").to_numpy()

    def ratios(new_loss=lambda: "logistic", **settings):
        for rng in np.random.default_rng(0).spawn(GAMES):
            asked.clear()
            drawn = rng.integers(PEOPLE, size=2000)
            result = spurious.fit(X[drawn], y[drawn], loss=new_loss(), **settings)
            assert not result.halted
            rows, _ = mapped_rows(result.model._features, as_table(X), np.arange(PEOPLE))
            rows[:, -1] = np.where(y, 1, -1)
            yield max(
                np.linalg.norm(answer.value - query.mean(rows)) / step.radius
                for (query, answer), step in zip(asked, result.steps, strict=True)
            )

    return lambda *loss, **settings: np.array(list(ratios(*loss, **settings)))


@pytest.mark.parametrize("oracle", CERTIFIED)
def test_radii_hold_the_populations_gradients(worst_ratios, oracle):
    """Radii a tenth as large would fail, so the comparison is not vacuous."""
    ratios = worst_ratios(oracle=oracle, steps=10)
    assert np.sum(ratios > 1) <= allowed(GAMES) < np.sum(ratios > 0.1)


def memorising_loss():
    """A gradient that is overfitted outright: it marks the rows that gave the first guess."""
    known = []

    def gradient(weights, features, targets):
        if not known and len(features) > 100:
            known.append(features[:, 0].copy())
        return 0.3 * np.outer(np.isin(features[:, 0], known), np.arange(len(weights)) == 0)

    return gradient


def test_it_is_the_checks_that_keep_an_overfitted_gradient_within_its_radius(
    worst_ratios, monkeypatch
):
    assert np.sum(worst_ratios(memorising_loss, steps=2) > 1) <= allowed(GAMES)
    monkeypatch.setattr(GuessTest, "accepts", lambda *evidence: True)
    assert np.all(worst_ratios(memorising_loss, steps=2) > 1)


@pytest.mark.parametrize("oracle", ["guess-and-check", "empirical"])
def test_the_regression_interval_holds_the_populations_clipped_error(oracle):
    """With 60 useless columns, a normal interval around the training error fails."""
    frame, X = population(60)
    y = frame["whrswk"].to_numpy(float)
    games, misses, flattered = 60, 0, 0
    for rng in np.random.default_rng(0).spawn(games):
        drawn = rng.integers(PEOPLE, size=300)
        result = spurious.fit(X[drawn], y[drawn], loss="huber", oracle=oracle, steps=20)
        errors = np.minimum(np.abs(result.predict(X) - y), result.error_clip)
        misses += not result.accuracy.low <= errors.mean() <= result.accuracy.high
        flattered += errors.mean() - errors[drawn].mean() > 1.96 * errors.std() / np.sqrt(300)
    assert misses <= allowed(games) < flattered
