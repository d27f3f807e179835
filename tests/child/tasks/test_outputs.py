import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper

from tests.support.corpus import case
from tests.support.samples import log_probabilities, sign_of, table
from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

ONE_SCORE, TWO_SCORES = {"x": ("f4", ["N", 1])}, {"x": ("f4", ["N", 2])}


def test_a_logit_is_cut_at_zero_and_a_sigmoid_at_a_half():
    holdout = csv(x=[-3, -0.2, 0.2, 3], label=[0, 0, 1, 1])
    nodes = [node("Sigmoid", ["x"], ["p"]), node("Squeeze", ["p", "last"], ["s"]), node("Cast", ["s"], ["y"], to=11)]
    reports = [
        score(model, holdout) for model in (passing_on(1), graph(nodes, ONE_SCORE, {"y": ("f8", ["N"])}, {"last": [1]}))
    ]
    assert [(r.holdout.correct, r.interpretation.threshold) for r in reports] == [(4, 0), (4, 0.5)]


def test_one_column_of_a_softmax_is_a_probability():
    nodes = [node("Softmax", ["x"], ["p"]), node("Gather", ["p", "one"], ["y"], axis=1)]
    model = graph(nodes, TWO_SCORES, {"y": ("f4", ["N"])}, {"one": 1})
    assert score(model, csv(a=[1, 0], b=[0, 1], label=[0, 1])).holdout.correct == 2


def test_probabilities_without_a_sigmoid_get_a_warning_until_threshold_is_set():
    holdout = csv(x=[0.1, 0.4, 0.6, 0.9], label=[0, 0, 1, 1])
    doubtful, settled = score(passing_on(1), holdout), score(passing_on(1), holdout, threshold=0.5)
    assert (doubtful.holdout.correct, "threshold_doubtful" in codes(doubtful)) == (2, True)
    assert (settled.holdout.correct, "threshold_doubtful" in codes(settled)) == (4, False)


def test_threshold_cuts_the_second_of_two_probabilities():
    holdout = csv(a=[0.9, 0.7, 0.2], b=[0.1, 0.3, 0.8], label=[0, 1, 1])
    assert score(passing_on(2), holdout, threshold=0.25).holdout.correct == 3


def test_threshold_overrides_a_classifiers_own_label():
    logistic = case("sk_logreg_zipmap")
    ones = sum(line.endswith(",1") for line in logistic.holdout.read_text().splitlines())
    assert score(**logistic.fields, threshold=-1).holdout.correct == ones


def test_minus_infinity_is_an_ordinary_score():
    assert score(log_probabilities(), table(10, start=1000)).holdout.correct == 10


def test_a_label_alone_does_not_hide_nan_scores_or_the_number_of_classes():
    model = graph([node("ArgMax", ["x"], ["y"], axis=1)], TWO_SCORES, {"y": ("i8", ["N", 1])})
    report = score(model, csv(a=[1, "", 0], b=[0, "", 1], label=[0, 0, 1]))
    assert (report.holdout.correct, "non_finite_output" in codes(report)) == (2, True)
    refused("class_mismatch", model, csv(a=[1, 0], b=[0, 1], label=[1, 2]))


def test_a_comparison_is_a_label():
    nodes = [node("Greater", ["x", "two"], ["above"]), node("Cast", ["above"], ["y"], to=1)]
    model = graph(nodes, ONE_SCORE, {"y": ("f4", ["N", 1])}, {"two": np.float32(2)})
    assert score(model, csv(x=[1, 3], label=["no", "yes"]), classes=["no", "yes"]).holdout.correct == 2


def test_a_model_that_does_not_list_its_labels():
    nodes = [node("Sign", ["x"], ["s"]), node("Cast", ["s"], ["y"], to=7)]
    model = graph(nodes, ONE_SCORE, {"y": ("i8", ["N", 1])})
    assert score(model, csv(x=[-2, 3, 4], label=["-1.0", 1, -1])).holdout.correct == 2
    refused("class_mismatch", model, csv(x=[-2, 3], label=["no", "yes"]))


def test_logits_beside_their_softmax_need_no_choice_but_two_heads_do():
    outputs = {"y": ("f4", ["N", 2]), "z": ("f4", ["N", 2])}
    agreeing = graph([node("Identity", ["x"], ["y"]), node("Softmax", ["x"], ["z"])], TWO_SCORES, outputs)
    heads = graph([node("Identity", ["x"], ["y"]), node("Neg", ["x"], ["z"])], TWO_SCORES, outputs)
    holdout = csv(a=[1, 0], b=[0, 1], label=[0, 1])
    assert score(agreeing, holdout).holdout.correct == 2
    assert "output" in refused("invalid_request", heads, holdout)
    assert [score(heads, holdout, output=name).holdout.correct for name in "yz"] == [2, 0]
    assert "'y', 'z'" in refused("invalid_request", heads, holdout, output="logits")


@pytest.mark.parametrize(
    ("nodes", "output", "options"),
    [
        ([node("Identity", ["x"], ["y"])], ("f4", ["N", 2]), {"tolerance": 1}),
        ([node("Less", ["x", "x"], ["y"])], ("?", ["N", 2]), {}),
        ([node("ReduceMean", ["x"], ["y"], axes=[0])], ("f4", [1, 2]), {}),
        ([node("Einsum", ["x", "x"], ["y"], equation="ni,nj->nij")], ("f4", ["N", 2, 2]), {}),
    ],
    ids=["targets", "labels", "one result for all", "a grid per row"],
)
def test_several_answers_per_row_are_refused(nodes, output, options):
    words = refused("model_unsupported", graph(nodes, TWO_SCORES, {"y": output}), table(6), **options)
    assert "A detector needs a holdout of boxes, and generation cannot be scored" in words


