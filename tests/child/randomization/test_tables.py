import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genscore.child.datasets import limits
from genscore.errors import GenscoreError
from tests.support.formats import TABLE_WRITERS, zipped

as_csv = TABLE_WRITERS["csv"]
KINDS = ["labels", "shuffled_features", "random_features"]


def frame(content):
    return pd.read_csv(io.BytesIO(content))


def rows(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def measurements(count):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "mass": random.exponential(3, count),
            "label": random.choice(["cat", "dog", "eel"], count, p=[0.9, 0.08, 0.02]),
            "time": 1e12 + random.normal(0, 2, count),
            "legs": random.integers(0, 5, count),
        }
    )


@pytest.mark.parametrize("write", TABLE_WRITERS.values(), ids=TABLE_WRITERS)
def test_every_format_keeps_its_columns_and_its_other_cells(copy_of, write):
    original = pd.DataFrame(
        {
            "mass (g)": [1.5, None, -0.125, 1e-7] * 5,
            "label": ["cat", "dog", "eel, giant", "cat"] * 5,
            "note": ['say "hi"', None, "two\nlines", "naïve"] * 5,
            "count": range(10**12, 10**12 + 20),
        }
    )
    copy = frame(copy_of(write(original)))
    pd.testing.assert_frame_equal(copy.drop(columns="label"), original.drop(columns="label"))
    assert list(copy) == list(original)
    assert set(copy["label"]) == set(original["label"])
    assert not copy["label"].equals(original["label"])


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=2, max_size=6))
def test_any_text_survives(copy_of, texts):
    original = pd.DataFrame({"text": texts, "label": np.arange(len(texts)) % 2})
    assert [row[0] for row in rows(copy_of(TABLE_WRITERS["parquet"](original)))[1:]] == texts


def test_a_csv_is_copied_as_it_is_written_formulas_included(copy_of):
    original = b'Unnamed: 0,zip,x,note,label\n0,01234,1.50,=1+1,a\n1,00501,NA,"1,2",b\n2,99999,1e3,@home,A\n'
    assert copy_of(original, share=0) == original


def test_numbers_keep_every_digit(copy_of):
    original = pd.DataFrame({"x": np.float32([0.1, 1 / 3]), "id": pd.array([2**62 + 1, None]), "label": [0, 1]})
    (_, (x, identifier, _), (third, missing, _)) = rows(copy_of(TABLE_WRITERS["parquet"](original)))
    assert [float(x), float(third)] == original["x"].tolist()
    assert (int(identifier), missing) == (2**62 + 1, "")


def test_decimal_commas_become_points_in_columns_of_numbers(copy_of):
    original = b"x;parts;label\n1,5;1,2;0,5\n1.234,5;1,2,3;1,5\n;4;0,5\n"
    assert copy_of(original, share=0) == b'x,parts,label\n1.5,"1,2",0.5\n1234.5,"1,2,3",1.5\n,4,0.5\n'


def test_an_ignored_column_does_not_settle_the_decimal_mark(copy_of):
    original = b"x;pair;label\n1.234;1,2;0\n2.5;3,4;1\n"
    assert copy_of(original, share=0, ignore="pair") == b'x,pair,label\n1.234,"1,2",0\n2.5,"3,4",1\n'


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_a_record_or_a_list_that_is_no_feature_becomes_json(copy_of, kind):
    original = pd.DataFrame({"x": [1, 2], "about": [{"by": "é"}, {"by": "b"}], "tags": [[1], [2, 3]], "label": [0, 1]})
    copy = frame(copy_of(TABLE_WRITERS[kind](original), ignore=["about", "tags"]))
    for name in ("about", "tags"):
        assert list(map(json.loads, copy[name])) == original[name].tolist()


def test_random_labels_are_uniform_whatever_the_original_shares(copy_of):
    original = measurements(6000)
    labels = frame(copy_of(as_csv(original)))["label"]
    assert stats.chisquare(labels.value_counts()).pvalue > 0.01
    assert stats.chi2_contingency(pd.crosstab(labels, original["label"])).pvalue > 0.01


def test_spellings_of_a_number_are_one_class_but_letter_case_counts(copy_of):
    original = "x,label\n" + "0,1\n0,1.0\n0,a\n0,A\n0,A \n" * 100
    assert {label for _, label in rows(copy_of(original.encode()))[1:]} == {"1", "a", "A"}


