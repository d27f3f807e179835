import csv
import io

import pyarrow as pa
import pytest
from pyarrow import parquet

from genscore import render


@pytest.fixture
def as_csv(tmp_path):
    def chunks(labels, predictions):
        columns = [pa.array(values) for values in (labels, predictions)]
        columns = [column.dictionary_encode() if column.type == pa.string() else column for column in columns]
        correct = [label == prediction for label, prediction in zip(labels, predictions, strict=True)]
        parquet.write_table(pa.table([*columns, correct], ["label", "prediction", "correct"]), tmp_path / "rows")
        return list(render.predictions_csv(tmp_path / "rows"))

    return chunks


def rows_of(chunks):
    return list(csv.reader(io.StringIO(b"".join(chunks).decode(), newline="")))


def test_classes_keep_their_commas_quotes_and_line_breaks(as_csv):
    assert rows_of(as_csv(["a,b", 'c"\nd', "é"], ["a,b", "é", None])) == [
        ["row", "label", "prediction", "correct"],
        ["1", "a,b", "a,b", "true"],
        ["2", 'c"\nd', "é", "false"],
        ["3", "é", "", "false"],
    ]


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1", "-1\n=2"])
def test_a_formula_is_defused(as_csv, formula):
    assert rows_of(as_csv([formula], [formula]))[1][1:3] == [f"'{formula}"] * 2


@pytest.mark.parametrize("harmless", ["-1", "+1", "-0.5", "-1e-3", "a=b"])
def test_a_signed_number_is_no_formula(as_csv, harmless):
    assert rows_of(as_csv([harmless], [harmless]))[1][1] == harmless


def test_a_regression_keeps_every_digit(as_csv):
    _, first, second = rows_of(as_csv([-0.1 - 0.2, 1.0], [-1e-300, float("nan")]))
    assert [float(cell) for cell in first[1:3]] == [-0.1 - 0.2, -1e-300]
    assert second[2] == "nan"


def test_a_long_file_comes_in_pieces_and_in_order(as_csv):
    labels = [str(row % 7) for row in range(150_000)]
    chunks = as_csv(labels, labels)
    assert len(chunks) > 3
    assert [row[:2] for row in rows_of(chunks)[1:]] == [[str(row), label] for row, label in enumerate(labels, 1)]


@pytest.fixture
def stored(tmp_path):
    """70,000 rows, of which every seventh is wrong."""
    rows = range(70_000)
    columns = {
        "label": pa.array(["a"] * len(rows)).dictionary_encode(),
        "prediction": pa.array(["a" if row % 7 else "=b" for row in rows]).dictionary_encode(),
        "correct": [row % 7 != 0 for row in rows],
        "score": [row / 2**17 for row in rows],
        "id": [f"@{row}" for row in rows],
        "source": [row + 2 for row in rows],
        'slice:=site, "x"': pa.array(["-north"] * len(rows)).dictionary_encode(),
        "slice:score": ["high"] * len(rows),
        "private": list(rows),
    }
    parquet.write_table(pa.table(columns), tmp_path / "full")
    return tmp_path / "full"


def test_the_full_file_adds_its_columns_and_defuses_their_names_and_cells(stored):
    header, first, second, *rest = rows_of(render.predictions_csv(stored, full=True, correct=False))
    assert header == ["row", "label", "prediction", "correct", "source", "id", "score", '\'=site, "x"', "slice:score"]
    assert first == ["1", "a", "'=b", "false", "2", "'@0", "0", "'-north", "high"]
    assert (second[0], len(rest), rest[-1][0]) == ("8", 9998, "69994")


def test_the_plain_file_keeps_four_columns(stored):
    header, first, *rest = rows_of(render.predictions_csv(stored, correct=True))
    assert (header, first, len(rest)) == (["row", "label", "prediction", "correct"], ["2", "a", "a", "true"], 59_999)


def test_parquet_has_every_column_with_its_text_unchanged(stored):
    table = parquet.read_table(io.BytesIO(b"".join(render.predictions_parquet(stored))))
    assert table["row"].to_pylist() == list(range(1, 70_001))
    assert list(table.slice(69_993, 1).to_pylist()[0].values())[1:6] == ["a", "=b", False, 69_995, "@69993"]
    assert table.schema.field("prediction").type == pa.string()


def test_a_file_with_three_columns_gives_those_and_may_have_no_wrong_row(tmp_path):
    parquet.write_table(pa.table({"label": [1.0], "prediction": [1.5], "correct": [True]}), tmp_path / "old")
    text = b"".join(render.predictions_csv(tmp_path / "old", full=True, correct=False))
    table = parquet.read_table(io.BytesIO(b"".join(render.predictions_parquet(tmp_path / "old", correct=False))))
    assert text == b"row,label,prediction,correct\n"
    assert (table.column_names, table.num_rows) == (["row", "label", "prediction", "correct"], 0)
