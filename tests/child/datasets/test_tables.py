"""What holds for tables in every format."""

import io
import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather

from genscore.child.datasets import limits
from tests.support.formats import TABLE_WRITERS, saved, zipped

each_format = pytest.mark.parametrize("write", TABLE_WRITERS.values(), ids=TABLE_WRITERS)
list_formats = pytest.mark.parametrize("name", ["parquet", "feather", "jsonl", "json"])
FRAME = pd.DataFrame(
    {
        "x": [0.25, None] * 20,
        "n": range(40),
        "flag": [True, False] * 20,
        "day": ["2024-01-02", None] * 20,
        "site": [1.0, None] * 20,
        "label": pd.Categorical(["猫", "NA"] * 20),
    }
)


@each_format
@pytest.mark.usefixtures("tiny_blocks")
def test_values_survive(read, write):
    result = read(write(FRAME), dtype="float32", texts=["day"], slice_by=["SITE"])
    np.testing.assert_array_equal(result.values, FRAME[["x", "n", "flag"]].to_numpy("float32"), strict=True)
    assert (result.texts, result.labels) == ([["2024-01-02", ""] * 20], ["猫", "NA"] * 20)
    assert [value.removesuffix(".0") for value in result.annotations[0]] == ["1", ""] * 20
    assert result.batches[-1].share == 1


@each_format
@pytest.mark.parametrize(
    ("values", "dtype", "words"),
    [
        ([1, 16777217], "float32", "16777217 would become 16777216"),
        ([1, 300], "uint8", "300 does not fit"),
        ([1, 2], "bool", "2 does not fit"),
        ([1, 1.5], "int64", "1.5 is not a whole number"),
        ([1, None], "int64", "missing"),
        ([0.5, 70000.5], "float16", "too large"),
        (["1", "seven"], "float32", "'seven'"),
    ],
)
def test_a_cast_that_changes_a_value_is_refused(read, write, values, dtype, words):
    message = read.refusal(write(pd.DataFrame({"a": values, "label": [0, 1]})), "input_mismatch", dtype=dtype)
    assert words in message
    assert any(f"{place}, column 'a'" in message for place in ("line 3", "line 2", "row 2", "row 3", "record 2"))


@pytest.mark.parametrize("name", ["csv", "parquet", "jsonl", "json"])
def test_large_integers_stay_exact_and_large_decimals_round(read, name):
    content = TABLE_WRITERS[name](pd.DataFrame({"a": [2**62 + 1, 1], "b": [16777217.0, 0.5], "label": [0, 1]}))
    assert read(content, dtype="int64", features=["a"]).values.tolist() == [2**62 + 1, 1]
    assert read(content, dtype="float32", features=["b"]).values.tolist() == [16777216, 0.5]


@each_format
@pytest.mark.parametrize("options", [{}, {"tolerance": 1}])
def test_no_label_and_no_rows(read, write, options):
    frame = pd.DataFrame({"a": [1, 2], "label": [1.5, None]})
    assert "column 'label'" in read.refusal(write(frame), "label_missing", **options)
    assert "no rows" in read.refusal(write(frame[:0]), "dataset_empty", **options)


@list_formats
def test_list_columns(read, name):
    def table(ids, label):
        return TABLE_WRITERS[name](pd.DataFrame({"ids": ids, "label": label}))

    square = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    result = read(table(square, [[0, 0, 1], [1, 0, 0]]), dtype="int64")
    assert (result.values.tolist(), result.labels) == (square, ["2", "0"])
    assert "2, column 'ids': it holds a list of 1" in read.refusal(table([[1, 2], [3]], [0, 1]), "input_mismatch")
    assert "several labels" in read.refusal(table([1, 2], [[0, 1], [1, 1]]), "dataset_unreadable")
    assert "2 targets" in read.refusal(table([1, 2], [[0, 1], [1, 0]]), "dataset_unreadable", tolerance=1)


def test_options_name_columns(read):
    content = ",Body Mass,id,y,label\n0,1,7,2,a\n"
    assert read(content, features=["y", "body  mass"]).values.tolist() == [[2, 1]]
    result = read(content, label="LABEL", ignore=["id"], group="id", slice_by=["label"])
    assert (result.names, result.annotations) == (["Body Mass", "y"], [["a"], ["7"]])
    assert [finding.code for finding in result.dataset.findings] == ["index_column_dropped"]
    assert not read(content, features=["Unnamed: 0", "y"]).dataset.findings
    assert "Did you mean 'id'" in read.refusal(content, "input_mismatch", ignore=["ids"])
    assert "group" in read.refusal(content, "invalid_request", label="label", group="patient")
    assert read(content, role="train", label="label", group="patient", ignore=["gone"]).dataset.group is None


def test_parquet_decimals_times_and_a_named_index(read):
    day = pd.Timestamp("2024-01-02", tz="UTC")
    frame = pd.DataFrame({"id": ["p"], "a": [Decimal("1.234")], "day": [day], "label": [True]}).set_index("id")
    result = read(saved(frame.to_parquet), slice_by=["day"])
    assert (result.values.tolist(), result.labels, result.dataset.unused) == ([1.234], ["True"], ["id"])
    assert result.annotations[0][0].startswith("2024-01-02 00:00:00")


