"""Lists of tags, one class in several columns, and labels that are numbered otherwise than the model's classes."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import genscore
from tests.support.scoring import csv, graph, node, npz, passing_on, refused, score

RANDOM = np.random.default_rng(0)
NAMES = ["joy", "anger", "fear", "calm"]
TAGS = RANDOM.random((80, 4)) < 0.35
TAGS[0] = False
LOGITS = (3 * TAGS - 1.5 + RANDOM.normal(size=TAGS.shape)).astype("f4")
NUMBERS = [np.flatnonzero(row).tolist() for row in TAGS]
WORDS = [[NAMES[tag] for tag in row] for row in NUMBERS]
EXPECTED = (round(80 * metrics.accuracy_score(TAGS, LOGITS > 0)), metrics.f1_score(TAGS, LOGITS > 0, average="macro"))


def parquet(labels, x=LOGITS, names=None):
    features = {"label": {"_type": "List", "feature": {"_type": "ClassLabel", "names": names}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    pq.write_table(pa.table({"x": x.tolist(), "label": labels}, metadata=metadata), content := io.BytesIO())
    return content.getvalue()


def jsonl(labels, x=LOGITS):
    return "\n".join(
        json.dumps({"x": row, "label": tags}) for row, tags in zip(x.tolist(), labels, strict=True)
    ).encode()


def figures(report):
    return pytest.approx((report.holdout.correct, report.metrics["macro_f1"].value))


@pytest.fixture
def tagger(tmp_path):
    (tmp_path / "model.onnx").write_bytes(passing_on(4))
    config = {"id2label": dict(enumerate(NAMES)), "problem_type": "multi_label_classification"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    return [tmp_path / "model.onnx", tmp_path / "config.json"]


@pytest.mark.parametrize("saved", [parquet, jsonl])
@pytest.mark.parametrize("labels", [NUMBERS, WORDS, (1 * TAGS).tolist(), (1.0 * TAGS).tolist(), TAGS.tolist()])
def test_lists_of_tags_or_of_0_and_1(tagger, saved, labels):
    assert figures(score(tagger, saved(labels))) == EXPECTED


@pytest.mark.parametrize(
    ("labels", "options"), [(NUMBERS, {}), (NUMBERS, {"classes": NAMES}), (WORDS, {"classes": NAMES})]
)
def test_lists_of_tags_ask_for_the_task(labels, options):
    assert figures(score(passing_on(4), parquet(labels), **options)) == EXPECTED


def test_a_datasets_own_names_for_its_tags(tagger):
    backwards = [[3 - tag for tag in row] for row in NUMBERS]
    assert figures(score(tagger, parquet(backwards, names=NAMES[::-1]))) == EXPECTED
    assert figures(score(tagger, parquet((1 * TAGS).tolist(), names=NAMES))) == EXPECTED
    assert "'peace'" in refused("class_mismatch", tagger, parquet(backwards, names=["peace", *NAMES[2::-1]]))
    assert [each.label for each in score(passing_on(4), parquet(NUMBERS, names=NAMES)).answers] == NAMES


@pytest.mark.parametrize("labels", [[[], []], [[1], [3]], [[0, 1], [1, 3]], [[2, -100], [-100, -100]], [[2, 2], [1]]])
@pytest.mark.parametrize("saved", [parquet, jsonl])
def test_lists_that_happen_to_have_one_length_or_repeats(tagger, labels, saved):
    x = np.float32([[1 if tag in row else -1 for tag in range(4)] for row in labels])
    report = score(tagger, saved(labels, x))
    assert (report.task, report.holdout.correct) == ("multilabel", 2)


@pytest.mark.parametrize(("scores", "labels"), [(1, [[1, 0], [0, 1]]), (3, [[1, 0], [0, 1]]), (3, [[0], [2]])])
def test_one_class_in_a_list_is_no_list_of_tags(scores, labels):
    assert score(passing_on(scores), parquet(labels, LOGITS[:2, :scores])).task == "classification"


def test_lists_of_tags_from_python():
    options = {"task": "multilabel", "classes": NAMES}
    frame = pd.DataFrame(LOGITS).add_prefix("x").assign(label=WORDS)
    for holdout in ((LOGITS, NUMBERS), (LOGITS, WORDS), frame):
        assert figures(genscore.evaluate(passing_on(4), holdout, **options)) == EXPECTED
    x = np.float32([[1, 1, -1, -1], [-1, 1, 1, -1]])
    for labels in ([[0, 1], [1, 2]], [["joy", "anger"], ["anger", "fear"]]):
        assert genscore.evaluate(passing_on(4), (x, labels), **options).holdout.correct == 2


@pytest.mark.parametrize(
    ("labels", "code", "words"),
    [
        ([["joy"], ["joy", "hope"]], "class_mismatch", "'hope' in line 2"),
        ([[1], [2, 4]], "class_mismatch", "'4' in line 2"),
        ([[0, 0, 1, 0], [0, 1, 1]], "input_mismatch", "line 2 is a list of 3"),
        ([[0, 0, 1, 0], [0, 1, 2, 0]], "class_mismatch", "must be 0 or 1"),
        ([[1], None], "input_mismatch", "no list"),
    ],
)
def test_lists_that_do_not_fit(tagger, labels, code, words):
    assert words in refused(code, tagger, jsonl(labels, LOGITS[:2]))


def test_tags_that_are_numbered_in_another_order(tagger):
    holdout = parquet([[[1, 0, 2, 3][tag] for tag in row] for row in NUMBERS])
    assert 'classes=["1","0","2","3"]' in refused("class_mismatch", tagger, holdout)
    assert figures(score(tagger, holdout, classes=[1, 0, 2, 3])) == EXPECTED


def tokens(labels, predictions, classes, **options):
    shape = ["N", labels.shape[1], classes]
    model = graph([node("Identity", ["x"], ["y"])], {"x": ("f4", shape)}, {"y": ("f4", shape)})
    return {"model": model, "holdout": npz(x=np.eye(classes, dtype="f4")[predictions], y=labels), **options}


def sentences(seed, classes, length=12):
    return np.random.default_rng(seed).choice(classes, (200, length), p=[0.8] + [0.2 / (classes - 1)] * (classes - 1))


@pytest.mark.parametrize("length", [12, 300])
def test_two_rare_classes_that_a_mediocre_tagger_seems_to_swap(length):
    truth = sentences(0, 9, length)
    predictions = np.where(RANDOM.random(truth.shape) < 0.6, truth, sentences(1, 9, length))
    order = [0, 1, 2, 3, 4, 5, 6, 8, 7]
    fields = tokens(np.array(order)[truth], predictions, 9)
    assert '"6","8","7"]' in refused("class_mismatch", **fields)
    right = [score(**fields, classes=each).metrics["answer_accuracy"].value for each in (order, sorted(order))]
    assert right == pytest.approx([(predictions == truth).mean(), (predictions == np.array(order)[truth]).mean()])


@pytest.mark.parametrize("classes", [3, 60])
@pytest.mark.parametrize(
    "predict",
    [
        lambda truth, other: other,
        lambda truth, other: np.ones_like(truth),
        lambda truth, other: np.where(other == 0, 2, other),
        lambda truth, other: np.where(truth == 1, 2, truth),
    ],
    ids=["guessing", "constant", "mostly one class", "merging two classes"],
)
def test_a_poor_tagger_is_scored(classes, predict):
    truth = sentences(2, classes)
    predictions = predict(truth, sentences(3, classes))
    assert score(**tokens(truth, predictions, classes)).holdout.correct == (predictions == truth).all(axis=1).sum()


TRUTH = RANDOM.integers(3, size=60)
SCORES = (2 * np.eye(3)[TRUTH] + RANDOM.normal(size=(60, 3))).astype("f4")
RIGHT = np.count_nonzero(SCORES.argmax(axis=1) == TRUTH)


def one_hot(names=("cat", "dog", "eel"), **more):
    features = dict(zip("abc", SCORES.T, strict=True))
    return csv(**features, **dict(zip(names, np.eye(3, dtype=int)[TRUTH].T, strict=True)), **more)


def ending_in(operator):
    return graph([node(operator, ["x"], ["y"])], {"x": ("f4", ["N", 3])}, {"y": ("f4", ["N", 3])})


@pytest.mark.parametrize("operator", ["Identity", "Softmax", "LogSoftmax"])
def test_one_class_in_columns_needs_its_task(operator):
    fields = {"model": ending_in(operator), "holdout": one_hot(), "labels": ["cat", "dog", "eel"]}
    assert "task=classification" in refused("invalid_request", **fields)
    report = score(**fields, task="classification", train=one_hot(), baseline=passing_on(3))
    assert (report.holdout.correct, report.train.correct, report.baseline.changed) == (RIGHT, RIGHT, 0)
    assert report.interpretation.classes == ["cat", "dog", "eel"]


@pytest.mark.parametrize(("operator", "options"), [("Sigmoid", {}), ("Identity", {"task": "multilabel"})])
def test_tags_may_happen_to_come_one_at_a_time(operator, options):
    report = score(ending_in(operator), one_hot(), labels=["cat", "dog", "eel"], **options)
    assert report.holdout.correct == ((SCORES > 0) == np.eye(3)[TRUTH]).all(axis=1).sum()


def test_columns_are_matched_by_name_to_a_model_that_names_its_class():
    nodes = [node("ArgMax", ["x"], ["best"], axis=1, keepdims=0), node("Gather", ["names", "best"], ["y"])]
    model = graph(nodes, {"x": ("f4", ["N", 3])}, {"y": ("O", ["N"])}, {"names": np.array(["cat", "dog", "eel"], "O")})
    assert score(model, one_hot(), labels=["eel", "cat", "dog"]).holdout.correct == RIGHT
    others = ["is_cat", "is_dog", "is_eel"]
    assert "classes" in refused("class_mismatch", model, one_hot(others), labels=others)
    assert score(model, one_hot(others), labels=others[::-1], classes=others).holdout.correct == RIGHT


@pytest.mark.parametrize(("cells", "code"), [([1, 1], "dataset_unreadable"), ([0, 0], "label_missing")])
def test_a_row_without_exactly_one_class(cells, code):
    holdout = csv(a=[1, 2], b=[2, 1], cat=[0, cells[0]], dog=[1, cells[1]])
    assert "line 3" in refused(code, passing_on(2), holdout, labels=["cat", "dog"], task="classification")


def test_classes_cannot_contradict_the_order_of_the_tags_columns():
    options = {"labels": ["cat", "dog", "eel"], "classes": ["dog", "cat", "eel"], "task": "multilabel"}
    assert "another order" in refused("class_mismatch", passing_on(3), one_hot(), **options)


@pytest.mark.parametrize("is_listed", [False, True])
def test_an_outlier_detectors_signs_are_not_taken_for_0_and_1(is_listed):
    nodes = [node("Sign", ["x"], ["sign"]), node("Cast", ["sign"], ["y"], to=7)]
    if is_listed:
        nodes = [node("Neg", ["x"], ["minus"]), node("Concat", ["minus", "x"], ["both"], axis=1)]
        nodes += [node("ArgMax", ["both"], ["best"], axis=1), node("Gather", ["signs", "best"], ["y"])]
    model = graph(nodes, {"x": ("f4", ["N", 1])}, {"y": ("i8", ["N", 1])}, {"signs": [-1, 1]})
    holdout = csv(x=[1, 2, 3, -1], label=[0, 0, 0, 1])
    assert "classes are '-1', '1'" in refused("class_mismatch", model, holdout)
    assert score(model, holdout, classes=[1, 0]).holdout.correct == 4


@pytest.mark.parametrize("shift", [1, -1])
def test_a_background_class_shows_with_one_row_of_each_class(shift):
    labels = np.arange(1, 61)
    report = score(passing_on(100), npz(x=np.eye(100, dtype="f4")[labels + shift], y=labels))
    (message,) = (each.message for each in report.findings if each.code == "classes_look_permuted")
    assert json.loads(message.partition("classes=")[2]) == [str((code - shift) % 100) for code in range(100)]


def test_find_slices_needs_columns_to_search():
    assert "find_slices" in refused("invalid_request", passing_on(3), npz(x=SCORES, y=TRUTH), find_slices=True)
    assert score(passing_on(3), npz(x=SCORES, y=TRUTH, site=TRUTH), ignore="site", find_slices=True).weak_slices == []
