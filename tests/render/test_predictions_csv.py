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