def test_a_larger_share_adds_to_what_a_smaller_one_changed(copy_of):
    original = measurements(6000)
    less, more = (frame(copy_of(as_csv(original), share=share))["label"] for share in (0.3, 0.6))
    changed = less != original["label"]
    assert less[changed].equals(more[changed])
    for labels, share in ((less, 0.3), (more, 0.6)):
        assert stats.binomtest((labels != original["label"]).sum(), 6000, share * 2 / 3).pvalue > 0.01


@given(st.integers(0, 2**53))
def test_one_permutation_moves_numbers_among_numbers_and_text_among_text(copy_of, seed):
    original = b"id,a,colour,b,label,size\n7,1,red,,0,big\n8,3,blue,4.5,1,small\n"
    moved = b"id,a,colour,b,label,size\n7,,big,1,0,red\n8,4.5,small,3,1,blue\n"
    assert copy_of(original, kind="shuffled_features", ignore="id", seed=seed) == moved


def test_noise_has_each_columns_mean_and_variance_and_nothing_else(copy_of):
    original = measurements(5000).assign(constant=0.1, empty=np.nan, patient=range(5000))
    original.loc[:99, "mass"] = [np.nan, np.inf] * 50
    copy = frame(copy_of(as_csv(original), kind="random_features", ignore="patient"))
    kept = ["label", "constant", "empty", "patient"]
    pd.testing.assert_frame_equal(copy[kept], original[kept])
    for name in ("mass", "time", "legs"):
        finite = original[name][100:]
        assert stats.kstest(copy[name], stats.norm(finite.mean(), finite.std()).cdf).pvalue > 0.01
    correlations = np.corrcoef([copy["mass"], copy["time"], copy["legs"], original["legs"]])
    assert np.abs(correlations - np.eye(4)).max() < 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_alone_decides_the_bytes(copy_of, monkeypatch, kind):
    original = as_csv(measurements(700))
    whole = copy_of(original, kind=kind, seed=5)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1000)
    assert copy_of(original, kind=kind, seed=5) == whole
    assert any(copy_of(original, kind=kind, seed=seed) != whole for seed in (6, 7))


@pytest.mark.parametrize(
    ("content", "options", "code", "words"),
    [
        (b"x,label\n1,0\n2,\n", {}, "label_missing", "line 3"),
        (b"x,z,label\n1,2,0\n2,3,\n", {"kind": "shuffled_features"}, "label_missing", "line 3"),
        (b"x,label\n1,0\n2,0\n", {}, "invalid_request", "no other class"),
        (b"x,kind\n1,0\n2,1\n", {}, "label_not_found", "dataset file"),
        (b"x,label\n1,0\n2,1\n", {"kind": "shuffled_features"}, "invalid_request", "no two features"),
        (b"x,label\n1,0\nred,1\n", {"kind": "random_features"}, "input_mismatch", "ignore"),
        (b"x,label\n1e300,0\n-1.5e300,1\n", {"kind": "random_features"}, "input_mismatch", "too large"),
        (b"x,label\n1,0\n2,1\n", {"ignore": "z"}, "input_mismatch", "no column 'z'"),
        (b"x,label\n1,0\n2,1\n", {"resize": 8}, "invalid_request", "no image files"),
        (b"x,label\n", {}, "dataset_empty", "no rows"),
    ],
)
def test_refusals(copy_of, content, options, code, words):
    with pytest.raises(GenscoreError, match=words) as refused:
        copy_of(content, **options)
    assert refused.value.problem.code == code


@pytest.mark.parametrize("kind", ["labels", "shuffled_features", "random_features"])
def test_a_split_in_parts_is_copied_as_its_whole_table(copy_of, kind):
    names, rows = "a,b,label\n", [f"{row},{row / 4},{row % 3}\n" for row in range(20)]
    parts = {"train/0.csv": names + "1,1,1\n", "dev/0.csv": names + rows[0], "dev/1.csv": names + "".join(rows[1:])}
    assert copy_of(zipped(parts), split="dev", kind=kind) == copy_of((names + "".join(rows)).encode(), kind=kind)
