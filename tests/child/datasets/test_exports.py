"""Tables as other tools export them: without a header, zipped, between spaces, or with packed vectors."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from genscore.child.datasets.readers import dialect
from tests.support.formats import TABLE_WRITERS, saved, zipped

VALUES, LABELS = [[1.5, -2], [30, 4]], ["0", "1"]
CSV = "a,b,label\n1.5,-2,0\n30,4,1\n"


@pytest.mark.parametrize(
    "content",
    [
        CSV.replace(",", " "),
        "   a   b label\n 1.5  -2     0\n  30   4     1\n",
        "a b label \n1,5 -2 0 \n30 4 1 \n",
        '"a" "b" "label"\n"1" 1.5 -2 0\n"2" 30 4 1\n',
        saved(np.savetxt, np.c_[VALUES, [0, 1]], fmt="%g", header="a b label"),
        '"a", "b", "label"\n1.5, -2, "0"\n30, 4, "1"\n',
        "# label,a,b\n0,1.5,-2\n1,30,4\n",
        zipped({"data.txt": CSV}),
        zipped({"export/data.csv": CSV, "export/README.md": "Read me", "__MACOSX/._data.csv": "x"}),
        zipped({"train.csv": "a,b,label\n0,0,0\n", "test.csv": CSV}),
    ],
)
def test_the_same_table(read, content):
    result = read(content)
    assert (result.names, result.values.tolist(), result.labels) == (["a", "b"], VALUES, LABELS)


def test_two_spaces_can_enclose_an_empty_cell(read):
    np.testing.assert_array_equal(read("a b label\n1  0\n2 3 1\n").values, [[1, np.nan], [2, 3]])


def test_spaces_in_names_and_texts_do_not_separate(read):
    assert "'my answer'" in read.refusal("a b,my answer\nx y,z z\nv w,z z\n", "label_not_found")


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,0\n30,4,1\n",
        "sep=;\n1,5;-2;0;\n30;4;1;\n",
        " 1.5  -2  0\n  30   4  1\n",
        saved(pd.DataFrame(np.c_[VALUES, [0, 1]]).to_excel, header=False, index=False),
    ],
)
def test_columns_without_a_header_are_numbered(read, content):
    result = read(content, header=False, label="3")
    assert (result.names, result.values.tolist(), result.labels) == (["1", "2"], VALUES, LABELS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("A12,1,A34,A40,1\nA12,4,A30,A40,2\n", "header=false"),
        ("ham\tSee you\nspam\tWin now\nham\tOk\n", "header=false"),
        ("% Iris\n\n@RELATION iris\n@attribute a numeric\n@data\n1,0\n", "ARFF"),
        ("+1 1:0.5 7:-1e-3\n-1 2:1\n", "libsvm"),
        ("\ufeff1\n0 2:0.5 3:nan\n", "libsvm"),
        ("@attribute a numeric\r@data\r1,0\r".encode("utf-16"), "ARFF"),
        ("2 qid:1 1:0.5 # a comment\n", "libsvm"),
    ],
)
def test_a_file_is_named_for_what_it_is(read, content, words):
    assert words in read.refusal(content, "dataset_unreadable")


def test_a_late_open_quote_shows_that_a_tsv_quotes_nothing(read, monkeypatch):
    monkeypatch.setattr(dialect, "_QUOTE_SCAN_BYTES", 64)
    texts = ['"Quoted"', *["plain"] * 200, '"Never closed', '"Well" he said', 'a 5" disk']
    result = read("label\ttext\n" + "".join(f"0\t{text}\n" for text in texts), texts=["text"])
    assert result.texts == [texts]
    assert "part of the text" in result.notes


@pytest.mark.parametrize(
    "spelled",
    [
        str,
        lambda row: str(np.array(row)),
        lambda row: str(list(np.float32(row))),
        lambda row: str(row).replace(" ", ""),
        lambda row: repr(np.float32(row)),
        lambda row: str(tuple(row)),
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: " ".join(map(str, row)),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_lists_that_were_written_as_text(read, spelled, separator):
    rows = (np.arange(60).reshape(2, 30) / 8).tolist()
    frame = pd.DataFrame({"embedding": map(spelled, rows), "label": ["[0, 1]", "[1, 0]"]})
    result = read(frame.to_csv(index=False, sep=separator))
    assert (result.values.tolist(), result.labels) == (rows, ["1", "0"])


def test_nested_lists_as_text(read):
    assert read('x,label\n"[[1, 2], [3, 4]]",0\n"[[5 6]\n [7 8]]",1\n').values.tolist()[1] == [[5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("cell", "words"), [("[1 ... 3]", "'...' is not a number"), ("[1 2]", "a list of 2"), ("", "no list")]
)
def test_a_bad_list_as_text_names_its_line(read, cell, words):
    message = read.refusal(f"x,label\n[1 2 3],0\n{cell},1\n", "input_mismatch")
    assert "line 3" in message
    assert words in message


def test_a_short_run_of_codes_stays_text(read):
    assert read("calls,label\n3 14 15 92 6,0\n", texts=["calls"]).texts == [["3 14 15 92 6"]]


def test_text_in_brackets_stays_text(read):
    content = "words,band,label\n\"['good', 'film']\",\"[0, 10]\",1\n"
    result = read(content, texts=["words"], slice_by=["band"])
    assert (result.texts, result.annotations) == ([["['good', 'film']"]], [["[0, 10]"]])


def spark(*vectors):
    fields = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    table = pa.table({"features": pa.array(vectors, pa.struct(fields)), "label": [0] * len(vectors)})
    return saved(lambda file: pq.write_table(table, file))


def test_spark_vectors_may_be_dense_or_sparse(read):
    content = spark((0, 3, [0, 2], [1, 2]), (1, None, None, [3, 4, 5]), (0, 3, [], []))
    assert read(content).values.tolist() == [[1, 0, 2], [3, 4, 5], [0, 0, 0]]


@pytest.mark.parametrize(
    ("vector", "code"),
    [
        (None, "input_mismatch"),
        ((1, None, None, [1]), "input_mismatch"),
        ((0, 2, [2], [1]), "dataset_unreadable"),
        ((0, 2, [0, 1], [1]), "dataset_unreadable"),
    ],
)
def test_a_bad_spark_vector_names_its_row(read, vector, code):
    assert "row 2" in read.refusal(spark((1, None, None, [1, 2]), vector), code)


DENSE, SPARSE = {"type": 1, "values": [3, 4.5, 5]}, {"type": 0, "size": 3, "indices": [0, 2], "values": [1, 2]}
ZEROS = {"type": 0, "size": 3, "indices": [], "values": []}


@pytest.mark.parametrize("name", ["jsonl", "json", "parquet"])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 1, 0], [0, 0]], ids=str)
@pytest.mark.parametrize("is_cut_small", [False, True])
def test_spark_vectors_as_records(read, request, name, order, is_cut_small):
    if is_cut_small:
        request.getfixturevalue("tiny_blocks")
    frame = pd.DataFrame({"features": [DENSE, SPARSE, ZEROS], "label": 0}).iloc[order]
    expected = np.array([[3, 4.5, 5], [1, 0, 2], [0, 0, 0]])[order]
    np.testing.assert_array_equal(read(TABLE_WRITERS[name](frame)).values, expected)


def test_spark_writes_nan_in_json_as_text(read):
    content = (
        '{"features":{"type":1,"values":[1.0,"NaN"]},"label":0}\n{"features":{"type":1,"values":[%s,2]},"label":1}'
    )
    np.testing.assert_array_equal(read(content % 3).values, [[1, np.nan], [3, 2]])
    assert "line 2" in read.refusal(content % '"three"', "input_mismatch")


def test_spark_vectors_as_text(read):
    content = 'features,label\n"(3,[0,2],[1.0,2.0])",0\n"[3.0,4.5,5.0]",1\n"(3,[],[])",1\n'
    assert read(content).values.tolist() == [[1, 0, 2], [3, 4.5, 5], [0, 0, 0]]


@pytest.mark.parametrize("name", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["t", "f", None], [1, 0, np.nan]),
        (["F", "T"], [0, 1]),
        (["$1,234.50 ", "-$3.00", "$-4", "($5.25)", " $ -   ", None], [1234.5, -3, -4, -5.25, 0, np.nan]),
        (["$1,234", "$7"], [1234, 7]),
        (["£12.5", "0"], [12.5, 0]),
        (["1.234,50\u00a0€", "-7,00\u00a0€"], [1234.5, -7]),
        (["R$ 1.234,50", "R$ 2.000"], [1234.5, 2000]),
    ],
    ids=str,
)
def test_a_notation_that_a_column_keeps_to(read, name, cells, values):
    result = read(TABLE_WRITERS[name](pd.DataFrame({"a": cells, "label": 0})))
    np.testing.assert_array_equal(result.values, values)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["$1", "€2"], "'$1' is not a number"),
        (["$1"] * 200 + ["€2"], "another currency"),
        (["1", "t"], "'t' is not a number"),
        (["F", "F"], "'F' is not a number"),
        (["1.234 €", "5 €"], "could be"),
        (["$5k"], "not a number"),
    ],
)
def test_a_notation_that_is_mixed_or_unclear_is_refused(read, cells, words):
    assert words in read.refusal("a;label\n" + "".join(f"{cell};0\n" for cell in cells), "input_mismatch")


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("bad\tbell\twhite\nbad\tflat\twhite\nbad\tbell\twhite\n", "bad"),
        ("bell,white,bad\nflat,white,good\nbell,red,good\nbell,white,bad\n", "bad"),
        ("ham\tSee you at the station\nspam\tWin now\nham\tOk\n", "ham"),
    ],
)
def test_a_class_as_the_label_does_not_make_its_row_a_header(read, content, label):
    assert "header=false" in read.refusal(content, "dataset_unreadable", label=label)


@pytest.mark.parametrize(
    ("content", "label"), [("text,spam\nWin,spam\nOk,ham\n", "spam"), ("text,y\nWin,y\nOk,n\n", "y")]
)
def test_a_label_may_be_named_like_one_of_its_classes(read, content, label):
    assert read(content, label=label, texts=["text"]).texts == [["Win", "Ok"]]


def test_an_error_cell_under_an_xml_prefix_is_not_a_missing_value(read):
    content = TABLE_WRITERS["xlsx"](pd.DataFrame({"a": [1, "#DIV/0!"], "label": [0, 1]}))
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        members = {name: book.read(name) for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    members[sheet] = re.sub(rb"<(/?)(?=\w)", rb"<\1x:", members[sheet]).replace(b"xmlns=", b"xmlns:x=")
    assert "row 3, column 'a': '#DIV/0!'" in read.refusal(zipped(members), "input_mismatch")
