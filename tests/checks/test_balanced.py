import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from levels import assert_coherent, chances, ends, misses, tallies, worst_misses
from sklearn.metrics import balanced_accuracy_score
from support import allowed

from spurious.checks.balanced import Balanced

LOG_LEVEL = math.log(0.05)
LABELS = st.sampled_from([0, 1, 0, 1, 2, -1, 0.5, 1e300, math.nan, math.inf])
SAMPLES = st.lists(st.tuples(LABELS, st.booleans(), st.booleans()), max_size=40)


def of(rows, paired, classes=2):
    labels, new, old = np.array(rows, float).reshape(-1, 3).T
    return Balanced(labels, classes, new, old if paired else None)


def draw(rng, rows):
    labels = rng.choice(3, rows, p=[0.7, 0.2, 0.1])
    right = rng.random((2, rows)) < np.array([[0.9, 0.7, 0.6], [0.9, 0.5, 0.4]])[:, labels]
    return np.column_stack([labels, *right])


def test_reference_value():
    evidence = of(
        np.repeat([[0, 1, 0], [0, 0, 0], [1, 1, 0], [1, 0, 0]], [70, 10, 15, 5], 0), False
    )
    assert evidence.value == 0.8125
    assert evidence.lower(LOG_LEVEL, evidence) == pytest.approx(0.603212, abs=5e-7)
    assert evidence.unseen == pytest.approx((15 / 20 - 15 / 21) / 2)


@pytest.mark.parametrize("classes", [3, 4])
def test_values_are_scikit_learns_but_an_absent_class_passes_nothing(classes):
    labels, new, old = draw(np.random.default_rng(0), 2000).T
    first, second = (balanced_accuracy_score(labels, (labels + 1 - s) % 3) for s in (new, old))
    gain = Balanced(labels, classes, new > 0, old > 0)
    assert Balanced(labels, classes, new).value == pytest.approx(first, abs=1e-14)
    assert gain.value == pytest.approx(first - second, abs=1e-14)
    assert gain.passes(0, LOG_LEVEL, gain) == gain.passes(-2, LOG_LEVEL, gain) == (classes == 3)
    assert (ends(gain, 0.05, gain)[:2] == (-1, 1)) == (classes == 4)


@pytest.mark.parametrize("sign", [1, -1])
def test_both_ends_equal_a_product_over_rows(sign):
    rng = np.random.default_rng(1)
    rows, opened = draw(rng, 900), draw(rng, 200)
    labels, scores = rows[:, 0], sign * (rows[:, 1] - rows[:, 2])
    by_class = [sign * (opened[:, 1] - opened[:, 2])[opened[:, 0] == k] for k in range(3)]
    guesses, variances = np.array([(part.mean(), part.var()) for part in by_class]).T
    weights = 300 / np.bincount(labels)
    spread = math.sqrt((weights**2 * variances)[labels].sum() / (-2 * LOG_LEVEL))
    shift = max(*(weights * (guesses + 1.02)), spread)
    factors = 1 + weights[labels] * (scores - guesses[labels]) / shift
    expected = guesses.mean() + shift * ((0.05 * factors.prod()) ** (1 / 900) - 1)
    found = ends(of(rows, True, 3), 0.05, of(opened, True, 3))[sign < 0]
    assert sign * found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("sizes", [(4, 4), (6, 2)])
def test_exact_level_of_both_ends(paired, sizes):
    kinds = np.array([[label, *pair] for label in (0, 1) for pair in ([1, 0], [1, 1], [0, 1])])
    first, second = (tallies(size, 3) for size in sizes)
    samples = [of(np.repeat(kinds, [*a, *b], axis=0), paired) for a in first for b in second]
    laws = np.random.default_rng(2).dirichlet([0.25] * 3, (2, 500))
    masses = chances(first, laws[0])[:, :, None] * chances(second, laws[1])[:, None]
    truths = laws.mean(axis=0) @ ([1, 0, -1] if paired else [1, 1, 0])
    for level in (0.05, 0.4):
        worst = []
        for tuned_on in (samples[0], samples[len(samples) // 2], samples[-1], of([], paired)):
            found = [ends(sample, level, tuned_on) for sample in samples]
            worst.append(worst_misses(found, masses.reshape(500, -1), truths))
        lower, upper, *normal = np.max(worst, axis=0)
        assert max(lower, upper) <= level < min(normal)
    assert min(lower, upper) > 0.8 * level


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("flipped", [False, True])
def test_level_when_a_rare_class_is_rarely_wrong(paired, flipped):
    rng, games = np.random.default_rng(3), 400

    def sample():
        labels = (rng.random(400) < 0.08).astype(int)
        right = rng.random(400) >= 0.05 * labels
        return Balanced(labels, 2, right ^ flipped, np.full(400, not flipped) if paired else None)

    truth = 0.025 if flipped else 0.975 - paired
    pairs = [(sample(), sample()) for _ in range(games)]
    counted = misses([ends(sealed, 0.05, opened) for sealed, opened in pairs], truth).sum(axis=0)
    assert counted[:2].max() <= allowed(games) < counted[2:].max()
    assert sum(sealed.passes(truth, LOG_LEVEL, opened) for sealed, opened in pairs) == counted[0]


@pytest.mark.parametrize("paired", [False, True])
def test_error_is_the_simulated_standard_error(paired):
    rng = np.random.default_rng(4)
    samples = [of(draw(rng, 600), paired, 3) for _ in range(600)]
    spread = np.std([sample.value for sample in samples])
    assert np.mean([sample.error for sample in samples]) == pytest.approx(spread, rel=0.1)


def test_scale_asks_about_copies_of_the_rows():
    rows = draw(np.random.default_rng(5), 300)
    evidence = of(rows, True, 3)
    lower = of(np.tile(rows, (9, 1)), True, 3).lower(LOG_LEVEL, evidence)
    assert evidence.passes(lower - 1e-9, LOG_LEVEL, evidence, scale=9)
    assert not evidence.passes(lower + 1e-9, LOG_LEVEL, evidence, scale=9)


@given(SAMPLES, SAMPLES, st.booleans(), st.floats(-700, -0.1))
def test_any_sample_gives_coherent_answers_and_other_labels_are_dropped(
    rows, open_rows, paired, log_level
):
    sealed, opened = of(rows, paired), of(open_rows, paired)
    assert_coherent(sealed, opened, -paired, log_level)
    kept = [row for row in rows if row[0] in (0, 1)]
    np.testing.assert_equal(ends(of(kept, paired), 0.1, opened), ends(sealed, 0.1, opened))
    if kept:
        worst = min(of([*kept, (label, 0, 1)], paired).value for label in (0, 1))
        assert sealed.unseen == pytest.approx(sealed.value - worst)
