"""A fit treats an oracle by what it declares, however it is spelt or wrapped."""

from functools import partial, wraps

import numpy as np
import pytest
from support import Bonferroni

import spurious
from spurious import Answer, GaussianOracle, GuessAndCheckOracle, SplitOracle
from spurious.core.splitting import split_stream


def table():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    return X, X[:, 0] > 0


def subclass(*bases, **members):
    return type("Mine", bases, members)


def wrapper(oracle):
    return wraps(oracle)(lambda sample, plan, rng: oracle(sample, plan, rng))


def boast(self, query):
    return Answer(np.ones(query.dimension), 1e-9)


def refuse(self, query):
    raise spurious.BudgetExhausted("never")


@pytest.mark.parametrize(
    "oracle",
    [
        "guess-and-check",
        "gaussian",
        "thresholdout",
        partial(GaussianOracle, sigma=0.01),
        partial(GuessAndCheckOracle),
        subclass(GaussianOracle),
        subclass(GuessAndCheckOracle),
        subclass(SplitOracle, _answer=refuse),
        subclass(Bonferroni, ask=refuse),
        wrapper(GaussianOracle),
    ],
)
def test_a_halted_fit_does_not_go_back_to_protected_rows(oracle):
    X, y = table()
    X[split_stream(0).permutation(len(X))[1000:1800], 2] = 1e6  # None of these is open.
    protected_reads = []

    def gradient(weights, features, targets):
        if np.mean(features[:, 2] > 0.99) > 0.2:
            protected_reads.append(len(features))
            # Thresholdout reads the half that it does not protect first.
            if len(protected_reads) > (oracle == "thresholdout"):
                raise ValueError("a protected row")
        return -features * targets[:, None]

    result = spurious.fit(X, y, loss=gradient, oracle=oracle, steps=3)
    assert result.halted
    assert (len(result.steps), result.covered_steps) == (3, 0)


def test_an_oracle_may_declare_that_it_keeps_no_secret():
    def halted_norm(**declared):
        oracle = subclass(Bonferroni, ask=refuse, **declared)
        return spurious.fit(*table(), oracle=oracle, steps=1).steps[0].gradient_norm

    whole_sample = spurious.fit(*table(), oracle="empirical", steps=1).steps[0].gradient_norm
    assert halted_norm(secret_rows=False) == whole_sample != halted_norm()

    def replays(**declared):
        oracle = subclass(GaussianOracle, **declared)
        return len({spurious.fit(*table(), oracle=oracle, steps=1).steps for _ in range(2)}) == 1

    assert replays(secret_noise=False)
    assert not replays()


@pytest.mark.parametrize("oracle", [GuessAndCheckOracle, SplitOracle])
@pytest.mark.parametrize("spell", [partial, subclass, lambda o: partial(subclass(o, label="x"))])
def test_another_spelling_of_an_oracle_gives_the_same_fit(oracle, spell):
    plain, spelt = (spurious.fit(*table(), oracle=o, steps=5) for o in (oracle, spell(oracle)))
    assert (spelt.steps, spelt.accuracy) == (plain.steps, plain.accuracy)
    assert spelt.look_rows == plain.look_rows
    assert not spelt.own_oracle


@pytest.mark.parametrize(
    "oracle",
    [
        subclass(GuessAndCheckOracle, _answer=boast),
        subclass(GuessAndCheckOracle, ask=boast, final_look=True, built_in=True),
        subclass(GuessAndCheckOracle, close=lambda self: 0.0),
        subclass(subclass(GaussianOracle, ask=boast)),
        subclass(subclass(ask=boast), GuessAndCheckOracle),
        wrapper(GuessAndCheckOracle),
    ],
)
def test_an_overridden_oracle_is_not_proved_and_has_no_say_in_the_final_look(oracle):
    result = spurious.fit(*table(), oracle=oracle, steps=2)
    assert result.own_oracle
    assert result.look_rows == 200


def test_settings_bound_to_guess_and_check_are_kept_or_refused():
    guesses = np.zeros((500, 5))
    result = spurious.fit(*table(), oracle=partial(GuessAndCheckOracle, guess_rows=guesses))
    assert result.steps[0].gradient_norm == 0
    with pytest.raises(spurious.OracleError, match="could not be built"):
        spurious.fit(*table(), oracle=partial(GuessAndCheckOracle, sigma=1))


def test_a_subclass_of_the_empirical_oracle_has_its_errors_counted_too():
    mine = subclass(spurious.EmpiricalOracle)
    assert spurious.attack("second-step", mine, rows=100, trials=1).worst_error > 0.2
    with pytest.raises(spurious.InputError, match="only the empirical"):
        spurious.attack("second-step", subclass(mine, _answer=boast), rows=100, trials=1)