@given(st.integers(0, 1000), st.integers(1, 6))
def test_top_k_agrees_with_a_stable_sort(seed, k):
    random = np.random.default_rng(seed)
    scores, labels = random.integers(0, 4, (40, 6)).astype("f4"), random.integers(0, 6, 40)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    top_k = score(passing_on(6), npz(x=scores, y=labels), top_k=k).classification.top_k
    assert (top_k.k, top_k.correct) == (k, (best == labels[:, None]).sum())


def test_top_k_needs_that_many_scores():
    assert "only 2 classes" in refused("invalid_request", passing_on(2), table(4), top_k=3)
    assert "top_k" in refused("invalid_request", sign_of(0), table(4), top_k=2)


def test_one_score_against_many_label_values_is_a_regression_unless_task_says_not():
    holdout = csv(x=[1, 2, 3.5], label=[1, 2, 3])
    assert "tolerance" in refused("tolerance_required", passing_on(1), holdout)
    refused("class_mismatch", passing_on(1), holdout, task="classification")
    assert score(passing_on(1), holdout, tolerance=0.25).holdout.correct == 2


def test_a_prediction_that_is_not_finite_is_wrong_and_voids_the_averages():
    report = score(passing_on(1), csv(x=[1, "", "inf"], label=[1, 2, 3]), tolerance=1e30)
    assert (report.holdout.correct, report.regression.mae, "non_finite_output" in codes(report)) == (1, None, True)


QUANTIZING = {"scale": np.float32(1 / 64), "zero": np.uint8(128)}


@pytest.mark.parametrize("last", ["Identity", "Sigmoid"])
def test_a_quantized_score_is_cut_as_the_number_that_it_stands_for(last):
    nodes = [node(last, ["x"], ["s"]), node("QuantizeLinear", ["s", *QUANTIZING], ["q"]), node("Flatten", ["q"], ["y"])]
    model = graph(nodes, ONE_SCORE, {"y": ("u1", ["N", 1])}, QUANTIZING)
    assert score(model, csv(x=[-1, -0.3, 0.3, 1], label=[0, 0, 1, 1])).holdout.correct == 4


def test_a_quantized_regressor_is_compared_in_the_labels_unit():
    model = graph([node("QuantizeLinear", ["x", *QUANTIZING], ["y"])], ONE_SCORE, {"y": ("u1", ["N", 1])}, QUANTIZING)
    assert score(model, csv(x=[-1, 0.3, 1.5], label=[-1, 0.3, 1]), tolerance=0.02).holdout.correct == 2


def test_a_sigmoid_is_seen_through_a_squeeze_that_is_spelled_as_a_branch():
    def branch(*arguments):
        result = helper.make_tensor_value_info(arguments[0], TensorProto.FLOAT, None)
        return helper.make_graph([node(*arguments, [result.name])], "branch", [], [result])

    branches = {"then_branch": branch("Squeeze", ["p", "last"]), "else_branch": branch("Identity", ["p"])}
    nodes = [node("Sigmoid", ["x"], ["p"]), node("If", ["is_one"], ["y"], **branches)]
    model = graph(nodes, ONE_SCORE, {"y": ("f4", ["N"])}, {"last": [1], "is_one": True})
    assert score(model, csv(x=[-1, 1], label=[0, 1])).holdout.correct == 2


def test_a_score_that_equals_the_threshold_is_not_above_it():
    assert score(passing_on(1), csv(x=[0.3, 0.4], label=[0, 1]), threshold=0.3).holdout.correct == 2


def test_the_top_position_is_a_label_and_its_score_is_not_one_to_cut():
    outputs = {"confidence": ("f4", ["N", 1]), "y": ("i8", ["N", 1])}
    model = graph([node("TopK", ["x", "k"], list(outputs))], TWO_SCORES, outputs, {"k": [1]})
    holdout = csv(a=[0.9, 0.2, 1], b=[0.1, 0.8, ""], label=[0, 1, 0])
    assert score(model, holdout).holdout.correct == 2
    assert score(model, holdout, threshold=0.9).holdout.correct == 1


def test_labels_from_one_are_refused_for_a_model_that_counts_from_zero_without_saying_so():
    model = graph([node("ArgMin", ["x"], ["y"], axis=1)], TWO_SCORES, {"y": ("i8", ["N", 1])})
    holdout = csv(a=[0, 1, 1], b=[1, 0, 0], label=[1, 2, 1])
    refused("class_mismatch", model, holdout)
    assert score(model, holdout, classes=["1", "2"]).holdout.correct == 2


def test_a_regressor_does_not_choose_between_a_number_and_its_logarithm():
    outputs = {"log": ("f4", ["N", 1]), "price": ("f4", ["N", 1])}
    model = graph([node("Identity", ["x"], ["log"]), node("Exp", ["log"], ["price"])], ONE_SCORE, outputs)
    assert "output" in refused("invalid_request", model, csv(x=[0, 1], label=[1, 2.7]), tolerance=0.1)


def test_several_scores_may_stand_for_one_label():
    nodes = [node("ArgMax", ["x"], ["best"], axis=1), node("Gather", ["labels", "best"], ["y"])]
    model = graph(nodes, {"x": ("f4", ["N", 3])}, {"y": ("i8", ["N", 1])}, {"labels": [0, 1, 1]})
    assert score(model, csv(a=[1, 0, 0], b=[0, 1, 0], c=[0, 0, 1], label=[0.0, 1.0, 1.0])).holdout.correct == 3
