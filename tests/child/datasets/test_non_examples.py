"""Rows of totals or units, and rows without a label."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.formats import TABLE_WRITERS, saved, zipped
from tests.support.scoring import csv, passing_on, refused, score

RANDOM = np.random.default_rng(0)
NUMBERS = pd.DataFrame(RANDOM.uniform(1, 90, (40, 3)).round(2), columns=["a", "b", "label"])
FORMATS = ["csv", "xlsx", "parquet", "jsonl", "json"]


def with_row(caption, values, at=40):
    rows = NUMBERS.assign(site=["north", "south"] * 20)[["site", "a", "b", "label"]].to_numpy().tolist()
    rows.insert(at, [caption, *values])
    return pd.DataFrame(rows, columns=["site", "a", "b", "label"])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("role", [{"texts": ["site"]}, {"ignore": ["site"]}], ids=["read", "ignored"])
@pytest.mark.parametrize(
    "frame",
    [
        with_row("Total", NUMBERS.sum()),
        with_row("GRAND TOTAL:", NUMBERS.sum(), at=0),
        with_row("Summe", [None, None, NUMBERS["label"].sum()]),
        with_row("Total", NUMBERS.sum() * 1.1),
        with_row("Total", [*NUMBERS.sum()[:2], None]),
        with_row(None, NUMBERS.sum()),
    ],
    ids=["last", "first", "label only", "stale", "without a label", "without a caption"],
)
def test_a_total_row_is_named(read, name, role, frame):
    assert "total row" in read.refusal(TABLE_WRITERS[name](frame), "dataset_unreadable", tolerance=1, **role)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.usefixtures("tiny_blocks")
def test_a_row_of_means_is_named(read, name):
    content = TABLE_WRITERS[name](with_row("Average", NUMBERS.mean().round(1)))
    assert "'Average'" in read.refusal(content, "dataset_unreadable", tolerance=1, texts=["site"])


def test_a_total_row_at_the_end_of_any_part_is_named(read):
    members = {"0.csv": with_row("Total", NUMBERS.sum()), "1.csv": with_row("east", [1, 2, 3])}
    content = zipped({name: TABLE_WRITERS["csv"](frame) for name, frame in members.items()})
    assert "part '0.csv'" in read.refusal(content, "dataset_unreadable", tolerance=1, texts=["site"])


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("role", [{"texts": ["site"]}, {"ignore": ["site"]}], ids=["read", "ignored"])
@pytest.mark.parametrize(
    "frame",
    [with_row("Total", [12.5, 95, 30]), with_row("average", [12.5, 40, 30], at=0), with_row("east", [900, 800, 700])],
    ids=["a company", "a rating", "an outlier"],
)
def test_an_example_that_only_looks_like_a_total_is_read(read, name, role, frame):
    assert read(TABLE_WRITERS[name](frame), tolerance=1, **role).labels == frame["label"].tolist()


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("a,b,label\nkg,cm,\n1,2,0\n3,4,1\n", "label_missing", "row of units"),
        ("a,b,label\n[kg],%,class\n1,2,0\n3,4,1\n", "input_mismatch", "row of units"),
        ("a,b,label\n1,2,0\n3,4,1\nTotal,6\n", "dataset_unreadable", "total row"),
        ("a,b,label\n1,2,0\nSubtotal,2,\n3,4,1\n", "label_missing", "total row"),
    ],
)
def test_a_row_that_is_refused_anyway_is_named_for_what_it_is(read, content, code, words):
    assert words in read.refusal(content, code)


def test_one_bad_cell_is_no_row_of_units(read):
    assert "units" not in read.refusal("a,b,label\nkg,2,0\n3,4,1\n", "input_mismatch")


def test_minus_one_among_datasets_class_positions_is_unlabelled(read):
    features = {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}
    table = pa.table({"a": [1, 2, 3], "label": [1, -1, 0]})
    assert read(saved(lambda file: pq.write_table(table, file))).labels == ["1", "-1", "0"]
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    message = read.refusal(saved(lambda file: pq.write_table(table, file)), "label_missing")
    assert "row 2, column 'label': the row is unlabelled" in message


def test_a_databases_null_is_a_missing_label():
    assert "line 3" in refused("label_missing", passing_on(2), csv(a=[1, 0], b=[0, 1], label=["0", "\\N"]))


@pytest.mark.parametrize(("classes", "correct"), [(["0", "1"], 3), (["False", "True"], 3), (["t", "f"], 0)], ids=str)
def test_t_and_f_are_truth_values_unless_they_are_classes(classes, correct):
    holdout = csv(a=[1, 0, 0], b=[0, 1, 2], label=["f", "t", "t"])
    assert score(passing_on(2), holdout, classes=classes).holdout.correct == correct
