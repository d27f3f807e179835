import numpy as np
import pytest

from tests.support.scoring import codes, csv, graph, node, passing_on, refused, score

ONE_SCORE = {"x": ("f4", ["N", 1])}
HOLDOUT = csv(x=[-2, -0.5, 0.2, 0.5, 2], label=[0, 0, 1, 1, 1])
SIGMOID = graph([node("Sigmoid", ["x"], ["y"])], ONE_SCORE, {"y": ("f4", ["N", 1])})
LABEL = graph([node("Greater", ["x", "zero"], ["y"])], ONE_SCORE, {"y": ("?", ["N", 1])}, {"zero": np.float32(0)})
_LINE = {"classlabels_ints": [0, 1], "coefficients": [-1.0, 1.0], "intercepts": [0.0, 0.0]}
MARGINS = graph(
    [node("LinearClassifier", ["x"], ["label", "scores"], domain="ai.onnx.ml", **_LINE)],
    ONE_SCORE,
    {"label": ("i8", ["N"]), "scores": ("f4", ["N", 2])},
)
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
        (passing_on(1), MARGINS, 5),
    ],
    ids=["probabilities", "logits", "a logit", "a probability", "a label", "two logits", "margins"],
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


SWAPPED = csv(a=[1, 0, 1, 0], b=[0, 1, 0, 1], noise=[2, 0, 0, 0], label=[0, 1, 0, 1])


def test_a_baseline_with_its_own_options_inherits_none_of_the_models():
    fields = {"baseline": passing_on(2), "features": ["a", "noise"], "mean": [0, 5]}
    shared = score(passing_on(2), SWAPPED, **fields)
    own = score(passing_on(2), SWAPPED, **fields, baseline_options='{"features": ["a", "b"]}')
    assert (shared.baseline.correct, "baseline_shares_options" in codes(shared)) == (2, True)
    assert (own.baseline.correct, "baseline_shares_options" in codes(own)) == (4, False)


def test_a_baseline_may_take_a_column_that_the_model_ignores():
    fields = {"baseline": passing_on(2), "ignore": ["b"], "baseline_options": {"features": ["a", "b"]}}
    assert score(passing_on(2), SWAPPED, **fields).baseline.correct == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("[1]", "not a JSON object"),
        ("{features}", "cannot be read as JSON"),
        ({"feature": ["a"]}, "Did you mean 'features'?"),
        ({"max_error": 0.5}, "no option that feeds or reads"),
        ({"std": 0}, "In baseline_options: std"),
    ],
)
def test_mistaken_baseline_options(options, words):
    assert words in refused("invalid_request", SIGMOID, HOLDOUT, baseline=SIGMOID, baseline_options=options)


def test_columns_of_predictions_and_scores_stand_in_for_a_baseline():
    holdout = csv(x=[-1, -2, 1, 2], old=["1.0", "0", "1", "0"], old_score=[0.6, 0.1, 0.9, 0.3], label=[0, 0, 1, 1])
    report = score(SIGMOID, holdout, baseline_column="old", baseline_score_column="old_score")
    assert (report.baseline_column.correct, report.metrics["disagreement"].value) == (2, 0.5)
    assert report.metrics["roc_auc"].baseline.value == 3 / 4


@pytest.mark.parametrize(
    ("old", "code", "words"),
    [
        ([0.1, 0.9], "class_mismatch", "baseline_score_column"),
        ([1, 2], "class_mismatch", "'2'"),
        ([1, "NA"], "label_missing", "line 3"),
    ],
    ids=["scores", "counted from 1", "missing"],
)
def test_a_baseline_column_that_would_lose_rows_in_silence(old, code, words):
    assert words in refused(code, SIGMOID, csv(x=[-1, 1], old=old, label=[0, 1]), baseline_column="old")


def test_a_regression_baseline_that_is_no_closer_than_the_mean_is_doubted():
    holdout = csv(x=range(50), old=np.log1p(range(50)), label=range(50))
    assert "baseline_not_above_chance" in codes(score(passing_on(1), holdout, task="regression", baseline_column="old"))


def test_a_class_that_only_the_baselines_column_predicts_is_no_unknown_label():
    holdout = csv(x=[-1, 1], old=["no", "retired"], label=["no", "yes"])
    assert "unknown_labels" not in codes(score(SIGMOID, holdout, classes=["no", "yes"], baseline_column="old"))
