import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from levels import assert_coherent, chances, ends, tallies, worst_misses
from scipy.stats import beta, binom
from sklearn.metrics import f1_score, precision_score, recall_score
from support import allowed

from spurious.bounds import dirichlet
from spurious.checks.ratios import F1, PRECISION, RECALL, SPECIFICITY, Ratio, _Gain

LOG_LEVEL = math.log(0.05)
RULES = {"precision": PRECISION, "recall": RECALL, "specificity": SPECIFICITY, "f1": F1}
# Of (label, old, new) = 000, 001, …, 111.
COUNTS = np.array([400, 5, 25, 10, 10, 20, 5, 25])
SAMPLES = st.lists(st.sampled_from([0, 0, 0, 1, 2, 7, 300]), min_size=8, max_size=8)


def columns(counts):
    cells = np.repeat(np.arange(8), counts)
    return cells & 4 > 0, cells & 1 > 0, cells & 2 > 0


def of(name, counts, paired=True):
    return Ratio(RULES[name], *columns(counts)[: 2 + paired])


def true_gain(name, law):
    def metric(table):
        (tn, fp), (fn, tp) = table
        hits, missed = {
            "precision": (tp, fp),
            "recall": (tp, fn),
            "specificity": (tn, fp),
            "f1": (2 * tp, fp + fn),
        }[name]
        return hits / (hits + missed)

    cube = np.reshape(law, (2, 2, 2))
    return metric(cube.sum(axis=1)) - metric(cube.sum(axis=2))


@pytest.mark.parametrize(
    ("name", "paired", "value", "lower"),
    [
        ("f1", False, 0.75, 0.665364),
        ("precision", False, 0.75, 0.64146),
        ("f1", True, 0.27, 0.143759),
    ],
)
def test_reference_values(name, paired, value, lower):
    evidence = of(name, COUNTS, paired)
    assert evidence.value == pytest.approx(value)
    assert evidence.lower(LOG_LEVEL, evidence) == pytest.approx(lower, abs=5e-7)


def test_reference_p_value():
    pieces = _Gain(F1, COUNTS, COUNTS, LOG_LEVEL)._pieces
    largest = max(dirichlet.log_p_value(piece, piece.min(), 0, COUNTS) for piece in pieces)
    assert math.exp(largest) == pytest.approx(0.000121957, abs=5e-10)


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("precision", precision_score),
        ("recall", recall_score),
        ("specificity", partial(recall_score, pos_label=0)),
        ("f1", f1_score),
    ],
)
def test_values_are_scikit_learns(name, metric):
    counts = [400, 7, 25, 11, 13, 20, 5, 29]
    positive, new, old = columns(counts)
    first, second = metric(positive, new), metric(positive, old)
    assert of(name, counts, False).value == pytest.approx(first, abs=1e-15)
    assert of(name, counts).value == pytest.approx(first - second, abs=1e-15)


def test_with_no_predicted_positive_precision_is_undefined_and_f1_is_zero():
    counts = [5, 0, 1, 0, 3, 0, 2, 0]
    assert of("f1", counts, False).value == 0
    for paired in (False, True):
        for evidence in [of("precision", counts, paired), *(of(n, [0] * 8, paired) for n in RULES)]:
            assert math.isnan(evidence.value)
            assert_coherent(evidence, evidence, -paired, LOG_LEVEL)


@pytest.mark.parametrize(
    ("name", "hits", "missed"),
    [("precision", 49, 18), ("recall", 49, 18), ("specificity", 425, 18), ("f1", 49, 36)],
)
def test_one_models_interval_is_clopper_and_pearsons(name, hits, missed):
    evidence = of(name, [400, 7, 25, 11, 13, 20, 5, 29], False)
    exact = np.array([beta.ppf(0.05, hits, missed + 1), beta.isf(0.05, hits + 1, missed)])
    lower, upper = 2 * exact / (1 + exact) if name == "f1" else exact
    found = ends(evidence, 0.05, evidence)
    assert 0 < lower - found[0] < 1e-6
    assert 0 < found[1] - upper < 1e-6


@pytest.mark.parametrize(("name", "won", "lost"), [("recall", 20, 5), ("specificity", 25, 5)])
def test_a_gain_within_a_class_is_the_sign_test(name, won, lost):
    evidence, log_p = of(name, COUNTS), binom.logsf(won - 1, won + lost, 0.5)
    assert evidence.passes(0, log_p + 1e-4, evidence)
    assert not evidence.passes(0, log_p, evidence)


