import numpy as np
import pytest

from tests.support.scoring import csv, graph, node, passing_on, score

ONE_SCORE = {"x": ("f4", ["N", 1])}
HOLDOUT = csv(x=[-2, -0.5, 0.2, 0.5, 2], label=[0, 0, 1, 1, 1])
SIGMOID = graph([node("Sigmoid", ["x"], ["y"])], ONE_SCORE, {"y": ("f4", ["N", 1])})
LABEL = graph([node("Greater", ["x", "zero"], ["y"])], ONE_SCORE, {"y": ("?", ["N", 1])}, {"zero": np.float32(0)})
TWO_LOGITS = graph(
    [node("Neg", ["x"], ["n"]), node("Concat", ["n", "x"], ["y"], axis=1)], ONE_SCORE, {"y": ("f4", ["N", 2])}
)


@pytest.mark.parametrize(
    ("model", "baseline", "correct"),
    [
        (SIGMOID, SIGMOID, 3),
        (passing_on(1), passing_on(1), 3),
        (SIGMOID, passing_on(1), 5),
        (passing_on(1), SIGMOID, 5),
        (SIGMOID, LABEL, 5),
        (SIGMOID, TWO_LOGITS, 5),
    ],
    ids=["probabilities", "logits", "a logit", "a probability", "a label", "two logits"],
)
def test_threshold_applies_only_to_a_baseline_with_the_same_kind_of_score(model, baseline, correct):
    assert score(model, HOLDOUT, baseline=baseline, threshold=0.7).baseline.correct == correct


def test_a_baseline_that_names_its_classes_keeps_its_own_order():
    settings = {"classlabels_strings": ["bad", "good"], "coefficients": [1.0, -1.0], "intercepts": [0.0, 0.0]}
    classifier = node("LinearClassifier", ["x"], ["label", "scores"], domain="ai.onnx.ml", **settings)
    baseline = graph([classifier], ONE_SCORE, {"label": ("O", ["N"]), "scores": ("f4", ["N", 2])})
    report = score(passing_on(1), csv(x=[-1, 1], label=["good", "bad"]), baseline=baseline, classes=["good", "bad"])
    assert (report.holdout.correct, report.baseline.correct) == (2, 2)


def test_a_baseline_with_named_inputs_takes_its_own_columns():
    inputs = {"a": ("f4", ["N", 1]), "old": ("f4", ["N", 1])}
    baseline = graph([node("Sub", ["a", "old"], ["y"])], inputs, {"y": ("f4", ["N", 1])})
    holdout = csv(a=[1, 0, 3], new=[0, 1, 4], old=[2, -1, 5], label=[0, 1, 1])
    report = score(passing_on(2), holdout, baseline=baseline, ignore=["old"])
    assert (report.holdout.correct, report.baseline.correct) == (3, 2)


def test_a_baseline_with_a_fixed_batch_keeps_it():
    baseline = graph([node("ReduceSum", ["x"], ["y"])], {"x": ("f4", [1, 1])}, {"y": ("f4", [1, 1])})
    assert score(SIGMOID, HOLDOUT, baseline=baseline, batch_size=4).baseline.correct == 5
