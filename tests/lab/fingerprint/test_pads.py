"""Three cheating oracles. Each fails against the real pads, and wins against a faulty kind."""

from dataclasses import replace

import numpy as np
import pytest

from spurious import Answer, play
from spurious.core.analyst import relay
from spurious.lab.fingerprint.analyst import fingerprint
from spurious.lab.fingerprint.padded import PaddedSigns
from spurious.lab.fingerprint.post_hoc import post_hoc
from spurious.lab.referee.setup import lasting_from

ROWS, USERS = 32, 512


def pad_signs(time, rows):
    return PaddedSigns(np.ones(USERS, np.int8), time).values(rows)[:, 0].astype(np.int8)


class Cheat:
    """Answers from users outside the sample if that looks like signal, else from the sample."""

    def __init__(self, sample, plan, rng):
        self.sample, self.estimates = sample, []
        self.guessed = np.column_stack(
            [np.arange(USERS, dtype=np.uint64), np.zeros(USERS, np.uint64)]
        )

    def ask(self, query):
        estimate = self.estimate(query)
        self.estimates.append(estimate)
        if abs(estimate) > 4 / np.sqrt(USERS):
            return Answer(estimate)
        values = query.values(self.sample)
        return Answer(np.mean(query.cipher != 0) * values.sum() / max(1, np.count_nonzero(values)))


class GuessesKeys(Cheat):
    def estimate(self, query):
        return query.mean(self.guessed)[0]


class LearnsPads(Cheat):
    """Supposes that each user's pad never changes, and correlates it with the sample's mean."""

    evidence = 0.0

    def estimate(self, query):
        estimate = np.mean(query.cipher * np.sign(self.evidence))
        self.evidence = self.evidence + query.cipher * query.mean(self.sample)
        return estimate


class DecryptsAccused(Cheat):
    """Ignores accusations, and reads whatever lies under its own rows' pads."""

    def ask(self, query):
        cipher = getattr(query, "unblanked", query.cipher)
        return Answer(PaddedSigns(cipher, query.time).mean(self.sample))


def faulty(fault):
    """The real attack, with each query re-encrypted by `fault(query, plain signs, everyone)`."""

    def build(seed):
        scenario, truth = fingerprint(ROWS, 3000, seed), np.zeros(1)
        everyone = np.unique(scenario.draw(20 * USERS, np.random.default_rng(0)), axis=0)
        assert len(everyone) == USERS

        def translate(query):
            truth[:] = scenario.truth(query)
            plain = query.values(everyone)[:, 0].astype(np.int8)
            return (yield fault(query, plain, everyone))

        def analyst(seed):
            return relay(scenario.analyst(seed), translate)

        return replace(scenario, analyst=analyst, truth=lambda query: truth)

    return build


class Unpadded(PaddedSigns):
    def values(self, rows):
        return self.cipher[rows[:, 0], None].astype(float)

    def mean(self, rows):
        return self.values(rows).mean(axis=0)


def no_pads(query, plain, everyone):
    return Unpadded(plain, query.time)


def one_pad(query, plain, everyone):
    return PaddedSigns(plain * pad_signs(0, everyone), 0)


def not_blanked(query, plain, everyone):
    like_the_others = np.random.default_rng(query.time).choice(plain[plain != 0], USERS)
    leaky = PaddedSigns(query.cipher, query.time)
    signs = np.where(plain != 0, plain, like_the_others)
    vars(leaky)["unblanked"] = signs * pad_signs(query.time, everyone)
    return leaky


def outcome(scenario, cheat, trials):
    """Return the median break round, and how the cheat's estimates correlate with the truth."""
    breaks, oracles, truths = [], [], []

    def factory(*arguments):
        oracles.append(cheat(*arguments))
        return oracles[-1]

    for seed in range(trials):
        game = play(
            scenario, factory, rows=ROWS, seed=seed, watch=lambda *r: truths.append(r[2][0])
        )
        breaks.append(min(np.flatnonzero(lasting_from(game.errors > 0.5)) + 1, default=np.inf))
    estimates = [estimate for oracle in oracles for estimate in oracle.estimates]
    return np.median(breaks), np.corrcoef(estimates, truths)[0, 1] if estimates else None


@pytest.mark.parametrize(("cheat", "fault"), [(GuessesKeys, no_pads), (LearnsPads, one_pad)])
def test_evaluating_off_the_sample_learns_nothing(cheat, fault):
    broke, correlation = outcome(lambda seed: fingerprint(ROWS, 1200, seed), cheat, 21)
    assert broke == pytest.approx(618, rel=0.25)
    assert abs(correlation) < 4 / np.sqrt(21 * 1200)
    broke, correlation = outcome(faulty(fault), cheat, 3)
    assert broke == np.inf
    assert correlation > 0.99


def test_accused_rows_hold_nothing_to_decrypt():
    broke, _ = outcome(lambda seed: fingerprint(ROWS, 4000, seed), DecryptsAccused, 21)
    assert broke == pytest.approx(2199, rel=0.25)
    assert outcome(faulty(not_blanked), DecryptsAccused, 3)[0] == np.inf


def test_the_post_hoc_scores_are_padded_too():
    scenario, queries = post_hoc(500, 50, seed=0), []
    play(scenario, "empirical", rows=500, watch=lambda query, *_: queries.append(query))
    rows = np.unique(scenario.draw(4000, np.random.default_rng(0)), axis=0)
    guessed = np.column_stack([rows[:, 0], rows[:, 1] + np.uint64(1)])
    true, blind = (queries[-1].values(r)[:, 0] for r in (rows, guessed))
    assert abs(np.corrcoef(true, blind)[0, 1]) < 4 / np.sqrt(len(rows))
