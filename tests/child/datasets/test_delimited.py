import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from genscore.child.datasets import limits

CLEAN = "a,b,label\n1.5,-2,été\n1234.5,4,no\n"
SPELLINGS = {
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Holdout, March\n\n" + CLEAN,
    "title with a date": "Holdout, March 5, 2024\n" + CLEAN,
    "padded metadata": "Rows,2,\nTarget,churn,\n,,\n" + CLEAN,
    "group names": "size,size,truth\n" + CLEAN,
    "blank rows": CLEAN.replace("été\n", "été\n\n,,\n   \n") + ",,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows only": "a,b,label\n1.5,-2,été,\n1234.5,4,no,\n",
    "spaces and quotes": 'a, b, Label\n1.5, -2, "été"\n1234.5, 4, no\n',
    "spaces": CLEAN.replace(",", ", "),
    "pandas index": ",a,b,label\n0,1.5,-2,été\n1,1234.5,4,no\n",
    "R row names": '"a"\t"b"\t"label"\n"1"\t1.5\t-2\t"été"\n"2"\t1234.5\t4\t"no"\n',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": "a;b;label\n1,5;-2;été\n1.234,5;4;no\n",
    "thousands spaces": "a;b;label\n1,5;\u22122;été\n1\u00a0234,5;\uff14;no\n",
    "quoted decimal commas": 'a,b,label\n"1,5",-2,été\n"1234,5",4,no',
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_clean_values_and_a_note(read, spelling):
    result = read(SPELLINGS[spelling])
    assert (result.names, result.values.tolist(), result.labels) == (
        ["a", "b"],
        [[1.5, -2], [1234.5, 4]],
        ["été", "no"],
    )
    assert result.notes or spelling == "separator after rows only"


def test_a_clean_file_has_no_notes(read):
    assert read(CLEAN).notes == ""


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("", "dataset_empty", "no rows"),
        ("a,label\n\n,\n", "dataset_empty", "no rows"),
        ("1,2,0\n3,4,1\n", "dataset_unreadable", "no header"),
        ("1,2,0\na,b,label\n3,4,1\n", "dataset_unreadable", "no header"),
        ("1.5,red,y\n3.5,blue,n\n1,red,y\n", "dataset_unreadable", "no header"),
        ("a;b;label\n1,5;2;1;0\n3,5;1;0;1\n", "dataset_unreadable", "4 cells at line 2"),
        ("a,b,answer\n1,2,y\n3,4,n\n", "label_not_found", "'answer'"),
        ("a,y,label\n1,2,0\n", "label_not_found", "more than one"),
        ("a,a,label\n1,2,0\n", "dataset_unreadable", "named 'a'"),
        ('a,label\n1,"x\ny"\n\n2, \n', "label_missing", "line 5"),
        ("a,label\r\n1,0\r\nseven,1\r\n", "input_mismatch", "line 3, column 'a': 'seven'"),
        ("a,b,label\n1,2,0\n7\n3,4,1\n", "dataset_unreadable", "line 3"),
        ("a,label\n1,0\n2,1\n2,5,1\n", "dataset_unreadable", "line 4"),
        ('a,label\n1,0\n2,"x\n3,y\n', "dataset_unreadable", "quote in the row at line 3"),
        ('a,label\n1,"x\n2,"y\n3,z\n', "dataset_unreadable", "quote in the row at line 2"),
        ('a,label\n1,"say \\"hi\\""\n', "dataset_unreadable", "doubled"),
        ('a,label\n"1,234",0\n5,1\n', "input_mismatch", "could be 1234 or 1.234"),
        ("a;label\n1.234;0\n5;1\n", "input_mismatch", "could be 1.234 or 1234"),
        ("a;label\n1,5;0\n2,5;0\n3.5;1\n", "input_mismatch", "line 4"),
        ("a,label\n-,0\n", "input_mismatch", "'-'"),
        ("a,label\n1e999,0\n", "input_mismatch", "too large"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-5], "dataset_unreadable", "cut off"),
        ("version https://git-lfs.github.com/spec/v1\n", "dataset_unreadable", "git lfs pull"),
        (bytes(range(256)), "dataset_unreadable", "Parquet"),
    ],
)
def test_a_refusal_names_its_cause(read, content, code, words):
    assert words in read.refusal(content, code)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("word", ["x", "été", "собака", "猫", "🙂"])
def test_unicode_in_any_form(read, encoding, mark, word):
    assert read(f"{mark}a,label\n1,{word}\n".encode(encoding)).labels == [word]


@pytest.mark.parametrize("words", ["à,é", "año", "£5,m²,€", "ação", "þú,það", "ÄÖÜ,süß", "così"])
@pytest.mark.parametrize("rows_before", [0, 20_000])
def test_windows_1252_may_begin_anywhere_and_follow_utf8(read, words, rows_before):
    rows = "".join(f"1,{word}\n" for word in words.split(","))
    content = ("a,label\n1,Öl\n" + "1,plain\n" * rows_before).encode() + rows.encode("cp1252")
    assert read(content).labels == ["Öl", *["plain"] * rows_before, *words.split(",")]


