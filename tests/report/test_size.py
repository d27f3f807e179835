"""A report stays small however many classes a model has, or its conditions name in slices."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

from genscore.child.counting import MOST_CLASSES_IN_SLICES
from genscore.child.plan import MOST_CLASSES
from tests.support.samples import model
from tests.support.scoring import node, npz, passing_on, refused, score

CLASSES, SITES = 25, 250
RANDOM = np.random.default_rng(0)
SCORES, LABELS = RANDOM.normal(size=(20_000, CLASSES)).astype("f4"), RANDOM.integers(CLASSES, size=20_000)
SITE = np.arange(len(LABELS)) % SITES
REQUEST = {"model": passing_on(CLASSES), "holdout": npz(x=SCORES, y=LABELS, site=SITE), "slice_by": "site"}
ON_EVERY_CLASS = [f"recall[{label}]>=0.01" for label in range(CLASSES)]


def test_too_many_classes_in_each_slice_are_refused():
    words = refused("limit_exceeded", **REQUEST, require=[f"{each} in each slice" for each in ON_EVERY_CLASS])
    assert f"{CLASSES * SITES:,} pairs. The limit is {MOST_CLASSES_IN_SLICES:,}" in words


def test_conditions_on_the_whole_holdout_do_not_count_towards_that():
    report = score(**REQUEST, require=[*ON_EVERY_CLASS, "recall[3]>=0.01 in each slice"])
    first = report.slices[0].metrics
    assert [name for name in first if "[" in name] == ["precision[3]", "recall[3]", "f1[3]"]
    expected = recall_score(LABELS[SITE == 0], SCORES[SITE == 0].argmax(axis=1), labels=[3], average="macro")
    assert first["recall[3]"].value == expected
    assert f"recall[{CLASSES - 1}]" in report.metrics


@pytest.mark.parametrize("task", ["classification", "regression", "multilabel"])
def test_an_output_with_too_many_classes_is_refused(task):
    wide = model([node("Tile", ["x", "times"], ["y"])], 1, {"times": np.int64([1, MOST_CLASSES + 1])})
    labels = np.arange(2) if task == "classification" else np.eye(2, MOST_CLASSES + 1, dtype="i1")
    assert "100,001 classes" in refused("limit_exceeded", wide, npz(x=np.ones((2, 1)), y=labels), task=task)