def test_json_keys_that_are_left_out_keep_their_place(read):
    result = read('{"b": 2, "label": 0}\n\n{"a": 1, "b": "3", "label": 1}\n{"label": 1, "b": NaN, "a": 5}')
    np.testing.assert_array_equal(result.values, [[np.nan, 2], [1, 3], [5, np.nan]])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"a": 1, "label": 0}\n{"a": 1, "lab', "line 2"),
        ('[{"a": 1, "label": 0},\n{"a": 1', "line 2"),
        ('{"a": 1, "a": 2, "label": 0}', "same key twice"),
        ('{"a": {"0": 1}, "label": {"0": 1}}', 'orient="records"'),
        ('{"a": [1, 2], "label": [1, 0]}', 'orient="records"'),
        ("[[1, 0]]", "not a JSON object"),
        pytest.param(
            '{"a": 1, "label": 0}\n' * 20_000 + '{"a": 1, "b": 1, "label": 0}', "'b' at line 20001", id="late"
        ),
    ],
)
def test_bad_json(read, content, words):
    assert words in read.refusal(content, "dataset_unreadable")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def test_a_table_is_found_in_a_workbook(read):
    rows = [["Export"], [], [None, "a", "label"], [None, 1.234, 1], [], [None, "2,5", 0]]
    result = read(workbook(notes=[["Read me"]], data=rows))
    assert (result.values.tolist(), result.labels) == ([1.234, 2.5], ["1", "0"])
    assert result.batches[0].locate(1) == "sheet 'data', row 6"
    assert "more than one sheet" in read.refusal(workbook(first=rows, second=rows), "dataset_unreadable")
    assert read(workbook(train=rows, test=rows[:4])).labels == ["1"]


@pytest.mark.parametrize("cell", ["#DIV/0!", "=1+1"])
def test_a_failed_cell_is_not_a_missing_value(read, cell):
    assert cell in read.refusal(workbook(data=[["a", "label"], [1, 0], [cell, 1]]), "input_mismatch")


@pytest.mark.parametrize(("name", "limit"), [("json", "MAX_JSON_ARRAY_BYTES"), ("xlsx", "MAX_WORKBOOK_BYTES")])
def test_formats_that_cannot_stream_have_a_limit(read, monkeypatch, name, limit):
    monkeypatch.setattr(limits, limit, 100)
    assert "Parquet" in read.refusal(TABLE_WRITERS[name](FRAME), "limit_exceeded")


@pytest.mark.parametrize("name", ["tsv.gz", "parquet", "feather", "arrow stream", "xlsx"])
def test_a_cut_off_file_is_refused(read, name):
    assert "cut off" in read.refusal(TABLE_WRITERS[name](FRAME)[:-8], "dataset_unreadable", texts=["day"])


def test_a_sheet_may_repeat_its_header(read):
    assert read(workbook(data=[["a", "label"], [1, 0], ["a", "label"], [2, 1]])).labels == ["0", "1"]


def test_numbers_in_a_categorical_column_as_polars_writes_it(read):
    numbers = pa.DictionaryArray.from_arrays([1, 0], pa.array(["1", "2.5"], pa.string_view()))
    table = pa.table({"a": numbers, "label": [0, 1]})
    assert read(saved(lambda file: feather.write_feather(table, file))).values.tolist() == [2.5, 1]


def test_a_duration_is_not_a_number(read):
    frame = pd.DataFrame({"a": np.array([90], "timedelta64[ms]"), "label": [0]})
    assert "'90 ms' is not a number" in read.refusal(saved(frame.to_parquet), "input_mismatch")


def test_most_records_decide_the_order_of_json_keys(read):
    result = read('{"b": 2, "a": 1, "label": 0}\n' + '{"a": 1, "b": 2, "label": 0}\n' * 2)
    assert result.values.tolist() == [[1, 2]] * 3
    assert "order of their keys" in result.notes


def test_the_training_sheet_does_not_stand_in_for_an_unlabelled_test_sheet(read):
    content = workbook(train=[["a", "b", "label"], [1, 2, 0]], test=[["a", "b"], [3, 4]])
    assert "no column named label" in read.refusal(content, "label_not_found")


def test_the_placeholder_of_a_formula_is_not_its_value(read):
    with zipfile.ZipFile(io.BytesIO(workbook(data=[["a", "label"], ["=1+1", 1]]))) as book:
        members = {name: re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", book.read(name)) for name in book.namelist()}
    assert b"</f><v>0</v>" in b"".join(members.values())
    assert "=1+1" in read.refusal(zipped(members), "input_mismatch")


@pytest.mark.parametrize("name", ["csv", "parquet", "jsonl", "xlsx"])
def test_the_number_of_columns_has_a_limit(read, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_COLUMNS", len(FRAME.columns) - 1)
    assert f"has {len(FRAME.columns)} columns" in read.refusal(TABLE_WRITERS[name](FRAME), "limit_exceeded")


def test_the_depth_of_a_zips_folders_has_a_limit(read):
    def nested(depth):
        return zipped({"in/" * depth + "table.csv": "a,label\n1,0\n"})

    assert read(nested(limits.MAX_FOLDER_DEPTH)).labels == ["0"]
    assert "nested" in read.refusal(nested(limits.MAX_FOLDER_DEPTH + 1), "limit_exceeded")
