"""Data in memory whose rows have several labels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from onnx import TensorProto, helper
from pyarrow import parquet

import genscore
from genscore.local.saving import data_path
from genscore_schemas.options import Options


def identity(*shape):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", *shape]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


X = np.array([[1, -1], [2, 3], [-1, -4], [-2, 5]], np.float32)
TAGS = np.array([[1, 0], [1, 1], [0, 0], [1, 1]])  # the signs of X, but for the last row's first tag
FEATURES, NAMED_TAGS = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(TAGS, columns=["cat", "dog"])


@pytest.mark.parametrize(
    ("holdout", "options"),
    [
        pytest.param((X, TAGS), {"task": "multilabel"}, id="arrays"),
        pytest.param((X, TAGS), {"labels": ["cat", "dog"]}, id="named by labels"),
        pytest.param((FEATURES, TAGS.astype(bool)), {"task": "multilabel"}, id="a frame and an array"),
        pytest.param((FEATURES, NAMED_TAGS[["dog", "cat"]]), {"labels": ["cat", "dog"]}, id="chosen by name"),
        pytest.param((FEATURES, pd.Series(list(TAGS))), {"task": "multilabel"}, id="a series of arrays"),
        pytest.param((pl.DataFrame(X), pl.DataFrame(TAGS)), {"task": "multilabel"}, id="polars"),
        pytest.param(FEATURES.join(NAMED_TAGS), {"labels": NAMED_TAGS.columns}, id="one frame"),
        pytest.param(FEATURES.assign(label=TAGS.tolist()), {"task": "multilabel"}, id="a column of lists"),
        pytest.param({"X": X, "y": TAGS}, {"task": "multilabel"}, id="dict"),
    ],
)
def test_every_shape_of_tags_gives_the_same_count(holdout, options):
    report = genscore.evaluate(identity(2), holdout, **options)
    assert (report.task, report.holdout.correct, report.metrics["answer_accuracy"].value) == ("multilabel", 3, 7 / 8)


def test_the_columns_of_y_name_the_targets():
    y = pd.DataFrame(X + np.array([1, 3]), columns=["today", "tomorrow"])
    report = genscore.evaluate(identity(2), (X, y), task="regression")
    assert [(target.label, target.mae) for target in report.targets] == [("today", 1), ("tomorrow", 3)]


@pytest.mark.parametrize("features", [X, FEATURES], ids=["array", "frame"])
def test_without_a_task_the_columns_of_y_are_one_class(features):
    report = genscore.evaluate(identity(2), (features, pd.get_dummies(["a", "b", "a", "a"])))
    assert (report.task, report.holdout.correct) == ("classification", 3)


def test_a_data_frame_may_hold_masks():
    scores = np.random.default_rng(0).normal(size=(5, 3, 4, 6)).astype(np.float32)
    masks = scores.argmax(axis=1)
    masks[0, 0, 0] = (masks[0, 0, 0] + 1) % 3
    frame = pd.DataFrame({"x": list(scores), "label": list(masks)})
    assert genscore.evaluate(identity(3, 4, 6), frame, task="per_position").holdout.correct == 4


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array])
def test_rows_of_different_lengths_are_kept_as_lists(tmp_path, column):
    words, tags = [["Ada", "left"], ["Go"]], [["B-PER", "O"], ["O"]]
    for pair in (({"words": column(words)}, column(tags)), (pd.DataFrame({"words": words}), column(tags))):
        path = data_path(pair, tmp_path / "holdout", Options())
        assert parquet.read_table(path).to_pydict() == {"words": words, "label": tags}