@pytest.mark.parametrize("words", ["да,нет", "кот,пёс", "ДА", "м,ж", "ні", "Уфа 2", "хороший фильм"])
def test_windows_1251_is_refused_and_not_garbled(read, words):
    content = "a,label\n0,plain\n" + "".join(f"1,{word}\n" for word in words.split(","))
    assert "line 3 whose encoding" in read.refusal(content.encode("cp1251"), "dataset_unreadable")


def test_a_missing_value_mark_is_nan_only_in_a_numeric_column(read):
    result = read("a,land,label\nNA,NA,None\n?,007,NA\nTrue,,x\n", texts=["land"])
    np.testing.assert_array_equal(result.values, [np.nan, np.nan, 1])
    assert (result.texts, result.labels) == ([["NA", "007", ""]], ["None", "NA", "x"])


def test_a_decimal_comma_label_arrives_with_a_point(read):
    assert read("a;label\n1;1,0\n2;0,0\n").labels == ["1.0", "0.0"]


def test_a_late_number_settles_the_decimal_mark(read):
    values = read("a;label\n1,234;0\n" + "7;1\n" * 20_000 + "0,5;1\n").values
    assert (values[0], values[-1]) == (1.234, 0.5)


@pytest.mark.usefixtures("tiny_blocks")
def test_stray_quotes_and_lines_across_blocks(read):
    content = "a,label\r\n" + '1,5" disk\r\n2,"x\r\ny"\r\n' * 50
    assert read(content).labels == ['5" disk', "x\r\ny"] * 50
    assert "line 152" in read.refusal(content + "oops,x\r\n", "input_mismatch")


def test_limits_on_a_row_and_on_unpacking(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 2**17)
    assert "line 102" in read.refusal("a,label\n" + "1,0\n" * 100 + '1,"' + "x\n" * 2**17, "limit_exceeded")
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 2**20)
    assert "unpacks" in read.refusal(gzip.compress(b"a,label\n" + b"1,0\n" * 2**20), "limit_exceeded")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e6, 1e6), st.text('ab é,;|\t"\n', max_size=9), st.sampled_from(["y", "Öl", "a, b", "3"])),
        max_size=30,
    ),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    title=st.sampled_from(["", "Export of March\n\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
@pytest.mark.usefixtures("tiny_blocks")
def test_any_table_in_any_dialect_reads_back(read, rows, separator, mark, line_end, quoting, encoding, title, pack):
    rows = [(0.5, "first", "y"), *rows]
    sink = io.StringIO()
    writer = csv.writer(sink, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("x", "note", "label"), *((repr(x).replace(".", mark), *rest) for x, *rest in rows)])
    result = read(pack((title + sink.getvalue()).encode(encoding)), texts=["note"])
    assert list(zip(result.values.tolist(), result.texts[0], result.labels, strict=True)) == rows


@pytest.mark.parametrize(("names", "label"), [("0,1,2", "2"), ("400.5,401.5,label", None)])
def test_numbers_may_name_columns(read, names, label):
    assert read(f"{names}\n0,1,2\n5,6,1\n", label=label).labels == ["2", "1"]


@pytest.mark.parametrize("names", ["a,b,label", "0,1,label", '\ufeff"a","b","label"'])
def test_joined_files_repeat_their_header(read, names):
    content = f"{names}\n1,2,x\n{names}\n3,4,y\n"
    result = read(content)
    assert (result.values.tolist(), result.labels) == ([[1, 2], [3, 4]], ["x", "y"])
    assert "repeat the header" in result.notes
    assert "line 5" in read.refusal(content + "oops,6,x\n", "input_mismatch")
    assert "no rows" in read.refusal(f"{names}\n{names}\n", "dataset_empty")


def test_a_late_quoted_number_settles_the_mark_for_every_block(read, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 2**14)
    result = read("a,label\n" + "1.234,0\n" * 10_000 + '"1.234,5",1\n')
    assert set(result.values.tolist()) == {1234, 1234.5}
    assert "'.' as a thousands separator" in result.notes


def test_quotes_in_a_tsv_do_not_swallow_rows(read):
    swallowing = 'text\tlabel\n"starts\t0\nplain\t1\nends"\t0\n'
    assert read(swallowing, texts=["text"]).texts == [['"starts', "plain", 'ends"']]
    mixed = swallowing + '"two\nlines"\t1\n'
    assert "lines 2 to 4" in read.refusal(mixed, "dataset_unreadable", texts=["text"])
    assert read('text\tlabel\n"starts\nends"\t0\n', texts=["text"]).texts == [["starts\nends"]]
