"""The note on oversampled tables: when it appears, and when it must not."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import health_insurance

import spurious
from spurious.core.splitting import split_stream
from spurious.tables.embedded import FLIGHTS_TARGET, flights


def noise(rng, rows=200):
    return pd.DataFrame(rng.normal(size=(rows, 20))).add_prefix("x").assign(y=coins(rng, rows))


def coins(rng, rows):
    return rng.integers(2, size=rows)


def notes(frame, target="y", **settings):
    return spurious.fit(frame, target, steps=1, **settings).notes


def five_times(rng):
    return pd.concat([noise(rng)] * 5)


def numbered(rng):
    return five_times(rng).reset_index(drop=True).reset_index()


def minority_oversampled(rng):
    frame = noise(rng, 1000).assign(y=np.arange(1000) < 50)
    return pd.concat([frame, frame[frame.y].sample(900, replace=True, random_state=rng)])


def bootstrap(rng):
    return noise(rng, 1000).sample(1000, replace=True, random_state=rng)


def words_twice(rng):
    words = pd.DataFrame(rng.choice(list("abcd"), (500, 20))).add_prefix("x")
    return pd.concat([words.assign(y=coins(rng, 500))] * 2)


def few_categories(rng):
    words = pd.DataFrame(rng.choice(list("abc"), (2000, 6))).add_prefix("x")
    return words.assign(y=coins(rng, 2000))


def party_line_votes(rng):
    party = coins(rng, 1000)
    votes = party[:, None] ^ (rng.random((1000, 30)) < 0.05)
    return pd.DataFrame(np.where(votes, "aye", "nay")).add_prefix("x").assign(y=party)


def attributes_of_a_product(rng):
    return noise(rng, 100).sample(2000, replace=True, random_state=rng).assign(y=coins(rng, 2000))


def one_amount_among_categories(rng):
    return party_line_votes(rng).assign(age=rng.normal(size=1000))


def mostly_zeros(rng):
    return noise(rng, 1000).mul(coins(rng, 1000), axis=0)


def a_few_stray_copies(rng):
    frame = noise(rng, 4000)
    return pd.concat([frame, frame.head(30)])


@pytest.mark.parametrize(
    "draw", [five_times, numbered, minority_oversampled, bootstrap, words_twice]
)
def test_copied_rows_get_a_note(draw):
    for rng in np.random.default_rng(0).spawn(5):
        [note] = notes(draw(rng))
        assert "exact copy" in note


@pytest.mark.parametrize(
    "draw",
    [
        noise,
        few_categories,
        party_line_votes,
        attributes_of_a_product,
        one_amount_among_categories,
        mostly_zeros,
        a_few_stray_copies,
    ],
)
def test_chance_copies_get_none(draw):
    assert not any(notes(draw(rng)) for rng in np.random.default_rng(0).spawn(5))


def test_real_tables_get_a_note_only_when_repeated():
    frame = health_insurance()
    assert not notes(flights(), FLIGHTS_TARGET)
    assert not notes(frame, "whi")
    assert not notes(frame.select_dtypes(exclude="number"), "whi")
    assert notes(pd.concat([frame.head(2000)] * 3), "whi")


def test_other_oracles_and_regression_get_the_note():
    frame = five_times(np.random.default_rng(0))
    assert notes(frame, oracle="split")
    assert notes(frame, "x0", loss="huber")


def test_the_note_reads_only_the_open_rows():
    rng, check = np.random.default_rng(0), split_stream(0).permutation(1000)[500:]
    copied, clean = five_times(rng), noise(rng, 1000)
    for frame, other in [(copied, clean), (clean, copied)]:
        mixed = frame.copy()
        mixed.iloc[check] = other.iloc[check].to_numpy()
        assert notes(mixed) == notes(frame)


def test_the_note_reaches_the_terminal_the_page_and_json(cli):
    five_times(np.random.default_rng(0)).to_csv("t.csv", index=False)
    command = ("fit", "t.csv", "--target", "y", "--steps", 2)
    [note] = cli(*command, "--json").json["notes"]
    assert note in cli(*command, "--report", "r.html").out
    assert Path("r.html").read_text().count("have an exact copy") == 1
