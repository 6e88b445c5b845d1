import copy
import datetime
import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spurious.core.errors import InputError
from spurious.tables import limits
from spurious.tables.frames import as_table
from spurious.training.features import FeatureMap

pytestmark = pytest.mark.filterwarnings("error")


def fit(data, open_count=None, **options):
    table = as_table(data)
    return FeatureMap.fit(table, np.arange(open_count or len(table)), **options)


def mapped(features, data):
    table = as_table(data)
    out = np.empty((len(table), features.dimension))
    return out, features.transform(table, np.arange(len(table)), out)


def test_the_map_against_its_definition():
    rng = np.random.default_rng(0)
    x, c = rng.normal(1e9, 3, 70_000), rng.choice(["a", "b"], 70_000)
    x[::7] = np.nan
    features = fit({"x": x, "c": c}, 60_000)
    raw = np.column_stack([x, np.isnan(x), c == "a", c == "b"])
    raw = np.nan_to_num(raw - np.nanmean(raw[:60_000], axis=0))
    raw = np.column_stack([raw / [np.nanstd(x[:60_000]), 1, 1, 1], np.ones(len(x))])
    norms = np.linalg.norm(raw, axis=1)
    clip = np.quantile(norms[:60_000], 0.95)
    out, shrink = mapped(features, {"x": x, "c": c})
    assert features.names == ("x", "x is missing", "c=a", "c=b", "(intercept)")
    np.testing.assert_allclose(out, raw / np.maximum(clip, norms)[:, None], atol=1e-5)
    np.testing.assert_allclose(shrink, clip / np.maximum(clip, norms), atol=1e-5)


def test_a_matrix_maps_like_its_columns_in_any_order_into_any_view():
    matrix = np.random.default_rng(1).normal(size=(50, 4))
    table = as_table(matrix).drop(["x1"])
    columns = {f"x{j}": matrix[:, j] for j in (0, 2, 3)}
    features = fit(table)
    assert features == fit(columns)
    rows, wide = np.array([7, 3, 7]), np.zeros((3, 5), np.float32)
    features.transform(table, rows, wide[:, :4])
    np.testing.assert_allclose(wide[:, :4], mapped(features, columns)[0][rows], rtol=1e-6)
    assert not wide[:, 4].any()


