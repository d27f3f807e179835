"""Exports that lost a step of their model keep their count and get the cause. Merely poor models do not."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import ensemble, linear_model, neighbors, svm, tree

from genscore.child.tasks.export_faults import regression_faults
from genscore.metrics.regression import Regressed
from tests.support.scoring import codes, graph, node, npz, passing_on, refused, score

FIELD = Path(__file__).parents[2] / "cases" / "field"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 3))
SIGNAL, NOISE = X @ [0.7, -0.4, 0.2], RANDOM.normal(size=600)
PRICES = np.exp(8 + SIGNAL + 0.3 * NOISE)
SHARES = expit(SIGNAL - 1 + 0.3 * NOISE)
COUNTS = RANDOM.poisson(2 * np.exp(SIGNAL)).astype(float)


def said(labels, predictions, targets=None):
    labels, predictions = (np.reshape(each, (len(labels), -1)) for each in (labels, predictions))
    rows = Regressed(labels=labels, predictions=predictions, correct=np.ones(len(labels), bool), tolerance=1)
    return " ".join(finding.message for finding in regression_faults(rows, targets))


@pytest.mark.parametrize(
    ("labels", "predictions", "words"),
    [
        (PRICES, 8 + SIGNAL, "log scale"),
        (PRICES, (8 + SIGNAL) / np.log(10), "10 to their power"),
        (COUNTS, np.log(2) + SIGNAL, "after exp,"),
        (np.log(PRICES), np.exp(8 + SIGNAL), "labels were logarithms"),
        (SHARES, SIGNAL - 1, "sigmoid"),
        (SHARES, SIGNAL + SHARES.mean(), "sigmoid"),
        (logit(SHARES), expit(SIGNAL - 1), "labels were logits"),
        (500 + 80 * (SIGNAL + 0.3 * NOISE), SIGNAL, "standardised"),
    ],
)
def test_predictions_on_another_scale(labels, predictions, words):
    assert words in said(labels, predictions)
    assert "of 'b'" in said(np.c_[SIGNAL, labels], np.c_[SIGNAL, predictions], ["a", "b"])


@pytest.mark.parametrize(
    "labels", [PRICES, SHARES, COUNTS, COUNTS * (NOISE > 0.5), SIGNAL + NOISE, expit(NOISE), 1.0 * (SIGNAL > NOISE)]
)
def test_models_that_are_good_or_poor_on_the_labels_own_scale(labels):
    models = [
        linear_model.LinearRegression(),
        linear_model.Ridge(2000),
        svm.SVR(),
        tree.DecisionTreeRegressor(random_state=0),
        neighbors.KNeighborsRegressor(1),
        ensemble.GradientBoostingRegressor(n_estimators=2, random_state=0),
        ensemble.GradientBoostingRegressor(loss="quantile", alpha=0.9, n_estimators=5, random_state=0),
    ]
    assert [said(labels[200:], model.fit(X[:200], labels[:200]).predict(X[200:])) for model in models] == [""] * 7


def test_a_constant_target_is_named_unless_a_cautious_fit_would_give_it():
    labels = np.c_[SIGNAL, 10 + NOISE]
    assert "'b' is constant" in said(labels, np.c_[SIGNAL, np.zeros(600)], ["a", "b"])
    lasso = linear_model.Lasso(0.2).fit(X, labels).predict(X)
    assert (np.ptp(lasso[:, 1]), said(labels, lasso, ["a", "b"])) == (0, "")


def test_it_stops_only_checks_against_a_baseline_that_has_it():
    logarithm = graph([node("Log", ["x"], ["y"])], {"x": ("f4", ["N", 1])}, {"y": ("f4", ["N", 1])})
    holdout = npz(x=np.exp(8 + SIGNAL)[:, None].astype("f4"), y=PRICES)
    own = score(logarithm, holdout, require="mae<=100000")
    assert (own.gate.verdict, "export_differs" in codes(own)) == ("pass", True)
    beaten = score(passing_on(1), holdout, baseline=logarithm, require="mae<=baseline")
    assert "export_differs" in beaten.gate.checks[0].stopped_by


@pytest.mark.parametrize("squash", ["Identity", "Sigmoid"])
def test_one_margin_that_is_taken_for_a_probability(squash):
    """As skl2onnx writes OneVsRestClassifier for two classes."""
    nodes = [
        node(squash, ["x"], ["p"]),
        node("Sub", ["one", "p"], ["q"]),
        node("Concat", ["q", "p"], ["both"], axis=1),
        node("ArgMax", ["both"], ["best"], axis=1),
        node("ArrayFeatureExtractor", ["classes", "best"], ["y"], domain="ai.onnx.ml"),
    ]
    model = graph(nodes, {"x": ("f4", ["N", 1])}, {"y": ("i8", None)}, {"one": np.float32(1), "classes": [0, 1]})
    report = score(model, npz(x=SIGNAL[:, None].astype("f4"), y=1 * (SIGNAL > 0)))
    lost = np.count_nonzero((SIGNAL > 0) & (SIGNAL <= 0.5)) if squash == "Identity" else 0
    assert (report.holdout.correct, "export_differs" in codes(report)) == (600 - lost, bool(lost))


def test_margins_of_tags_are_not_doubted_once_they_are_cut_at_0():
    files = [FIELD / "svc_tags_cut_at_half" / name for name in ("model.onnx", "holdout.csv")]
    assert "export_differs" not in codes(score(*files, labels=["billing", "login", "shipping"], threshold=0))


def test_trees_without_classes_are_not_sent_to_another_opset():
    files = [FIELD / "catboost_multirmse" / name for name in ("model.onnx", "holdout.csv")]
    assert "opset" not in refused("model_unsupported", *files, labels=["day1", "day2", "day3"], tolerance=1)
