"""Tags, targets, tokens and pixels, from a model's raw outputs to scikit-learn's metrics."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score


def passing(*shape):
    return graph([node("Identity", ["x"], ["y"])], {"x": ("f4", ["N", *shape])}, {"y": ("f4", ["N", *shape])})


def values(report, *names):
    return [report.metrics[name].value for name in names]


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 6))
def test_tags(seed, tags):
    random = np.random.default_rng(seed)
    labels = random.random((60, tags)) < 0.3
    logits = (labels - 0.5 + random.normal(size=labels.shape)).astype("f4")
    report, predicted = score(passing_on(tags), npz(x=logits, y=labels), task="multilabel"), logits > 0
    assert report.holdout.correct == round(60 * metrics.accuracy_score(labels, predicted))
    f1 = [metrics.f1_score(labels, predicted, average=average) for average in ("micro", "macro")]
    expected = [1 - metrics.hamming_loss(labels, predicted), *f1]
    assert values(report, "answer_accuracy", "micro_f1", "macro_f1") == pytest.approx(expected)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.booleans())
def test_pixels(seed, class_axis, has_argmax):
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=(40, 2, 5))
    scores = (3 * np.eye(4)[labels] + random.normal(size=(40, 2, 5, 4))).astype("f4")
    predicted, scores = scores.argmax(axis=3), np.moveaxis(scores, 3, class_axis)
    labels[:, 0][random.random((40, 5)) < 0.3] = 255
    model = passing(*scores.shape[1:])
    if has_argmax:
        highest = node("ArgMax", ["x"], ["y"], axis=class_axis, keepdims=0)
        model = graph([highest], {"x": ("f4", ["N", *scores.shape[1:]])}, {"y": ("i8", ["N", 2, 5])})
    report, scored = score(model, npz(x=scores, y=labels), ignore_label=255), labels != 255
    right = (predicted == labels).sum(axis=(1, 2)) / scored.sum(axis=(1, 2))
    assert (report.task, report.holdout.correct) == ("per_position", (right == 1).sum())
    pooled = [
        each(labels[scored], predicted[scored], average="macro") for each in (metrics.f1_score, metrics.jaccard_score)
    ]
    assert values(report, "answer_accuracy", "macro_f1", "mean_iou") == pytest.approx([right.mean(), *pooled])


def test_a_single_score_for_each_pixel_is_cut():
    x = np.float32([[[[1, 1], [-1, 1]]], [[[1, 1], [np.nan, -1]]]])
    report = score(passing(1, 2, 2), npz(x=x, y=[[[1, 1], [0, 1]], [[1, 0], [0, 0]]]))
    assert (report.holdout.correct, values(report, "answer_accuracy")) == (1, [(1 + 2 / 4) / 2])
    assert "non_finite_output" in codes(report)


def test_targets_with_their_own_rows_in_the_report(tmp_path):
    holdout = csv(a=[1, 2, 3], b=[10, 20, 30], monday=[1, 2, 5], tuesday=[10, 24, 36])
    report = score(passing_on(2), holdout, tmp_path / "p", labels=["monday", "tuesday"], tolerance=1)
    assert [(each.label, each.mae) for each in report.targets] == [("monday", 2 / 3), ("tuesday", 10 / 3)]
    assert pq.read_table(tmp_path / "p")["answer_share"].to_pylist() == [1, 0.5, 0]


def test_a_baseline_a_training_set_and_slices_of_tags():
    holdout = csv(a=[1, 1, -1, -1], b=[1, -1, 1, -1], site=list("xxyy"), cat=[1, 1, 0, 0], dog=[1, 0, 1, 1])
    opposite = graph([node("Neg", ["x"], ["y"])], {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])})
    report = score(passing_on(2), holdout, labels=["cat", "dog"], baseline=opposite, train=holdout, slice_by="site")
    assert (report.holdout.correct, report.train.overlap_rows, report.baseline.changed) == (3, 4, 4)
    assert report.metrics["answer_accuracy"].baseline.value == 1 / 8
    assert [each.metrics["answer_accuracy"].value for each in report.slices] == [1, 3 / 4]


def test_rows_whose_every_label_is_ignored_are_told_of():
    x, labels = np.tile(np.float32([[1, 0], [0, 1], [1, 0]]), (2, 1, 1)), [[0, 1, 1], [-100] * 3]
    report = score(passing(3, 2), npz(x=x, y=labels))
    assert (values(report, "answer_accuracy"), "rows_without_answers" in codes(report)) == ([2 / 3], True)
    assert "ignore_label" in refused("label_missing", passing(3, 2), npz(x=x, y=[[-100] * 3] * 2))


@pytest.mark.parametrize(
    ("shape", "labels", "options", "code", "words"),
    [
        ((3, 4, 5), np.zeros((2, 2, 10), int), {}, "input_mismatch", ["[3, 4, 5]", "[2, 10]"]),
        ((4, 5, 3), np.eye(3)[np.zeros((2, 4, 5), int)], {}, "input_mismatch", ["one-hot", "argmax"]),
        ((2,), np.zeros((2, 2)), {"tolerance": 1, "ignore_label": -999}, "invalid_request", ["ignore_label"]),
        ((3, 3), np.zeros((2, 3), int), {}, "input_mismatch", ["first axis or its last"]),
        ((3, 4, 5), np.full((2, 4, 5), 255), {}, "class_mismatch", ["'255'", "ignore_label"]),
        ((84, 100), np.zeros(2, int), {}, "model_unsupported", ["[84, 100]", "A detector needs"]),
        ((3,), np.zeros((2, 2)), {"task": "multilabel"}, "input_mismatch", ["[3]", "[2]"]),
        ((3,), np.zeros((2, 2)), {"tolerance": 1}, "input_mismatch", ["[3]", "[2]"]),
        ((2,), [[0, 1], [2, 1]], {"task": "multilabel"}, "class_mismatch", ["index 1", "0 or 1"]),
        ((2,), [[0, 1], [1, 1]], {}, "dataset_unreadable", ["task=multilabel"]),
    ],
)
def test_labels_that_do_not_fit(shape, labels, options, code, words):
    said = refused(code, passing(*shape), npz(x=np.ones((2, *shape), "f4"), y=labels), **options)
    assert [word for word in words if word not in said] == []


def test_lists_of_ids_need_a_label_for_each():
    inputs = {"input_ids": ("i8", ["N", "tokens"])}
    constants = {"table": np.float32([[1, -1], [1, -1], [-1, 1]])}
    tagger = graph(
        [node("Gather", ["table", "input_ids"], ["y"])], inputs, {"y": ("f4", ["N", "tokens", 2])}, constants
    )

    def rows(*labels):
        pairs = zip([[1, 2, 2], [2], [1, 1, 2, 1]], labels, strict=True)
        return "\n".join(json.dumps({"input_ids": ids, "labels": each}) for ids, each in pairs).encode()

    assert score(tagger, rows([0, 1, 1], [0], [0, -100, 1, 0])).holdout.correct == 2
    assert "2 labels, but the model gives 3" in refused("input_mismatch", tagger, rows([0, 1], [0], [0, 0, 1, 0]))


def test_a_column_of_predictions_beside_labels_of_several_axes():
    x = np.arange(12, dtype="f4").reshape(2, 3, 2)
    report = score(passing(3, 2), npz(x=x, y=x, old=x + 2), tolerance=1, baseline_column="old")
    assert report.metrics["mae"].baseline.value == 2
    masks = npz(x=x, y=np.zeros((2, 3), int), old=np.zeros((2, 3), int))
    assert "baseline as a model" in refused("invalid_request", passing(3, 2), masks, baseline_column="old")


@pytest.mark.parametrize("rare_score", [-1, 1])
def test_a_segmenter_that_never_predicts_a_class_passes_no_check_on_its_share_of_right_pixels(rare_score):
    random = np.random.default_rng(0)
    masks = random.integers(2, size=(120, 4, 4))
    masks[:, 0, 0] = 2
    scores = np.eye(3)[masks].transpose(0, 3, 1, 2) + random.uniform(0.01, 0.1, (120, 3, 4, 4))
    scores[:, 2] *= rare_score
    require = ["answer_accuracy>=0.7", "micro_f1>=0.7", "macro_f1>=0.3"]
    report = score(passing(3, 4, 4), npz(x=scores.astype("f4"), y=masks), require=require)
    stopped_by = ["class_never_predicted"] if rare_score < 0 else []
    assert [check.stopped_by for check in report.gate.checks] == [stopped_by, stopped_by, []]
    assert "would raise" not in report.summary