def test_the_matrix_is_not_copied():
    matrix = np.random.default_rng(2).normal(size=(100_000, 50))
    table, rows, out = as_table(matrix), np.arange(100_000), np.empty((100_000, 51), np.float32)
    tracemalloc.start()
    FeatureMap.fit(table, rows).transform(table, rows, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes / 4


OPEN_CELLS = [
    ["1", "2", "3", "4"],
    ["1,234", "5", "6", "7"],
    ["1.234", "5", "6", "7"],
    ["0,5", "1.234", "", "7"],
    ["a", "b", "A", "7"],
    ["yes", "no", "YES", ""],
    ["", "", "NA", ""],
    ["007", "7", "8", "9"],
    ["2013-01-01", "2013-05-01", "", "2014-01-01"],
    [1.5, 2.0, None, 4.0],
    [None, None, None, None],
    [True, False, True, None],
]
OTHER_CELLS = ["1", "", "0,5", "0.5", "1,234", "1.234", "word", "inf", "1e308", "007", "Yes"]
OTHER_CELLS += ["2020-02-02", "9" * 25, None, 2.5, -np.inf, True]


@pytest.mark.parametrize("cells", OPEN_CELLS, ids=str)
def test_other_rows_change_nothing_in_an_accepted_table(cells):
    results = {}
    for first in OTHER_CELLS:
        for second in OTHER_CELLS:
            data = {"x": [*cells, first, second], "z": np.arange(6.0)}
            try:
                features = fit(data, 4)
            except InputError:
                continue
            out, _ = mapped(features, data)
            assert np.isfinite(out).all()
            assert results.setdefault("map", features) == features
            assert results.setdefault("open", out[:4].tolist()) == out[:4].tolist()
            assert results.setdefault(repr(first), out[4].tolist()) == out[4].tolist()
    assert len(results) > 4


@given(st.lists(st.floats(), min_size=4, max_size=12))
def test_any_float_maps_silently_into_the_ball(values):
    data = {"x": values, "z": np.arange(len(values))}
    features = fit(data, 3)
    out, shrink = mapped(features, data)
    assert (np.linalg.norm(out, axis=1) <= 1 + 1e-12).all()
    assert ((shrink > 0) & (shrink <= 1)).all()
    assert FeatureMap.from_json(json.loads(json.dumps(features.to_json()))) == features


def test_unseen_and_unreadable_values_take_the_mean():
    features = fit({"x": [1, 2, 3], "c": ["a", "b", "b"]})
    out, _ = mapped(features, {"x": ["inf", "word", ""], "c": ["new", "", "other"]})
    assert not out[:, :-1].any()


@pytest.mark.parametrize("row", [0, 29])
def test_a_stray_word_never_makes_categories(row):
    cells = [str(i % 5) for i in range(30)]
    cells[row] = "oops"
    with pytest.raises(InputError, match=f"'x', data row {row + 1}: 'oops'.*missing="):
        fit({"x": cells}, 10)
    assert fit({"x": cells}, 10, missing=["OOPS"]).names[0] == "x"
    assert "x=1" in fit({"x": cells}, 10, categorical=["X"]).names


def test_a_word_that_outnumbers_the_numbers_is_still_stray():
    with pytest.raises(InputError, match="'unknown'"):
        fit({"x": ["unknown"] * 20 + ["1.5", "2", "3", "4", "5"]})


@pytest.mark.parametrize("cells", [[1, -999, 3], ["1", "-999.0", "3"], np.array([1, -999, 3])])
def test_a_number_can_be_declared_missing(cells):
    assert fit({"x": cells}, missing=["-999"]) == fit({"x": [1, None, 3]}, missing=["-999"])


def test_categories_keep_their_text_and_merge_spellings():
    assert fit({"x": ["007", "7", "7"]}).names[:2] == ("x=007", "x=7")
    cells = ["Paris", "PARIS", "Paris", "NA", "", "Aa", "AA"]
    assert fit({"x": cells}).names[:-1] == ("x is missing", "x=AA", "x=Aa", "x=NA", "x=Paris")


DAYS = [datetime.date(2013, 1, day) for day in (1, 2, 9)]


@pytest.mark.parametrize(
    ("spellings", "amounts"),
    [
        ([["Yes", "no", "TRUE"], [True, False, True], np.array([True, False, True])], [1, 0, 1]),
        (
            [
                ["2013-01-01", "2013/1/2", "2013-01-09T01:00+01:00"],
                DAYS,
                pl.Series(DAYS),
                pd.to_datetime(pd.Series(DAYS)),
                pd.to_datetime(pd.Series(DAYS), utc=True),
            ],
            [1, 2, 9],
        ),
        ([["0:30", "13:00", "23:00:00"], ["12:30 AM", "1:00 pm", "11:00PM"]], [0.5, 13, 23]),
    ],
)
def test_flags_dates_and_times_are_amounts_however_stored(spellings, amounts):
    expected, _ = mapped(fit({"x": amounts}), {"x": amounts})
    for trained in spellings:
        features = fit({"x": trained})
        for given_cells in spellings:
            features.validate(as_table({"x": given_cells}))
            np.testing.assert_allclose(mapped(features, {"x": given_cells})[0], expected)


@pytest.mark.parametrize("date", ["01/02/2024", "1.2.24", "1 Feb 2024", "February 1, 2024"])
def test_a_date_in_a_local_format_is_refused(date):
    with pytest.raises(InputError, match=f"'{date}'.*year first"):
        fit({"x": [date, date]})


def test_a_prediction_table_has_its_own_decimal_mark():
    features = fit({"x": ["0,5", "1,5"]})
    assert (mapped(features, {"x": ["0.5"]})[0] == mapped(features, {"x": ["0,5"]})[0]).all()
    for data, message in [({"y": [1]}, "no column 'x'"), ({"x": ["1", "a"]}, "data row 2")]:
        with pytest.raises(InputError, match=message):
            features.validate(as_table(data))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"id": [f"u{i}" for i in range(20)]}, "'id' looks like an id.*drop"),
        ({"id": [str(10**19 + i) for i in range(20)]}, "'id' looks like an id"),
        ({"id": [f"u{i}" for i in range(1001)] * 3}, "limit of 1,000 categories.*drop"),
        ({str(j): [f"u{i}" for i in range(900)] * 2 for j in range(6)}, "5,401 features"),
        (np.zeros((2, 5000)), "limit of 5,000"),
        (np.broadcast_to(0.0, (limits.MAX_CELLS // 100, 100)), "cells"),
        ({"x": [None, None]}, "empty"),
    ],
)
def test_limits(data, message):
    table = as_table(data)
    with pytest.raises(InputError, match=message):
        fit(table, min(len(table), 3000))


def test_every_damaged_field_is_refused():
    record = fit({"x": [1, None, 3], "c": ["a", "b", "b"]}).to_json()
    for pick in (lambda r: r, lambda r: r["amounts"][0], lambda r: r["categories"][0]):
        for key in pick(record):
            for junk in (None, float("nan"), 10**400, [None], {}, True):
                broken = copy.deepcopy(record)
                pick(broken)[key] = junk
                with pytest.raises(InputError, match="damaged"):
                    FeatureMap.from_json(broken)
