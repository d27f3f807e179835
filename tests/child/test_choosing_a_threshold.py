"""The gate takes the threshold that a plain walk over the candidates would, and the whole report is at that one."""

import numpy as np
import pytest
from scipy import special, stats

from tests.support.samples import logistic, sign_of
from tests.support.scoring import csv, graph, node, passing_on, refused, score

random = np.random.default_rng(0)
LABELS = (random.random(3000) < 0.3).astype(int)
LOGITS = 6 * LABELS - 3 + 2 * random.normal(size=3000)
TRAINED = LOGITS + 1e-3 + 20 * (LABELS - 1)
NOISE = random.normal(size=3000)
HOLDOUT = csv(a=LOGITS, b=NOISE, label=LABELS)
CANDIDATES = np.arange(100, -101, -1) / 10
SVM = graph(
    [
        node(
            "LinearClassifier",
            ["x"],
            ["label", "margins"],
            domain="ai.onnx.ml",
            coefficients=[-1.0, 0, 1, 0],
            intercepts=[0.0, 0],
            classlabels_ints=[0, 1],
        )
    ],
    {"x": ("f4", ["N", 2])},
    {"label": ("i8", ["N"]), "margins": ("f4", ["N", 2])},
)


def low(hits, risk):
    return stats.beta.ppf(risk, hits.sum(), len(hits) - hits.sum() + 1) if hits.any() else 0


def walked(candidates, hits_at, limit, risk=0.05):
    """The threshold, and the bound with which it passed."""
    chosen, run = None, 1
    for candidate in candidates:
        bound = low(hits_at(candidate), risk * run / 201)
        chosen, run = ((candidate, bound), run + 1) if bound >= limit else (chosen, 1)
    return chosen


def precise(threshold):
    return LABELS[threshold < LOGITS] == 1


@pytest.mark.parametrize(
    ("model", "holdout", "on_its_scale"),
    [
        (logistic(0), HOLDOUT, special.expit),
        (passing_on(1), csv(a=LOGITS, label=LABELS), float),
        (passing_on(2), csv(a=NOISE, b=NOISE + LOGITS, label=LABELS), float),
        (passing_on(3), csv(a=0 * NOISE, b=LOGITS, c=0 * NOISE - 99, label=LABELS), special.expit),
        (SVM, HOLDOUT, float),
    ],
    ids=["a probability", "a logit", "two logits", "three classes", "margins beside a label"],
)
def test_the_report_is_that_of_the_lowest_threshold_to_pass(model, holdout, on_its_scale):
    logit, bound = walked(CANDIDATES, precise, 0.9)
    options = {"require": "precision>=0.9", "positive_class": "1"}
    report = score(model, holdout, choose_threshold="lowest", **options)
    assert report.interpretation.chosen_threshold == pytest.approx(on_its_scale(logit))
    assert (report.gate.verdict, report.gate.checks[0].bound) == ("pass", pytest.approx(bound))
    given = score(model, holdout, threshold=report.interpretation.threshold, **options)
    assert (given.metrics, given.mistakes, given.holdout) == (report.metrics, report.mistakes, report.holdout)
    assert given.interpretation.prediction == report.interpretation.prediction


def test_the_highest_shares_the_planned_risk_and_leaves_checks_on_scores_alone():
    logit, _ = walked(CANDIDATES[::-1], lambda threshold: threshold < LOGITS[LABELS == 1], 0.8, risk=0.005)
    options = {"require": ["recall>=0.8", "roc_auc>=0.9"], "planned_uses": 10}
    report = score(logistic(0), HOLDOUT, choose_threshold="highest", **options)
    assert report.interpretation.threshold == pytest.approx(special.expit(logit))
    assert report.gate.checks[1] == score(logistic(0), HOLDOUT, **options).gate.checks[1]


@pytest.mark.parametrize(
    "limits",
    [{"max_error": 0.2}, {"min_recall": 0.7}, {"min_g": 1200}, {"max_gap": 0.15}, {"max_error_increase": 0.05}],
    ids=str,
)
def test_every_check_on_the_predictions_ends_the_walk_and_the_baseline_keeps_its_threshold(limits):
    train = csv(a=TRAINED, b=NOISE, label=LABELS)
    report = score(
        logistic(0),
        HOLDOUT,
        choose_threshold="lowest",
        baseline=sign_of(0),
        train=train,
        **limits,
    )
    logit = special.logit(report.interpretation.threshold)
    assert report.gate.verdict == "pass"
    assert -5 < logit < 0
    assert report.baseline.correct == np.count_nonzero((LOGITS > -1e-3) == LABELS)
    assert report.train.correct == np.count_nonzero((logit < TRAINED) == LABELS)


def test_without_a_threshold_that_passes_the_gate_is_inconclusive():
    """Each would pass or fail at the model's own."""
    report = score(
        logistic(0), HOLDOUT, choose_threshold="lowest", require=["precision>=0.99", "recall>=0.9"], max_mec=9
    )
    assert [check.verdict for check in report.gate.checks] == ["pass", "inconclusive", "inconclusive"]
    assert (report.interpretation.threshold, report.interpretation.threshold_chosen) == (0.5, False)
    assert "no threshold passes" in report.summary


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"require": "roc_auc>=0.9"}, "as in precision>=0.9"),
        ({"require": "recall>=0.9"}, "as in precision>=0.9"),
        ({"require": "false_positive_rate<=0.1", "choose_threshold": "highest"}, "as in recall>=0.9"),
        ({"require": "precision>=0.9", "threshold": 0}, "both set the threshold"),
        ({"require": "mae<=1"}, "choose_threshold is for classification"),
        ({"max_error": 0.1, "classes": ["no", "yes"]}, "Set positive_class"),
    ],
)
def test_a_choice_that_means_nothing_is_refused(options, words):
    holdout = csv(a=LOGITS, b=NOISE, label=np.array(["no", "yes"])[LABELS])
    assert words in refused("invalid_request", logistic(0), holdout, **{"choose_threshold": "lowest", **options})
