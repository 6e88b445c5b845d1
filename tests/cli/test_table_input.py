"""Files as people have them: the right result from the commands, or one line with the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import health_insurance

import spurious

ROWS = 200
AMOUNTS = np.random.default_rng(0).integers(100, 900, ROWS)
Y = np.where(AMOUNTS > 500, "yes", "no")


@pytest.fixture
def fit(cli):
    def run(source, *more, name="t.csv"):
        if isinstance(source, dict):
            frame = pd.DataFrame({**source, "y": Y})
            writers = {
                "t.csv": lambda: frame.to_csv(name, index=False),
                "t.xlsx": lambda: frame.to_excel(name, index=False),
                "t.jsonl": lambda: frame.to_json(name, orient="records", lines=True),
                "t.parquet": lambda: frame.to_parquet(name),
            }
            writers[name]()
        elif source is not None:
            Path(name).write_bytes(source.encode() if isinstance(source, str) else source)
        return cli("fit", name, "--target", "y", "--steps", 5, "--model", "m", "--json", *more)

    return run


def predictions(cli, text, name="new.csv"):
    if text is not None:
        Path(name).write_text(text)
    run = cli("predict", "m", name, "--out", "p.csv")
    assert run.code == 0, run.err
    return Path("p.csv").read_text().split()[1:], run.out


def test_four_forms_of_a_real_table_give_one_model(cli):
    frame, models = health_insurance().head(1500), []
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.csv.gz", index=False)
    frame.to_parquet("t.parquet")
    frame.to_excel("t.xlsx", index=False)
    for name in ("t.csv", "t.csv.gz", "t.parquet", "t.xlsx"):
        assert cli("fit", name, "--target", "whi", "--model", "m").code == 0
        models.append(Path("m").read_text())
    assert len(set(models)) == 1


def test_packed_files_json_arrays_and_standard_input(fit, monkeypatch):
    expected, text = fit({"x": AMOUNTS}).json, Path("t.csv").read_bytes()
    for suffix, module in [("gz", gzip), ("bz2", bz2), ("xz", lzma)]:
        packed = module.compress(text)
        assert fit(packed, name=f"t.CSV.{suffix}").json == expected
        assert fit(packed[:-20], name=f"t.csv.{suffix}").refused("damaged")
    records = pd.read_csv("t.csv").to_json(orient="records", indent=1)
    assert fit(records, name="t.json").json == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert fit(None, name="-").json == expected


@pytest.mark.parametrize(
    "text", ['x\n100\n""\n900\n', "x\n100\n\n900\n", "x,z\n100,1\n,\n900,1\n\n"]
)
def test_predictions_never_shift_against_their_rows(cli, fit, text):
    fit({"x": AMOUNTS})
    found, _ = predictions(cli, text)
    assert (len(found), found[0], found[2]) == (3, "no", "yes")


def test_predictions_never_shift_against_a_workbooks_rows(cli, fit):
    fit({"x": AMOUNTS})
    pd.DataFrame({"x": [100, None, 900]}).to_excel("new.xlsx", index=False)
    assert predictions(cli, None, "new.xlsx")[0][::2] == ["no", "yes"]


@pytest.mark.parametrize("mark", ["\t", ","])
@pytest.mark.parametrize("odd", [{0: '"Great film', 2: 'loved it"'}, {0: '"Great" film'}])
def test_a_stray_quotation_mark_swallows_no_row(fit, mark, odd):
    rows = [(odd.get(row, "fine"), str(AMOUNTS[row]), Y[row]) for row in range(ROWS)]
    text = "\n".join(map(mark.join, [("review", "x", "y"), *rows]))
    assert fit(text).refused("line 2", "--no-quotes")
    assert fit(text, "--no-quotes").json["rows"] == ROWS


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.jsonl", "t.parquet"])
@pytest.mark.parametrize(("unit", "neighbour"), [("", "0,5"), (" €", "0,50 €"), (" €", "a")])
def test_a_point_that_may_group_thousands_is_refused_in_every_format(fit, name, unit, neighbour):
    table = {"x": [f"1.{amount}{unit}" for amount in AMOUNTS], "z": [neighbour] * ROWS}
    assert fit(table, name=name).refused("'x'", "two ways", "--decimal")
    assert fit(table, "--decimal", ",", name=name).code == 0
    assert 1100 < json.loads(Path("m").read_text())["features"]["amounts"][0]["center"] < 1900


def test_a_json_number_is_never_read_with_a_decimal_comma(fit):
    cells = [1.503, "0,5"] * (ROWS // 2)
    assert fit({"x": cells}, name="t.jsonl").code == 0
    assert json.loads(Path("m").read_text())["features"]["amounts"][0]["center"] < 1.503


@pytest.mark.parametrize("form", ["R$ {},00", "CHF {}", "{} kr", "{},00 zł", "US${}", "₩{}"])
def test_a_price_is_a_number(fit, form):
    expected = fit({"x": AMOUNTS}).json
    assert fit({"x": list(map(form.format, AMOUNTS))}).json == expected


@pytest.mark.parametrize("form", ["{} kg", "{}°C", "ZAR {}"])
def test_amounts_with_a_unit_do_not_become_categories(fit, form):
    table = {"x": list(map(form.format, AMOUNTS // 10))}
    assert fit(table).refused("'x'", "unit", "--categorical")
    assert fit(table, "--categorical", "x").code == 0


@pytest.mark.parametrize("form", ["zone {}", "A{}"])
def test_numbered_names_are_still_categories(fit, form):
    assert len(fit({"x": list(map(form.format, AMOUNTS // 10))}).json["features"]) > 20


@pytest.mark.parametrize("cell", ["#DIV/0!", "#REF!", "=A2+1"])
def test_a_failed_formula_is_no_silent_gap(fit, cell):
    book = openpyxl.Workbook()
    for row in [("x", "y"), *zip([1, cell, *AMOUNTS[2:].tolist()], Y.tolist(), strict=True)]:
        book.active.append(row)
    book.save("t.xlsx")
    assert fit(None, name="t.xlsx").refused("data row 2", cell)
    assert fit(None, "--missing", cell, name="t.xlsx").code == 0


MOMENTS = pd.Timestamp("2024-01-08 09:05") + pd.to_timedelta(AMOUNTS * 7, unit="h")


@pytest.mark.parametrize(
    ("form", "shift"),
    [
        ("%Y-%m-%d %H:%M:%S UTC", 0),
        ("%Y-%m-%dT%H:%M:%S.000000000Z", 0),
        ("%Y/%m/%d %I:%M %p", 0),
        ("%Y-%m-%d, %H:%M GMT", 0),
        ("%Y-%b-%d %H:%M", 0),
        ("%Y%m%dT%H%M%SZ", 0),
        ("%Y-%m-%d %H:%M:%S +0530 IST", 5.5),
        ("%Y-%m-%d %H:%M:%S-08", -8),
        ("%Y-%m-%d %H:%M UTC+01:00", 1),
    ],
)
def test_year_first_times_are_dates(fit, form, shift):
    expected = fit({"x": MOMENTS}).json["weights"]
    centre = json.loads(Path("m").read_text())["features"]["amounts"][0]["center"]
    written = (MOMENTS + pd.Timedelta(hours=shift)).strftime(form)
    assert fit({"x": written}).json["weights"] == pytest.approx(expected)
    [amount] = json.loads(Path("m").read_text())["features"]["amounts"]
    assert (amount["kind"], amount["center"]) == ("date", pytest.approx(centre, abs=1e-6))


@pytest.mark.parametrize("odd", ["2024-02-30 10:00", "2024-01-08 09:05 CST"])
def test_an_impossible_date_or_an_unclear_zone_is_refused(fit, odd):
    assert fit({"x": [odd] * ROWS}).refused(odd, "not a date")


def test_predict_says_when_a_columns_values_are_mostly_new(cli, fit):
    fit({"postcode": np.where(Y == "yes", "01001", "02002")})
    assert "never seen" not in predictions(cli, "postcode\n01001\n02002\n03003\n")[1]
    assert "'postcode' were never seen" in predictions(cli, "postcode\n1001\n2002\n")[1]
    with pytest.warns(UserWarning, match="never seen"):
        spurious.Model.load("m").predict({"postcode": [1001, 2002]})


def test_a_message_shows_the_likeliest_column_and_no_data(cli, fit):
    wide = {f"column {j}": AMOUNTS for j in range(30)} | {"outcomes": Y}
    pd.DataFrame(wide).to_csv("t.csv", index=False)
    assert cli("fit", "t.csv", "--target", "outcome").refused("are 'outcomes'")
    assert "0.731" not in fit("a1,0.731\nb2,0.2\n").err
    assert fit(",prediction\nu1,cat\nu2,dog\n").refused("are 'prediction'", "has no name")


def test_a_long_response_in_one_cell(fit):
    with Path("t.csv").open("w", newline="") as file:
        response = 'So, "yes".\n' * 15_000
        rows = [(response if row < 2 else "", AMOUNTS[row], Y[row]) for row in range(ROWS)]
        csv.writer(file).writerows([("response", "x", "y"), *rows])
    assert fit(None, "--drop", "response").json["rows"] == ROWS
    assert fit("x,y\n1,no\n" + "a" * 25_000_000 + ",yes\n").refused("limit of 8,000,000 bytes")


def workbook_with(cells):
    """A sheet of raw cells, whose shared string 0 has 32,000 characters."""
    openpyxl.Workbook().save(plain := io.BytesIO())
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 32_000}</t></si></sst>",
    }
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as new:
        for name, part in ({name: old.read(name) for name in old.namelist()} | parts).items():
            new.writestr(name, part)
    return "t.xlsx"


def repeated_string():
    return workbook_with(("<row>" + '<c t="s"><v>0</v></c>' * 10 + "</row>") * 20_000)


def far_cell(place="XFD1048576"):
    return workbook_with(f'<row><c r="A1"><v>1</v></c></row><row><c r="{place}"><v>1</v></c></row>')


def nearer_cell():
    return far_cell("CV1000000")


def new_keys():
    Path("t.jsonl").write_text("".join(f'{{"y": {i % 2}, "key {i}": 1}}\n' for i in range(6000)))
    return "t.jsonl"


def repeated_in_parquet():
    texts = pd.Categorical.from_codes(np.zeros(200_000, int), ["a" * 32_000])
    pd.DataFrame({"x": texts, "y": 1}).to_parquet("t.parquet")
    return "t.parquet"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(
    "make", [repeated_string, far_cell, nearer_cell, new_keys, repeated_in_parquet]
)
def test_a_small_file_that_would_fill_the_memory_gets_one_line(cli, make):
    command = 'ulimit -v 2000000; exec "$0" -m spurious fit "$1" --target y'
    run = subprocess.run(
        ["sh", "-c", command, sys.executable, make()], capture_output=True, text=True
    )
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1), run.stderr
    assert "limit" in run.stderr


@pytest.mark.parametrize("width", [np.float16, np.float32])
def test_narrow_floats_are_labels_and_markers_like_any_other(width):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 2)), rng.choice([0.1, 0.9], 1000)
    narrow, wide = (spurious.fit(X, y.astype(kind), steps=5) for kind in (width, float))
    assert narrow.accuracy == wide.accuracy
    assert narrow.accuracy.low < 0.5
    X[::3, 0] = -99.9
    assert (
        "x0 is missing" in spurious.fit(X.astype(width), y, missing=["-99.9"]).model.feature_names
    )
    with pytest.raises(spurious.InputError, match="declared missing="):
        spurious.fit(X[:, 1:], X[:, 0].astype(width), loss="huber", missing=["-99.9"])


def test_short_classes_that_differ_by_case_stay_apart():
    y = np.resize(["a", "A", "b", "B"], 400)
    assert spurious.fit({"x": y}, y).predict({"x": y}).tolist() == y.tolist()
    result = spurious.fit({"x": y}, y, positive="a")
    assert result.predict({"x": ["a", "A"]}).tolist() == ["a", "not a"]
