"""Columns with a role of their own: ids, weights, texts, another model's answers, and several labels."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from genscore.child.datasets import NO_LABEL
from tests.support.formats import TABLE_WRITERS, npz, saved

each_format = pytest.mark.parametrize("write", TABLE_WRITERS.values(), ids=TABLE_WRITERS)
ROLES = {"id": "key", "weight": "w", "baseline_column": "old", "baseline_score_column": "p"}
FRAME = pd.DataFrame(
    {"key": [7.0, 8.0], "a": [1, 2], "w": [0, 2.5], "old": ["x", "x"], "p": [0.25, 1], "label": ["x", "y"]}
)


@each_format
def test_each_role_arrives_beside_the_features(read, write):
    result = read(write(FRAME), **ROLES)
    (batch,) = result.batches
    assert (result.names, [column.name for column in result.dataset.optional]) == (["a", "w"], ["w"])
    assert (batch.ids.to_pylist(), batch.weights.tolist()) == (["7", "8"], [0, 2.5])
    assert (batch.baseline.values, batch.baseline_scores.tolist()) == (["x"], [0.25, 1])


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        ("w", -1, "the weight is -1"),
        ("w", None, "the weight is missing"),
        ("w", np.inf, "the weight is inf"),
        ("key", None, "the id is empty"),
        ("old", None, "the baseline's prediction is empty"),
        ("p", None, "the baseline's score is missing"),
    ],
)
def test_a_bad_cell_of_a_role_names_its_line(read, column, cell, words):
    frame = FRAME.assign(**{column: [FRAME[column][0], cell]})
    assert f"line 3, column '{column}': {words}" in read.refusal(TABLE_WRITERS["csv"](frame), "input_mismatch", **ROLES)


@pytest.mark.parametrize("option", ROLES)
def test_a_role_needs_its_column(read, option):
    message = read.refusal(TABLE_WRITERS["csv"](FRAME), "invalid_request", **(ROLES | {option: "gone"}))
    assert f"'gone', which {option} names" in message


def test_a_training_file_needs_only_its_ids(read):
    (batch,) = read("key,a,old,w,label\nk,1,,-1,0\n", role="train", **ROLES).batches
    assert (batch.ids.to_pylist(), batch.weights, batch.baseline) == (["k"], None, None)
    assert "'key'" in read.refusal("a,label\n1,0\n", "invalid_request", role="train", **ROLES)
    assert read("a,label\n1,0\n", role="validation", **ROLES).names == ["a"]


def test_the_label_cannot_be_its_own_baseline(read):
    assert "of its own" in read.refusal("a,y\n1,0\n", "invalid_request", label="Y", baseline_column="y")


def test_each_split_has_its_own_ids(read):
    arrays = {f"{name}_test": np.arange(2) for name in ("x", "y", "id")}
    content = npz(**arrays, x_train=np.ones(3), y_train=np.ones(3), id_train=np.arange(3) + 5)
    assert read(content, role="train", id="id_test").batches[0].ids.to_pylist() == ["5", "6", "7"]


@each_format
def test_the_only_text_is_found(read, write):
    frame = pd.DataFrame({"idx": [1, 2], "review": ["Fine.", "NA"], "site": ["a", "b"], "label": [0, 1]})

    def texts(**options):
        return [column.name for column in read(write(frame), texts=["review", "site"], **options).dataset.texts]

    assert (texts(), texts(slice_by=["site"]), texts(text=["site", "review"])) == ([], ["review"], ["site", "review"])


def test_a_pandas_category_is_told(read):
    frame = pd.DataFrame({"a": [1, 2], "grade": pd.Categorical([3, 5]), "label": [0, 1]})
    for name in ("parquet", "feather"):
        assert [column.categorical for column in read(TABLE_WRITERS[name](frame)).dataset.features] == [False, True]


@each_format
def test_label_columns_come_in_the_order_of_the_option(read, write):
    frame = pd.DataFrame({"cat": [True, False], "a": [1, 2], "dog": [0, 3]})
    result = read(write(frame), labels=["dog", "cat"], several="numbers")
    assert (result.names, result.labels, result.dataset.label_shape) == (["a"], [[0, 1], [3, 0]], (2,))
    gap = write(frame.assign(cat=[1, None]))
    assert "column 'cat'" in read.refusal(gap, "label_missing", labels=["dog", "cat"], several="numbers")


def test_an_array_of_labels_keeps_its_shape(read):
    masks = np.arange(24).reshape(2, 3, 4) % 5 - 1
    content = npz(x=np.ones(2), y=masks)
    assert read(content, several="numbers").labels == masks.tolist()
    assert read(content, several="classes").labels == masks.astype(str).tolist()
    assert "task=multilabel" in read.refusal(content, "dataset_unreadable")


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_words_and_their_tags_may_differ_in_number(read, name):
    words, tags = [["It's", '"Oslo"', ",", "[x]"], [], ["Bo"]], [["O", "B-LOC", "O", "O"], [], ["B-PER"]]
    frame = pd.DataFrame({"tokens": words, "label": tags})
    result = read(TABLE_WRITERS[name](frame), texts=["tokens"], ragged=True, several="classes")
    assert [row.tolist() for row in result.texts[0]] == words
    assert [[tag for tag in row if tag is not None] for row in result.labels] == tags
    assert result.batches[0].labels.codes[2, 1] == NO_LABEL
    assert result.dataset.texts == result.dataset.features


@pytest.mark.parametrize("name", ["csv", "parquet", "jsonl", "json"])
def test_rows_of_ids_may_differ_in_length(read, name):
    def table(*rows):
        return TABLE_WRITERS[name](pd.DataFrame({"ids": rows, "label": 0}))

    assert [row.tolist() for row in read(table([5, 6, 7], [8]), dtype="int64", ragged=True).values] == [[5, 6, 7], [8]]
    place = "line 3" if name == "csv" else " 2"
    too_large = read.refusal(table([5, 6, 7], [300]), "input_mismatch", dtype="uint8", ragged=True)
    assert f"{place}, column 'ids': 300" in too_large
    assert f"{place}, column 'ids': it holds no list" in read.refusal(table([5], None), "input_mismatch", ragged=True)


def test_a_baseline_for_several_labels_has_their_shape(read):
    arrays, options = {"x": np.ones(2), "y": np.eye(2)}, {"baseline_column": "old", "several": "numbers"}
    assert read(npz(**arrays, old=1 - np.eye(2)), **options).batches[0].baseline.tolist() == [[0, 1], [1, 0]]
    assert "labels of shape [2]" in read.refusal(npz(**arrays, old=np.ones(2)), "input_mismatch", **options)


def test_hugging_faces_class_labels_can_arrive_as_their_names(read):
    described = {"_type": "ClassLabel", "names": ["O", "PER"]}
    features = {"label": described, "tags": {"_type": "Sequence", "feature": described}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.table({"a": [1, 2], "label": [1, 0], "tags": [[0, -100], [1, 1]]}, metadata=metadata)
    content = saved(lambda file: pq.write_table(table, file))
    assert read(content).labels == ["1", "0"]
    assert read(content, named=True).labels == ["PER", "O"]
    assert read(content, named=True, label="tags", several="classes").labels == [["O", "-100"], ["PER", "PER"]]
