"""Cells that are easily read as something else."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl.worksheet.formula import ArrayFormula

from spurious.core.errors import InputError
from spurious.tables.classes import ClassNames
from spurious.tables.files import read_table
from spurious.tables.frames import as_column, as_table


def classes(labels):
    return ClassNames.of(as_column(labels, "y"), np.arange(len(labels)), None, None)


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        ("a1 A1 b1 B1", 4),
        ("a+ A+ ab+ AB+ a10 A10", 6),
        ("Y y N n", 2),
        ("Y y N n a", 5),
        ("OK ok bad", 2),
        ("Yes yes NO no", 2),
    ],
)
def test_case_counts_in_codes_but_not_in_answers(labels, count):
    assert classes(labels.split()).count == count


def test_classes_match_their_other_spellings():
    stored = ClassNames(("0.10000000149011612", "2024-01-01 00:00:00.5+00"))
    given = ["0.1", "2024-01-01 01:00:00.500000+01:00", "0.1000001", "2024-01-01 00:00:00.5+01"]
    assert stored.find(given) == [0, 1, -1, -1]


@pytest.mark.parametrize("sign", ["R$ ", "kr ", "€", "-€", "EUR "])
def test_a_point_is_in_doubt_with_a_currency_grouped_by_points(sign):
    with pytest.raises(InputError, match="two ways"):
        as_column([f"{sign}1.503"], "x").numbers()


@pytest.mark.parametrize("sign", ["$", "US$ ", "£", "¥", "₹", "USD ", "GBP "])
def test_a_point_is_decimal_with_other_currencies(sign):
    assert as_column([f"{sign}1.503"], "x").numbers() == [1.503]


def test_narrow_floats_in_lists_of_rows_and_sparse_series():
    narrow = np.array([[0.1], [0.9]], np.float32)
    assert as_table(list(narrow)).column("x0").numbers().tolist() == [0.1, 0.9]
    for cells in (list(narrow), pd.Series(pd.arrays.SparseArray(narrow[:, 0]))):
        assert as_column(cells, "y").text().tolist() == ["0.1", "0.9"]


def test_only_the_rows_taken_cast_doubt_on_a_point():
    column = as_table({"answer": ["a", "b", "0,5"], "score": ["1.500"] * 3}).column("score")
    assert column.take(np.array([2, 1, 0])).take(np.array([1, 2])).numbers().tolist() == [1.5] * 2
    with pytest.raises(InputError, match="two ways"):
        column.take(np.array([0, 2])).numbers()


def test_periods_from_parquet_are_spelt_as_in_the_frame(tmp_path):
    frame = pd.DataFrame({"p": pd.PeriodIndex(["2024-01", None], freq="M")})
    frame.to_parquet(path := tmp_path / "t.parquet")
    for table in (as_table(frame), read_table(path)):
        assert table.column("p").text().tolist() == ["2024-01", ""]
    # Until pandas has written a period, Arrow does not know the type.
    code = "import sys, spurious.tables.files as f; print(f.read_table(sys.argv[1]).column('p')"
    shown = subprocess.check_output([sys.executable, "-c", code + ".text())", path], text=True)
    assert "2024-01" in shown


def test_a_record_batch_keeps_its_names():
    assert as_table(pa.record_batch({"a": [1], "b": [2]})).names == ("a", "b")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "rows"),
    [("x|1|9", 2), ("x|1|9|", 2), ("x|1|9||", 3), ("x|1\t|9||", 3), ("x,z|1,2||", 1)],
)
def test_a_last_empty_line_is_a_row_of_a_lone_column(tmp_path, text, rows, end):
    (tmp_path / "t.csv").write_bytes(text.replace("|", end).encode())
    assert len(read_table(tmp_path / "t.csv", keep_blank=True)) == rows


def test_months_are_text_as_they_have_no_length_in_seconds():
    assert as_column(np.array([3, "NaT"], "m8[M]"), "x").text().tolist() == ["3 months", ""]
    mixed = [np.timedelta64(3, "M"), np.timedelta64(1, "s")]
    assert as_column(mixed, "x").text()[0] == "3 months"


def workbook(cell):
    book = openpyxl.Workbook()
    for row in [("x", "y"), (1, 1), (cell, 0)]:
        book.active.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_a_flipped_bit_in_a_workbooks_directory_is_refused_or_harmless(tmp_path):
    data, refused = workbook(2), 0
    start = data.index(b"PK\1\2")
    for place in [*range(start, start + 50), *range(len(data) - 22, len(data))]:
        for bit in (1, 64):
            damaged = bytearray(data)
            damaged[place] ^= bit
            (tmp_path / "t.xlsx").write_bytes(damaged)
            try:
                assert read_table(tmp_path / "t.xlsx").column("x").numbers().tolist() == [1, 2]
            except InputError:
                refused += 1
    assert refused


@pytest.mark.parametrize("formula", [b'<f t="array" ref="A3">A2</f>', b'<f t="shared" si="0"/>'])
def test_an_uncalculated_formula_is_no_gap(tmp_path, formula):
    source = zipfile.ZipFile(io.BytesIO(workbook(ArrayFormula("A3", "=A2"))))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as out:
        for name in source.namelist():
            out.writestr(name, source.read(name).replace(b'<f t="array" ref="A3">A2</f>', formula))
    with pytest.raises(InputError, match="not a number"):
        read_table(tmp_path / "t.xlsx").column("x").numbers()


def test_a_key_may_repeat_inside_a_cell(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"x": 1, "more": {"a": 1, "a": 2}}\n')
    assert read_table(tmp_path / "t.jsonl").column("more").value(0) == '[["a",1],["a",2]]'
