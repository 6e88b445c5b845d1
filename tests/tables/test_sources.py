"""One table gives the same columns from every source and container."""

import datetime
import gzip
import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spurious.tables.files import read_table
from spurious.tables.frames import as_column, as_table
from spurious.tables.text import as_text
from spurious.training.features import FeatureMap

WHOLE_SECONDS = st.datetimes(datetime.datetime(1950, 1, 1), datetime.datetime(2100, 1, 1)).map(
    lambda moment: moment.replace(microsecond=0)
)
CELLS = {
    "whole": st.integers(-(10**14), 10**14),
    # Ten digits, as a workbook and pandas' JSON keep no more than fifteen.
    "fraction": st.floats(-1e9, 1e9).map(lambda x: float(f"{round(x, 9):.10g}")),
    "flag": st.booleans(),
    "word": st.text('abé7 ,;|"<', min_size=1, max_size=8).map(lambda text: f"w{text}."),
    "code": st.sampled_from(["007", "7", "12345678901234567890", "NA"]),
    "moment": WHOLE_SECONDS,
}
SPELT = ("whole", "word", "code")


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 6))
    kinds = draw(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=4, unique=True))
    cells = {k: draw(st.lists(st.none() | CELLS[k], min_size=rows, max_size=rows)) for k in kinds}
    return {"row": list(range(rows)), **cells}


def every_form(data, folder):
    objects = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in data.items()})
    records = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    lines = [json.dumps(record, default=str) for record in records]
    writers = {
        "t.csv": lambda path: objects.to_csv(path, index=False),
        "t.tsv": lambda path: objects.to_csv(path, sep="\t", lineterminator="\r\n"),
        "t.csv.gz": lambda path: objects.to_csv(path, index=False),
        "polars.csv": lambda path: pl.DataFrame(data).write_csv(path, quote_style="non_numeric"),
        "t.xlsx": lambda path: objects.to_excel(path, index=False),
        "t.parquet": lambda path: pq.write_table(pa.table(data), path),
        "t.json": lambda path: path.write_text(f"[{','.join(lines)}]"),
        "t.jsonl.gz": lambda path: path.write_bytes(gzip.compress("\n".join(lines).encode())),
    }
    for name, write in writers.items():
        write(folder / name)
        yield name, read_table(folder / name, required=["row"])
    yield "dict", as_table(data)
    yield "objects", as_table(objects)
    yield "pandas", as_table(pd.DataFrame(data))
    yield "nullable", as_table(pd.DataFrame({k: pd.array(v) for k, v in data.items()}))
    yield "polars", as_table(pl.DataFrame(data))
    yield "arrow", as_table(pa.table(data))


@settings(max_examples=30)
@given(data=tables())
def test_random_tables_come_back_the_same(tmp_path_factory, data):
    rows = np.arange(len(data["row"]))
    expected = FeatureMap.fit(as_table(data), rows, categorical=set(data) & {"word", "code"})
    for form, table in every_form(data, tmp_path_factory.getbasetemp()):
        assert table.names == tuple(data), form
        for name in set(data) & set(SPELT):
            texts = ["" if cell is None else str(cell) for cell in data[name]]
            assert table.column(name).text().tolist() == texts, form
        for name in set(data) & {"whole", "fraction"}:
            numbers = [math.nan if cell is None else cell for cell in data[name]]
            np.testing.assert_array_equal(table.column(name).numbers(), numbers, form)
        found = FeatureMap.fit(table, rows, categorical=set(data) & {"word", "code"})
        assert found == expected, form


def test_a_duration_is_seconds_wherever_it_comes_from(tmp_path):
    waits = [datetime.timedelta(seconds=90.5), None, datetime.timedelta(days=-2, hours=3)]
    frame = pd.DataFrame({"row": [0, 1, 2], "wait": waits})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    tables = [read_table(tmp_path / name) for name in ("t.parquet", "t.csv")]
    tables += map(as_table, [frame, frame.astype(object), pl.from_pandas(frame), {"wait": waits}])
    for table in tables:
        np.testing.assert_array_equal(table.column("wait").numbers(), [90.5, np.nan, -45 * 3600])


def test_parquet_keeps_names_that_differ_only_by_case(tmp_path):
    pq.write_table(pa.table({"a": [1], "A": [2]}), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").names == ("a", "A")


@pytest.mark.parametrize("width", [np.float16, np.float32])
@pytest.mark.parametrize("make", [np.array, list, pd.Series, lambda cells: [*cells[:1], "0.9"]])
def test_a_narrow_float_is_the_number_that_it_prints_as(width, make):
    column = as_column(make(np.array([0.1, 0.9], width)), "y")
    assert column.numbers().tolist() == [0.1, 0.9]
    assert (column.value(0), column.distinct()[0]) == (0.1, ["0.1", "0.9"])


@given(
    st.lists(
        st.none() | st.booleans() | st.integers() | st.floats() | st.datetimes() | st.text("a 1"),
        min_size=1,
    )
)
def test_a_column_is_spelt_like_its_cells_one_by_one(cells):
    column = as_column(cells, "x")
    texts, codes = column.distinct()
    assert column.text().tolist() == [texts[code] for code in codes] == list(map(as_text, cells))
    assert len(set(texts)) == len(texts)


def test_reading_fractions_straight_as_numbers_changes_no_value(tmp_path):
    values = np.random.default_rng(0).normal(size=(300, 2))
    lines = ["x,y", *(f"{x!r},{y:.2f}" for x, y in values.tolist())]
    for late in ("", "NA,1.10", "n.a.,1.10", ",", '"1,234.5",1.10', "1.5,1.10,"):
        (tmp_path / "t.csv").write_text("\n".join([*lines, late, "0.5,2.50"]))
        quick = read_table(tmp_path / "t.csv", numbers=True, text=["Y"])
        plain = read_table(tmp_path / "t.csv")
        assert (quick.column("x").stored_numbers is not None) == (late in ("", "NA,1.10", ","))
        np.testing.assert_array_equal(quick.column("x").numbers(), plain.column("x").numbers())
        assert quick.column("y").text().tolist() == plain.column("y").text().tolist()
