"""Every threshold in a report's table works as `threshold`, and gives that row's precision and recall."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.special import expit, softmax

from tests.support.cases import CASES
from tests.support.cases import case as field_case
from tests.support.corpus import case
from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

RANDOM = np.random.default_rng(0)
LABELS, THREE_LABELS = RANDOM.integers(2, size=200), RANDOM.integers(3, size=200)
LOGITS = (3 * (2 * LABELS - 1 + 1.5 * RANDOM.normal(size=200))).astype("f4")
SHIFTS = RANDOM.normal(size=200).astype("f4")
TWO_LOGITS = np.c_[SHIFTS, SHIFTS + LOGITS]
THREE_LOGITS = (3 * (np.eye(3)[THREE_LABELS] + RANDOM.normal(size=(200, 3)))).astype("f4")
NAMES = np.array(["fraud", "ok"])


def made_of(width, *nodes, **outputs):
    described = {name: (kind, None) for name, kind in outputs.items()}
    return graph(list(nodes), {"x": ("f4", ["N", width])}, described, {"zero": np.float32(0)})


def linear_classifier(width, *more, **outputs):
    """Its margins are its features."""
    settings = {"classlabels_ints": range(width), "coefficients": np.eye(width).ravel(), "intercepts": [0.0] * width}
    classifier = node("LinearClassifier", ["x"], ["label", "s"], domain="ai.onnx.ml", **settings)
    return made_of(width, classifier, *more, label="i8", **outputs)


SIGMOID, SOFTMAX = node("Sigmoid", ["x"], ["p"]), node("Softmax", ["x"], ["p"])
HIGHEST, NEGATED = node("ArgMax", ["x"], ["label"], axis=1), node("Neg", ["s"], ["m"])
BINARY = {
    "a logit": (passing_on(1), LOGITS, {}),
    "a probability": (made_of(1, SIGMOID, p="f4"), LOGITS, {}),
    "a probability without a sigmoid": (passing_on(1), expit(LOGITS), {}),
    "only 0 and 1": (passing_on(1), (LOGITS > 0) * 1.0, {}),
    "two logits": (passing_on(2), TWO_LOGITS, {}),
    "two probabilities": (made_of(2, SOFTMAX, p="f4"), TWO_LOGITS, {}),
    "two sigmoids": (made_of(2, SIGMOID, p="f4"), TWO_LOGITS, {}),
    "half precision": (made_of(2, SOFTMAX, node("Cast", ["p"], ["h"], to=10), h="f2"), TWO_LOGITS, {}),
    "margins": (linear_classifier(2, s="f4"), TWO_LOGITS, {}),
    "reversed margins": (linear_classifier(2, NEGATED, m="f4"), TWO_LOGITS, {}),
    "reversed margins by name": (linear_classifier(2, NEGATED, m="f4"), TWO_LOGITS, {"output": "m"}),
    "a label alone": (made_of(2, HIGHEST, label="i8"), TWO_LOGITS, {}),
    "a comparison alone": (made_of(1, node("Greater", ["x", "zero"], ["label"]), label="?"), LOGITS, {}),
    "a label and a softmax": (made_of(2, HIGHEST, SOFTMAX, label="i8", p="f4"), TWO_LOGITS, {}),
    "an unlisted label": (
        made_of(1, SIGMOID, node("Round", ["p"], ["r"]), node("Cast", ["r"], ["label"], to=7), label="i8", p="f4"),
        LOGITS,
        {},
    ),
}


def check_the_table(rows=3, **fields):
    points = [point for point in score(**fields).classification.curves.thresholds if point.precision is not None]
    assert points
    for point in points[:: -(-len(points) // rows)]:
        metrics = score(**fields, threshold=point.threshold).metrics
        found = [metrics[name].value for name in ("precision", "recall", "false_positive_rate")]
        assert found == pytest.approx([point.precision, point.recall, point.false_positive_rate], abs=1e-12)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("kind", BINARY)
def test_two_classes(kind, positive):
    model, x, options = BINARY[kind]
    check_the_table(model=model, holdout=npz(x=x, y=LABELS), positive_class=positive, **options)


@pytest.mark.parametrize(
    "model",
    [passing_on(3), made_of(3, SOFTMAX, p="f4"), made_of(3, SIGMOID, p="f4"), linear_classifier(3, s="f4")],
    ids=["logits", "probabilities", "sigmoids", "margins"],
)
def test_one_class_of_three(model):
    check_the_table(model=model, holdout=npz(x=THREE_LOGITS, y=THREE_LABELS), positive_class=1)


@pytest.mark.parametrize(
    "name", ["sk_svc_binary", "sk_linear_svc", "xgboost_binary", "catboost_multiclass", "sk_random_forest"]
)
def test_real_exports(name):
    fields = case(name).fields
    check_the_table(rows=2, **fields, positive_class=score(**fields).classification.classes[0].label)


@pytest.mark.parametrize("name", ["svc_margins", "lightgbm_weighted", "torch_logits"])
def test_real_exports_with_scores(name):
    fields, _ = field_case(CASES / "metrics" / name)
    check_the_table(rows=2, **{"positive_class": 1} | fields)


def test_the_class_1_is_cut_wherever_the_model_has_it():
    check_the_table(model=passing_on(1), holdout=npz(x=-LOGITS, y=LABELS), classes=["1", "0"])


def test_below_the_threshold_the_highest_of_the_others_is_predicted(tmp_path):
    holdout = npz(x=np.r_[THREE_LOGITS, [[0, np.nan, 0]]], y=np.r_[THREE_LABELS, 0])
    report = score(passing_on(3), holdout, tmp_path / "rows", positive_class=1, threshold=0.9)
    chances = softmax(THREE_LOGITS.astype(float), axis=1)
    expected = np.where(chances[:, 1] > 0.9, 1, np.where(chances[:, 2] > chances[:, 0], 2, 0))
    assert pq.read_table(tmp_path / "rows")["prediction"].to_pylist() == [*map(str, expected), None]
    worst = report.mistakes[0]
    assert worst.score == pytest.approx(chances[worst.row - 1, int(worst.prediction)])


def test_probabilities_are_cut_and_not_the_logits_that_the_label_came_from():
    report = score(BINARY["a label and a softmax"][0], npz(x=TWO_LOGITS, y=LABELS), threshold=0.2)
    assert report.holdout.correct == np.sum((expit(LOGITS) > 0.2) == LABELS)
    assert (report.interpretation.output, report.classification.curves.scale) == ("p", "probability")


def test_a_probability_beside_a_label_that_comes_from_other_scores_needs_a_choice():
    nodes = [HIGHEST, SOFTMAX, node("Gather", ["p", "one"], ["second"], axis=1)]
    model = graph(nodes, {"x": ("f4", ["N", 2])}, {"label": ("i8", None), "second": ("f4", None)}, {"one": 1})
    fields = {"model": model, "holdout": npz(x=TWO_LOGITS, y=LABELS)}
    assert "Set output" in refused("invalid_request", **fields, threshold=0.2)
    assert score(**fields, output="second", threshold=0.2).holdout.correct == np.sum((expit(LOGITS) > 0.2) == LABELS)
    check_the_table(**fields, output="label")


def test_scores_that_contradict_the_label_are_still_warned_of():
    model, x, options = BINARY["reversed margins by name"]
    assert "outputs_disagree" in codes(score(model, npz(x=x, y=LABELS), threshold=1, **options))


def test_a_label_without_usable_scores_takes_no_threshold():
    lowest = made_of(2, node("ArgMin", ["x"], ["label"], axis=1), label="i8")
    assert "is a label" in refused("invalid_request", lowest, npz(x=TWO_LOGITS, y=LABELS), threshold=0)
    fields = {"holdout": npz(x=THREE_LOGITS, y=THREE_LABELS), "positive_class": 1, "threshold": 0}
    assert "another class" in refused("invalid_request", linear_classifier(3, NEGATED, m="f4"), **fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"holdout": csv(x=-LOGITS, label=NAMES[1 - LABELS]), "classes": list(NAMES), "threshold": 0.05},
        {"holdout": csv(x=LOGITS, label=LABELS + 1), "classes": ["1", "2"], "threshold": 0.05},
        {"model": passing_on(3), "holdout": npz(x=THREE_LOGITS, y=THREE_LABELS), "threshold": 0.05},
        {
            "holdout": csv(x=-LOGITS, label=NAMES[1 - LABELS]),
            "classes": list(NAMES),
            "baseline": passing_on(1),
            "baseline_options": {"classes": list(NAMES), "threshold": 0.05},
        },
    ],
    ids=["names", "1 and 2", "three classes", "the baseline's own"],
)
def test_a_threshold_needs_a_positive_class(fields):
    assert "Set positive_class" in refused("invalid_request", **{"model": passing_on(1)} | fields)


@pytest.mark.parametrize("classes", [["0", "1"], ["-1", "1"], ["false", "true"]], ids=str)
def test_some_labels_name_the_positive_class_themselves(classes):
    report = score(passing_on(1), csv(x=LOGITS, label=np.array(classes)[LABELS]), classes=classes, threshold=-2)
    assert report.holdout.correct == np.sum((LOGITS > -2) == LABELS)


def test_positions_name_the_positive_class_of_a_model_with_names(tmp_path):
    model, config = tmp_path / "model.onnx", tmp_path / "config.json"
    model.write_bytes(passing_on(2))
    config.write_text('{"id2label": {"0": "fraud", "1": "ok"}}')
    report = score([model, config], npz(x=TWO_LOGITS, y=LABELS), threshold=-2)
    assert report.holdout.correct == np.sum((LOGITS > -2) == LABELS)
    refused("invalid_request", [model, config], npz(x=TWO_LOGITS, y=NAMES[LABELS]), threshold=-2)


def test_the_training_set_and_the_baseline_are_cut_for_the_same_class():
    rows = csv(x=-LOGITS, label=NAMES[1 - LABELS])
    baseline = made_of(1, node("Neg", ["x"], ["y"]), y="f4")
    own = {"baseline": baseline, "baseline_options": {"classes": ["ok", "fraud"], "threshold": -2}}
    report = score(passing_on(1), rows, train=rows, classes=list(NAMES), positive_class="fraud", threshold=-2, **own)
    expected = np.sum((LOGITS > -2) == LABELS)
    assert (report.holdout.correct, report.train.correct, report.baseline.correct) == (expected,) * 3
