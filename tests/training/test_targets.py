import contextlib
import json

import numpy as np
import pandas as pd
import pytest

from spurious.core.errors import InputError
from spurious.tables.frames import as_column
from spurious.training.targets import Scale, Sides

pytestmark = pytest.mark.filterwarnings("error")


def fit(kind, cells, *arguments, open_count=None):
    return kind.fit(as_column(cells, "y"), np.arange(open_count or len(cells)), *arguments)


@pytest.mark.parametrize("make", [list, np.array, pd.Series])
@pytest.mark.parametrize(
    "pair",
    [(0, 1), (-1, 1), (0.0, 1.0), (False, True), ("no", "Yes"), ("9", "10"), ("EU", "NA")],
)
def test_labels_come_back_as_given(make, pair):
    cells = make([pair[1], pair[0]])
    classes = Sides.from_json(json.loads(json.dumps(fit(Sides, cells, None).to_json())))
    assert classes.encode(as_column(cells, "y")).tolist() == [1, -1]
    labels = classes.decode(np.array([-0.1, 2.0])).tolist()
    assert [(label, type(label)) for label in labels] == [(label, type(label)) for label in pair]


@pytest.mark.parametrize("cells", [["1", "0", "1.0", "0.00"], ["Yes", "no", "yes ", "NO"]])
def test_spellings_of_one_class_are_merged(cells):
    assert fit(Sides, cells, None).encode(as_column(cells, "y")).tolist() == [1, -1, 1, -1]


def test_choosing_the_positive_class():
    assert fit(Sides, ["a", "b", "c"], "B") == Sides("b", "not b")
    assert fit(Sides, [0, 1], "0") == Sides(0, 1)
    assert fit(Sides, ["007", "7"], "007") == Sides("007", "7")
    assert fit(Sides, np.array([False, True]), 1).positive is True


@pytest.mark.parametrize(
    ("cells", "positive", "message"),
    [
        (["a", "b", ""], None, "empty in data row 3"),
        ([1.0, 0.0, np.nan], None, "empty in data row 3"),
        (["1", "0", "NA"], "1", "empty in data row 3"),
        (["yes", "Yes"], None, "one class only"),
        ([1, 2, 3], None, "3 classes.*positive=.*loss='huber'"),
        (["a", "b"], "c", "positive= 'c' is not in"),
        (["a", "a", "b"], None, "class 'b'.*too rare"),
        (["b", "b", "a"], None, "class 'a'.*too rare"),
    ],
)
def test_bad_classes(cells, positive, message):
    with pytest.raises(InputError, match=message):
        fit(Sides, cells, positive, open_count=2)


@pytest.mark.parametrize(
    ("kind", "cells", "arguments"),
    [
        (Sides, ["yes", "no"], [None]),
        (Sides, ["yes", "no"], ["yes"]),
        (Sides, [1, 0], ["1"]),
        (Scale, ["1.234", "2.345"], []),
        (Scale, [1.0, 1.0], []),
    ],
)
def test_other_rows_change_nothing_in_an_accepted_target(kind, cells, arguments):
    accepted = []
    for other in ["YES", "No", "maybe", "1.0", 0, 7, "0,5", "0.5", 1e308, np.inf]:
        with contextlib.suppress(InputError):
            accepted.append(repr(fit(kind, [*cells, other], *arguments, open_count=2)))
    assert len(accepted) > 1
    assert len(set(accepted)) == 1


def test_the_scale_is_robust_and_inverts():
    values = np.random.default_rng(0).normal(50, 10, 10_000)
    values[:3] = 1e308, -np.inf, np.inf
    scale = fit(Scale, values)
    assert (scale.center, scale.spread) == pytest.approx((50, 10), abs=0.4)
    encoded = scale.encode(as_column(values, "y"))
    assert np.isfinite(encoded).all()
    np.testing.assert_allclose(scale.decode(encoded)[3:], values[3:])
    assert Scale.from_json(scale.to_json()) == scale


def test_a_target_that_is_mostly_zero_has_a_spread():
    assert fit(Scale, [0] * 20 + [30, 40, 1e9]) == Scale(0, 40)


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["1", "NA"], "empty in data row 2"), (["1", "a"], "loss=.logistic."), ([2, 2], "every row")],
)
def test_bad_numeric_targets(cells, message):
    with pytest.raises(InputError, match=message):
        fit(Scale, cells)


@pytest.mark.parametrize("kind", [Sides, Scale])
@pytest.mark.parametrize(
    "record", [None, {}, {"positive": 1, "negative": 1.0}, {"center": 0, "spread": 0}]
)
def test_damaged_records(kind, record):
    with pytest.raises(InputError, match="damaged"):
        kind.from_json(record)