@pytest.mark.parametrize("name", ["precision", "f1"])
def test_a_gain_passes_only_if_it_does_at_every_plausible_baseline(name):
    opened = [300, 40, 5, 10, 10, 30, 5, 20]
    lower = of(name, COUNTS).lower(LOG_LEVEL, of(name, opened))
    label, new, old = (column.astype(float) for column in columns([1] * 8))
    weight = 1 + (name == "f1")
    below_new, below_old = new + (weight - 1) * label, old + (weight - 1) * label
    balance = (1 + below_new @ opened) / (1 + below_old @ opened)
    baseline = Ratio(RULES[name], *columns(COUNTS)[::2])
    largest = 0
    for r in np.linspace(*ends(baseline, 0.05 / 20, baseline)[:2], 101):
        z = weight * label * (new - balance * old) - (r + lower) * below_new
        z += balance * r * below_old
        largest = max(largest, math.exp(dirichlet.log_p_value(z, z.min(), 0, COUNTS)))
    assert 0.035 < largest <= 0.045


@pytest.mark.parametrize(
    ("name", "cells", "rows"),
    [
        ("precision", [1, 2, 7], 8),
        ("f1", [5, 6, 7], 8),
        ("f1", [1, 2, 5, 6], 4),
        ("recall", [0, 5, 6, 7], 7),
        ("specificity", [0, 1, 2], 12),
    ],
)
def test_exact_level_of_both_ends_of_a_gain(name, cells, rows):
    counts, spread = tallies(rows, len(cells)), np.eye(8, dtype=int)[cells]
    laws = np.random.default_rng(0).dirichlet([0.5] * len(cells), 500)
    truths = [true_gain(name, law) for law in laws @ spread]
    tuned_on = of(name, COUNTS)
    found = [ends(of(name, sample), 0.2, tuned_on) for sample in counts @ spread]
    lower, upper, *normal = worst_misses(found, chances(counts, laws), truths)
    assert 0 < min(lower, upper) <= max(lower, upper) <= 0.2 < min(normal)


@pytest.mark.parametrize("name", RULES)
def test_level_when_the_new_model_is_rarely_worse(name):
    rng, games = np.random.default_rng(1), 400
    law = np.array([0.5, 0.003, 0, 0.03, 0.03, 0, 0.003, 0.434])
    truth = true_gain(name, law)
    passed = normal = 0
    for sealed, opened in rng.multinomial(200, law, (games, 2)):
        evidence = of(name, sealed)
        passed += evidence.passes(truth, LOG_LEVEL, of(name, opened))
        normal += evidence.value - 1.645 * evidence.error > truth
    assert passed <= allowed(games) < normal


@pytest.mark.parametrize("name", RULES)
def test_the_upper_end_is_the_lower_end_with_the_models_exchanged(name):
    sealed, opened = columns(COUNTS), columns([300, 40, 5, 10, 10, 30, 5, 20])
    forward = [Ratio(RULES[name], y, new, old) for y, new, old in (sealed, opened)]
    backward = [Ratio(RULES[name], y, old, new) for y, new, old in (sealed, opened)]
    assert forward[0].upper(LOG_LEVEL, forward[1]) == -backward[0].lower(LOG_LEVEL, backward[1])


@pytest.mark.parametrize("name", RULES)
def test_level_is_nearly_spent_on_many_rows(name):
    rng, games, law = np.random.default_rng(2), 400, COUNTS / 500
    truth, opened = true_gain(name, law), of(name, COUNTS)
    samples = [of(name, counts) for counts in rng.multinomial(5000, law, games)]
    passed = sum(sample.passes(truth, math.log(0.1), opened) for sample in samples)
    assert 0.03 * games < passed <= allowed(games, 0.1)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("name", RULES)
def test_error_is_the_simulated_standard_error(name, paired):
    draws = np.random.default_rng(3).multinomial(500, COUNTS / 500, 1000)
    spread = np.std([of(name, counts, paired).value for counts in draws])
    assert of(name, COUNTS, paired).error == pytest.approx(spread, rel=0.1)


def test_unseen_is_the_cost_of_the_worst_row():
    assert of("precision", COUNTS, False).unseen == pytest.approx(45 / 60 - 45 / 61)
    assert of("recall", COUNTS).unseen == pytest.approx(15 / 60 - 14 / 61)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("name", RULES)
def test_scale_asks_about_copies_of_the_rows(name, paired):
    evidence = of(name, COUNTS, paired)
    lower = of(name, 9 * COUNTS, paired).lower(LOG_LEVEL, evidence)
    assert evidence.passes(lower - 1e-6, LOG_LEVEL, evidence, scale=9)
    assert not evidence.passes(lower + 1e-6, LOG_LEVEL, evidence, scale=9)


@pytest.mark.parametrize("paired", [False, True])
@given(st.sampled_from([*RULES]), SAMPLES, SAMPLES, st.floats(-60, -1))
def test_any_sample_gives_coherent_answers(paired, name, counts, open_counts, log_level):
    assert_coherent(of(name, counts, paired), of(name, open_counts, paired), -paired, log_level)
