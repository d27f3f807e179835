"""Which rows are read, and where each of them came from."""

import gzip
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from genscore.child.datasets import limits
from genscore.child.datasets.readers import text
from tests.support.formats import TABLE_WRITERS, npz, picture, saved, zipped

ROWS = 40
X = np.arange(2.0 * ROWS).reshape(ROWS, 2)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": np.arange(ROWS) % 3})
UNTIDY = "a,b,label\n" + "".join(
    f'{a},{b},"x\ny"\n' if row % 7 == 0 else f"{a},{b},z\r\n" + ["", "\n", ",,\n", "a,b,label\n", " \n\n,\n"][row % 5]
    for row, (a, b) in enumerate(X)
)
FILES = {
    **{name: write(FRAME) for name, write in TABLE_WRITERS.items()},
    "untidy csv": UNTIDY,
    "jsonl with gaps": TABLE_WRITERS["jsonl"](FRAME).replace(b"\n", b"\n \n"),
    "npz": npz(X=X, y=FRAME["label"]),
    "compressed npz": saved(np.savez_compressed, X=X, y=FRAME["label"]),
    "Fortran npz": npz(X=np.asfortranarray(X), y=FRAME["label"]),
    "images": zipped({f"a/{row:02}.png": picture(X[row : row + 1].astype("u1")) for row in range(ROWS)}),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.usefixtures("tiny_blocks")
def test_any_cut_gives_the_rows_of_one_pass(read, name):
    whole = read(FILES[name])
    assert not read(FILES[name], start=ROWS + 5).batches

    @settings(max_examples=8)
    @given(cuts=st.sets(st.integers(1, ROWS - 1), max_size=4))
    def check(cuts):
        parts = [read(FILES[name], start=start, stop=stop) for start, stop in pairwise([0, *sorted(cuts), None])]
        assert [len(part.labels) for part in parts] == np.diff([0, *sorted(cuts), ROWS]).tolist()
        np.testing.assert_array_equal(np.concatenate([part.values for part in parts]).reshape(ROWS, 2), X)
        assert [source for part in parts for source in part.sources] == whole.sources

    check()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(content=st.text("a\r\n", max_size=20))
def test_lines_are_counted_as_python_splits_them(monkeypatch, content):
    monkeypatch.setattr(text, "_CACHED_BYTES", 3)
    assert text.count_lines(content.encode()) == len(f"{content}a".splitlines()) - 1


def test_a_source_is_the_line_that_an_editor_shows(read):
    lines = UNTIDY.splitlines()
    assert [float(lines[line - 1].split(",")[0]) for line in read(UNTIDY).sources] == X[:, 0].tolist()
    assert read("Title\n\na,label\r\r\n1,0\r\r\n2,1").sources == [5, 7]


@pytest.mark.usefixtures("tiny_blocks")
def test_a_late_range_names_a_bad_row_by_its_place_in_the_file(read):
    content = "a,label\n" + "1,0\n" * 100 + "oops,1\n"
    assert "line 102" in read.refusal(content, "input_mismatch", start=90)
    assert len(read(content, stop=100).labels) == 100


def test_a_range_decodes_only_its_own_pictures(read):
    good = picture(np.zeros((2, 2), "u1"))
    content = zipped({"a/1.png": good, "a/2.png": b"damaged", "a/3.png": good})
    assert read(content, start=2).sources == ["a/3.png"]


def test_the_last_range_checks_an_arrays_checksum(read):
    damaged = FILES["npz"].replace(X[1].tobytes(), X[2].tobytes())
    assert "damaged" in read.refusal(damaged, "dataset_unreadable", start=ROWS - 1)


@pytest.mark.parametrize("name", FILES)
def test_a_small_files_rows_are_counted(read, name):
    with read.opened(FILES[name]) as dataset:
        assert dataset.estimate_rows() == ROWS


def test_a_large_files_rows_are_estimated(read):
    with read.opened("a,label\n" + "1.5,0\n" * 100_000) as dataset:
        assert dataset.estimate_rows() == pytest.approx(100_000, rel=0.01)


@pytest.mark.parametrize("write", TABLE_WRITERS.values(), ids=TABLE_WRITERS)
def test_any_plain_column_is_read_as_numbers_or_text(read, write):
    frame = pd.DataFrame({"a": [1.5, None], "day": ["2024-01-02", "soon"], "label": [0, 1]})
    with read.opened(write(frame)) as dataset:
        (cells,) = filter(None, (chunk() for chunk in dataset.typed(dataset.features)))
    np.testing.assert_array_equal(cells["a"], [1.5, np.nan])
    assert cells["day"].values == ["2024-01-02", "soon"]


def test_a_long_first_row_is_read_or_named(read, monkeypatch):
    def table(length):
        return f"a,note,label\n1,{'x' * length},0\n2,,1\n"

    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 2**19)
    assert read(table(2**18), ignore=["note"]).labels == ["0", "1"]
    assert "row at line 2" in read.refusal(table(2**20), "limit_exceeded")


@pytest.mark.parametrize("blank", ["\n", " \r\n", ",\n"])
def test_many_blank_rows_are_passed_over(read, blank):
    gap = blank * 100_000
    result = read(gzip.compress(f"{gap}a,label\n1,0\n{gap}2,1\n{gap}".encode()))
    assert (result.labels, result.sources) == (["0", "1"], [100_002, 200_003])
