from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spurious import Answer, GaussianOracle, InputError, Query, attack, play
from spurious.lab.fingerprint.analyst import fingerprint
from spurious.lab.fingerprint.tracing import Population
from spurious.lab.referee.setup import lasting_from

NOISY = partial(GaussianOracle, sigma=0.3)


@pytest.mark.parametrize(
    ("oracle", "centring", "rows", "reference"),
    [
        ("empirical", False, 16, 587),
        ("empirical", False, 32, 1854),
        (NOISY, False, 16, 839),
        (NOISY, False, 32, 2850),
        ("empirical", True, 16, 362),
        ("empirical", True, 32, 695),
    ],
)
def test_rounds_to_break(oracle, centring, rows, reference):
    result = attack(
        "fingerprint", oracle, rows=rows, rounds=2 * reference, trials=21, slope_centring=centring
    )
    assert result.break_round == pytest.approx(reference, rel=0.25)


@pytest.mark.parametrize(("oracle", "share"), [("empirical", 0.002), (NOISY, 0.102)])
def test_without_accusations_nothing_breaks(oracle, share):
    result = attack("fingerprint", oracle, rows=32, rounds=6000, trials=9, control=True)
    assert result.break_round == np.inf
    bad = np.mean([game.errors > 0.5 for game in result.games])
    assert bad == pytest.approx(share, rel=0.25, abs=0.002)


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 300))
def test_the_break_rule_matches_its_definition(start, calm):
    bad = np.array(start * 3 + [False] * calm + start, bool)
    share = np.cumsum(bad) / np.arange(1, len(bad) + 1)
    expected = [np.all(share[t - 1 : int(1.25 * t + 200)] >= 0.25) for t in range(1, len(bad) + 1)]
    assert lasting_from(bad).tolist() == expected


def test_the_referees_shortcut_is_the_mean_over_the_decrypted_population():
    scenario, rounds = fingerprint(8, 300, seed=0), []
    play(scenario, "empirical", rows=8, watch=lambda query, _, truth: rounds.append((query, truth)))
    everyone = np.unique(scenario.draw(5000, np.random.default_rng(0)), axis=0)
    assert len(everyone) == 128
    for query, truth in rounds:
        assert scenario.truth(query) == truth == Query.mean(query, everyone)
    assert 0 < np.mean(rounds[-1][0].values(everyone) == 0) < 0.3


def test_signs_have_the_drawn_bias_and_a_seed_replays_them():
    def truths(seed):
        dialogue = (scenario := fingerprint(64, 4001, 0, accuse=False)).analyst(seed)
        next(dialogue)
        return np.array([scenario.truth(dialogue.send(Answer(0)))[0] for _ in range(4000)])

    first = truths(1)
    assert np.array_equal(first, truths(1))
    assert abs(np.corrcoef(first, truths(2))[0, 1]) < 4 / np.sqrt(4000)
    assert np.quantile(first, [0.1, 0.5, 0.9]) == pytest.approx([-0.8, 0, 0.8], abs=0.06)


def test_strangers_and_malformed_rows_never_read_outside_the_cipher():
    query = next(fingerprint(2, 1, 0).analyst(0))
    assert query.mean(np.array([[2**63, 5]], np.uint64)) == 0
    with pytest.raises(InputError, match="uint64"):
        query.mean(Population(4, 0).rows(np.arange(4)).astype(float))
