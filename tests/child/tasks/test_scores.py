"""What a classifier's scores are taken for, against scikit-learn on the probabilities that they stand for."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(2, size=400)
LOGITS = (2 * LABELS - 1 + RANDOM.normal(size=400)).astype("f4")
ONE_SCORE = {"x": ("f4", ["N", 1])}


def values(report, *names):
    return [report.metrics[name].value for name in names]


def after(operator, width):
    return graph([node(operator, ["x"], ["y"])], {"x": ("f4", ["N", width])}, {"y": ("f4", ["N", width])})


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("model", "x"),
    [
        (passing_on(1), LOGITS),
        (after("Sigmoid", 1), LOGITS),
        (passing_on(2), np.c_[np.full(400, 3), LOGITS + 3]),
        (after("Softmax", 2), np.c_[0 * LOGITS, LOGITS]),
        (after("LogSoftmax", 2), np.c_[0 * LOGITS, LOGITS]),
    ],
    ids=["a logit", "a probability", "two logits", "two probabilities", "log-probabilities"],
)
def test_every_spelling_of_a_binary_score(model, x, positive):
    report = score(model, npz(x=x, y=LABELS), positive_class=positive)
    truth, chance = positive == LABELS, expit(LOGITS if positive else -LOGITS)
    expected = [
        each(truth, chance) for each in (metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss)
    ]
    assert values(report, "average_precision", "log_loss", "brier") == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("shift", [0, -100, 100], ids=["both classes", "only the first", "only the second"])
def test_margins_point_the_way_of_the_models_own_label(shift):
    settings = {"classlabels_ints": [0, 1], "coefficients": [-1.0, 1.0], "intercepts": [0.0, 0.0]}
    nodes = [
        node("LinearClassifier", ["x"], ["label", "s"], domain="ai.onnx.ml", **settings),
        node("Neg", ["s"], ["m"]),
    ]
    reversed_margins = graph(nodes, ONE_SCORE, {"label": ("i8", ["N"]), "m": ("f4", ["N", 2])})
    report = score(reversed_margins, npz(x=LOGITS + shift, y=LABELS))
    assert values(report, "roc_auc") == pytest.approx([metrics.roc_auc_score(LABELS, LOGITS)], abs=1e-4)
    assert "log_loss" not in report.metrics


def test_scores_that_only_begin_like_probabilities_give_no_log_loss():
    report = score(passing_on(1), npz(x=np.r_[expit(LOGITS), 5], y=np.r_[LABELS, 1]), threshold=0.5)
    assert ("roc_auc" in report.metrics, "log_loss" in report.metrics) == (True, False)


def test_a_positive_class_among_three():
    labels, logits = RANDOM.integers(3, size=300), RANDOM.normal(size=(300, 3)).astype("f4")
    report = score(passing_on(3), npz(x=logits, y=labels), positive_class=2)
    expected = metrics.average_precision_score(labels == 2, softmax(logits, axis=1)[:, 2])
    assert values(report, "average_precision") == pytest.approx([expected], rel=1e-5)


def test_a_positive_class_must_be_one_of_the_models():
    holdout = csv(x=[-1, 1], label=["ok", "fraud"])
    assert "'fraud'" in refused(
        "invalid_request", passing_on(1), holdout, classes=["ok", "fraud"], positive_class="frod"
    )


def test_a_baselines_scores_speak_for_the_same_class_whatever_its_order():
    holdout = csv(x=LOGITS, label=np.array(["ok", "fraud"])[LABELS])
    report = score(
        passing_on(1),
        holdout,
        baseline=after("Neg", 1),
        classes=["ok", "fraud"],
        baseline_options={"classes": ["fraud", "ok"]},
    )
    assert (report.metrics["roc_auc"].baseline.change, report.baseline.changed) == (0, 0)


@pytest.mark.parametrize(("shift", "warns"), [(0, True), (8, False)], ids=["any number stand out", "one stands out"])
def test_separate_sigmoids_that_are_ranked(shift, warns):
    labels = RANDOM.integers(3, size=300)
    x = RANDOM.normal(size=(300, 3)) + shift * (np.eye(3)[labels] - 0.5)
    report = score(after("Sigmoid", 3), npz(x=x, y=labels))
    assert ("independent_scores" in codes(report), "log_loss" in report.metrics) == (warns, False)


def test_top_k_accuracy():
    labels, logits = RANDOM.integers(5, size=300), RANDOM.normal(size=(300, 5)).astype("f4")
    report = score(passing_on(5), npz(x=logits, y=labels), top_k=2)
    assert values(report, "top_k_accuracy") == pytest.approx([metrics.top_k_accuracy_score(labels, logits, k=2)])


@pytest.mark.parametrize(
    ("model", "x"),
    [(after("Sigmoid", 1), LOGITS), (after("Softmax", 2), np.c_[0 * LOGITS, LOGITS])],
    ids=["one", "two"],
)
def test_a_threshold_cuts_the_score_of_the_positive_class_that_is_named(model, x):
    report = score(model, npz(x=x, y=LABELS), positive_class=0, threshold=0.1)
    assert values(report, "recall") == pytest.approx([metrics.recall_score(LABELS == 0, expit(-LOGITS) > 0.1)])


def test_a_baselines_score_column_points_the_way_of_its_predictions():
    names = np.array(["fraud", "ok"])
    holdout = csv(x=LOGITS, old=names[(LOGITS > 0) * 1], p_fraud=expit(-LOGITS), label=names[LABELS])
    fields = {"classes": ["fraud", "ok"], "baseline_column": "old", "baseline_score_column": "p_fraud"}
    baseline = score(passing_on(1), holdout, **fields).metrics["roc_auc"].baseline
    assert baseline.value == pytest.approx(metrics.roc_auc_score(LABELS, LOGITS))
    assert "lower" in refused("invalid_request", passing_on(1), holdout, **fields, positive_class="ok")


def test_a_softmax_whose_tail_is_rounded_away_is_not_separate_sigmoids():
    nodes = [node("Softmax", ["x"], ["p"]), node("QuantizeLinear", ["p", "step", "zero"], ["y"])]
    constants = {"step": np.float32(1 / 256), "zero": np.uint8(0)}
    model = graph(nodes, {"x": ("f4", ["N", 600])}, {"y": ("u1", ["N", 600])}, constants)
    labels = np.arange(50) % 3
    report = score(model, npz(x=6 * np.eye(600)[labels], y=labels))
    severities = {finding.code: finding.severity for finding in report.findings}
    assert ("independent_scores" in severities, "log_loss" in report.metrics) == (False, True)
    assert severities["missing_classes"] == "info"


def test_margins_that_do_not_rank_the_classes_give_no_top_k():
    settings = {"classlabels_ints": [0, 1, 2], "coefficients": np.eye(3).ravel().tolist(), "intercepts": [0.0] * 3}
    classifier = node("LinearClassifier", ["x"], ["label", "s"], domain="ai.onnx.ml", **settings)
    outputs = {"label": ("i8", ["N"]), "m": ("f4", ["N", 3])}
    model = graph([classifier, node("Neg", ["s"], ["m"])], {"x": ("f4", ["N", 3])}, outputs)
    holdout = npz(x=np.eye(3), y=range(3))
    assert "roc_auc" not in score(model, holdout).metrics
    assert "top_k" in refused("invalid_request", model, holdout, top_k=2)


def test_an_infinite_logit_is_a_certainty():
    x = np.where(np.eye(3), np.inf, 0)
    assert values(score(passing_on(3), npz(x=x, y=range(3))), "roc_auc") == [1]


@pytest.mark.parametrize("require", [[""], [" "], ["accuracy>=0.1", ""]], ids=str)
def test_an_empty_condition_is_never_dropped(require):
    refused("invalid_request", passing_on(1), npz(x=LOGITS, y=LABELS), require=require, max_mec=10)
