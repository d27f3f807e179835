"""Every metric equals scikit-learn's, with ties and weights, and every influence is the metric's true slope."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sk

from genscore.metrics.ranking import Ranked
from genscore.metrics.similarity import Similar
from genscore.report.metric_values import curves_of
from genscore_schemas.options import Options
from tests.metrics.making import binary, entity_tagger, metrics, multiclass, regressor, segmenter, summed, tagger

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
quick = settings(max_examples=12, deadline=None)
seeds, sizes = st.integers(0, 10**6), st.integers(6, 200)


def values(found):
    return {name: each and each.value for name, each in found.items()}


def draw_weights(random, rows, weighted):
    return random.lognormal(size=rows) if weighted else None


def draw_binary(random, rows, decimals=1):
    labels = np.append([0, 1], random.random(rows - 2) < random.uniform(0.1, 0.9)).astype(int)
    return labels, (random.normal(size=rows) + labels - 0.5).round(decimals)


def draw_multiclass(random, rows):
    labels = np.append([0, 1, 2], random.integers(3, size=rows - 3))
    return labels, special.softmax((random.normal(size=(rows, 3)) + np.eye(3)[labels]).round(), axis=1)


def of_binary(labels, logits, weights):
    predicted, probabilities, weighted = logits > 0, special.expit(logits), {"sample_weight": weights}
    return {
        "accuracy": sk.accuracy_score(labels, predicted, **weighted),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, predicted, **weighted),
        "macro_f1": sk.f1_score(labels, predicted, average="macro", **weighted),
        "precision": sk.precision_score(labels, predicted, **weighted) if predicted.any() else None,
        "recall": sk.recall_score(labels, predicted, **weighted),
        "f1": sk.f1_score(labels, predicted, **weighted),
        "false_positive_rate": 1 - sk.recall_score(labels, predicted, pos_label=0, **weighted),
        "roc_auc": sk.roc_auc_score(labels, logits, **weighted),
        "average_precision": sk.average_precision_score(labels, logits, **weighted),
        "log_loss": sk.log_loss(labels, probabilities, **weighted),
        "brier": sk.brier_score_loss(labels, probabilities, **weighted),
        "selection_rate": np.average(predicted, weights=weights),
        "calibration_bias": abs(np.average(probabilities - labels, weights=weights)),
    }


@quick
@given(seeds, sizes, st.booleans(), st.sampled_from([0, 1, 6]))
def test_two_classes(seed, rows, weighted, decimals):
    random = np.random.default_rng(seed)
    (labels, logits), weights = draw_binary(random, rows, decimals), draw_weights(random, rows, weighted)
    expected = pytest.approx(of_binary(labels, logits, weights))
    assert values(metrics(binary(labels, logits, "logit"), weights=weights)) == expected
    assert values(metrics(binary(labels, special.expit(logits)), weights=weights)) == expected


@pytest.mark.parametrize("weighted", [False, True])
def test_more_rows_than_one_block(weighted):
    random = np.random.default_rng(0)
    (labels, logits), weights = draw_binary(random, 50_000, 2), draw_weights(random, 50_000, weighted)
    found = metrics(binary(labels, logits, "logit"), weights=weights)
    assert values(found) == pytest.approx(of_binary(labels, logits, weights))


@quick
@given(seeds, sizes, st.booleans())
def test_several_classes(seed, rows, weighted):
    random = np.random.default_rng(seed)
    (labels, probabilities), weights = draw_multiclass(random, rows), draw_weights(random, rows, weighted)
    predicted, weighted = probabilities.argmax(axis=1), {"sample_weight": weights}
    found = metrics(multiclass(labels, probabilities), weights=weights, require=["f1[2]>=0.1"])
    precision, recall, f1, _ = sk.precision_recall_fscore_support(labels, predicted, **weighted)
    assert values(found) == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, predicted, **weighted),
            "balanced_accuracy": sk.balanced_accuracy_score(labels, predicted, **weighted),
            "macro_f1": f1.mean(),
            "roc_auc": sk.roc_auc_score(labels, probabilities, multi_class="ovr", **weighted),
            "log_loss": sk.log_loss(labels, probabilities, **weighted),
            "precision[2]": precision[2] if 2 in predicted else None,
            "recall[2]": recall[2],
            "f1[2]": f1[2],
        }
    )


@quick
@given(seeds, sizes, st.booleans(), st.integers(1, 3))
def test_regression(seed, rows, weighted, targets):
    random = np.random.default_rng(seed)
    labels, weights = random.normal(2, 3, (rows, targets)), draw_weights(random, rows, weighted)
    predicted, weighted = labels + random.normal(size=labels.shape), {"sample_weight": weights}
    mae = sk.mean_absolute_error(labels, predicted, **weighted)
    assert values(metrics(regressor(labels, predicted), weights=weights)) == pytest.approx(
        {
            "mae": mae,
            "rmse": sk.mean_squared_error(labels, predicted, **weighted) ** 0.5,
            "r2": sk.r2_score(labels, predicted, **weighted),
            "wape": mae / sk.mean_absolute_error(labels, 0 * labels, **weighted),
            "mape": sk.mean_absolute_percentage_error(labels, predicted, **weighted),
            "bias": np.average((predicted - labels).mean(axis=1), weights=weights)
            / sk.mean_absolute_error(labels, 0 * labels, **weighted),
        }
    )
    if targets > 1:
        table = summed(regressor(labels, predicted), weights=weights).targets
        by_target = sk.r2_score(labels, predicted, multioutput="raw_values", **weighted)
        assert [each.r2 for each in table] == pytest.approx(by_target)


@quick
@given(seeds, sizes, st.booleans())
def test_tags(seed, rows, weighted):
    random = np.random.default_rng(seed)
    labels, weights = (random.random((rows, 4)) < 0.3) * 1, draw_weights(random, rows, weighted)
    labels[0] = 1
    predicted, weighted = labels ^ (random.random(labels.shape) < 0.2), {"sample_weight": weights}
    assert values(metrics(tagger(labels, predicted), weights=weights)) == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, predicted, **weighted),
            "answer_accuracy": 1 - sk.hamming_loss(labels, predicted, **weighted),
            "micro_f1": sk.f1_score(labels, predicted, average="micro", **weighted),
            "macro_f1": sk.f1_score(labels, predicted, average="macro", **weighted),
            "mean_iou": sk.jaccard_score(labels, predicted, average="macro", **weighted),
        }
    )
    table = summed(tagger(labels, predicted)).answers
    assert [each.f1 for each in table] == pytest.approx(sk.f1_score(labels, predicted, average=None))
    assert [each.rows for each in table] == labels.sum(axis=0).tolist()


@quick
@given(seeds, sizes, st.booleans())
def test_positions(seed, rows, weighted):
    """Class 4 never occurs, and the first row has nothing to score."""
    random = np.random.default_rng(seed)
    labels, weights = random.integers(-1, 4, (rows, 400)), draw_weights(random, rows, weighted)
    labels[0] = -1
    predicted = np.where(random.random(labels.shape) < 0.7, labels.clip(0), random.integers(4, size=labels.shape))
    by_row, scored = np.ones(rows) if weights is None else weights, labels >= 0
    pooled = {"y_true": labels[scored], "y_pred": predicted[scored], "sample_weight": by_row.repeat(scored.sum(axis=1))}
    shares = (labels == predicted)[1:].sum(axis=1) / scored[1:].sum(axis=1)
    found = metrics(segmenter(labels, predicted, 5), weights=weights, require=["f1[1]>=0.1"])
    expected = {
        "answer_accuracy": np.average(shares, weights=by_row[1:]),
        "micro_f1": sk.f1_score(**pooled, average="micro"),
        "macro_f1": sk.f1_score(**pooled, average="macro"),
        "mean_iou": sk.jaccard_score(**pooled, average="macro"),
        "f1[1]": sk.f1_score(**pooled, average=None)[1],
        "iou[1]": sk.jaccard_score(**pooled, average=None)[1],
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)
    assert found["f1[1]"].guarantee == "approximate"


def _two_models(kind, random, rows):
    """Makes the outcomes of two models on some of the same rows."""
    if kind == "binary":
        labels, scores = draw_binary(random, rows)
        outputs = [scores, (scores + random.normal(size=rows)).round(1)]
        return lambda chosen: [binary(labels[chosen], each[chosen], "logit") for each in outputs]
    if kind == "multiclass":
        labels, scores = draw_multiclass(random, rows)
        outputs = [scores, (scores + random.dirichlet([1, 1, 1], rows)) / 2]
        return lambda chosen: [multiclass(labels[chosen], each[chosen]) for each in outputs]
    if kind == "regression":
        labels = random.normal(3, 2, (rows, 2))
        outputs = labels + random.normal(size=(2, rows, 2))
        return lambda chosen: [regressor(labels[chosen], each[chosen]) for each in outputs]
    if kind == "similarity":
        labels = random.integers(6, size=rows)
        outputs = (labels + random.normal(size=(2, rows))).round()
        # Which rows are correct depends on the medians of all rows.
        return lambda chosen: [Similar.of(labels, each).take(np.arange(rows)[chosen]) for each in outputs]
    labels = random.integers(3, size=(rows, 4))
    outputs = np.where(random.random((2, rows, 4)) < 0.7, labels, 0)
    if kind == "ranking":
        labels[:, 0] += 1

        def ranker(relevance, scores):
            return Ranked.of(np.arange(len(scores)).repeat(4), relevance.ravel(), scores.ravel())

        return lambda chosen: [ranker(labels[chosen], each[chosen]) for each in outputs]
    return lambda chosen: [entity_tagger(labels[chosen], each[chosen], ["O", "B-X", "I-X"]) for each in outputs]


KINDS = ["binary", "multiclass", "regression", "positions", "ranking", "similarity"]


@pytest.mark.parametrize("kind", KINDS)
def test_influences_are_the_slopes_in_each_groups_weight(kind):
    random = np.random.default_rng(1)
    model, baseline = _two_models(kind, random, 60)(slice(None))
    weights, groups = random.lognormal(size=60), random.permutation(60).astype(np.int32) % 12

    def both_values(weights):
        found = summed(model, baseline, weights).holdout.metrics
        return np.array([[each.value, each.baseline.value if each.baseline else 0] for each in found.values()])

    start = both_values(weights)
    slopes = np.stack([(both_values(weights * (1 + 1e-6 * (groups == each))) - start) / 1e-6 for each in range(12)], -1)
    found = summed(model, baseline, weights, groups).holdout.metrics
    for (name, sums), (own, other) in zip(found.items(), slopes, strict=True):
        cases = [
            (sums.influences, own),
            *([(sums.baseline.influences, own - 0.7 * other)] if sums.baseline else []),
        ]
        for influences, expected in cases:
            powers = [np.polynomial.polynomial.polyval(0.3, each) for each in (influences.squares, influences.cubes)]
            assert powers == pytest.approx([(expected**2).sum(), (expected**3).sum()], rel=1e-3, abs=1e-12), name


@pytest.mark.parametrize("kind", KINDS[:4])  # the others sum their ties in any order, and differ in the last digit
def test_a_slice_is_summed_like_a_holdout_of_its_rows(kind):
    random = np.random.default_rng(2)
    make, sites = _two_models(kind, random, 90), random.integers(3, size=90)
    weights, groups = random.lognormal(size=90), random.integers(30, size=90, dtype=np.int32)
    parts = summed(*make(slice(None)), weights, groups, sites).slices
    for site, part in enumerate(parts):
        assert part == summed(*make(sites == site), weights[sites == site], groups[sites == site]).holdout


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_of_weight_0_does_not_count_and_no_weight_at_all_gives_no_value(kind):
    make, weights = _two_models(kind, np.random.default_rng(3), 50), np.arange(50.0) % 5 * 1e300
    assert metrics(*make(slice(None)), weights) == metrics(*make(weights > 0), weights[weights > 0])
    assert set(metrics(*make(slice(None)), 0 * weights, np.arange(50, dtype=np.int32)).values()) == {None}


def test_a_row_without_a_score_gets_the_worst():
    labels, scores = [1, 1, 1, 0, 0, 0], np.array([0.9, 0.8, np.nan, 0.2, 0.1, np.nan])
    found, worst = metrics(binary(labels, scores)), metrics(binary(labels, [0.9, 0.8, 0, 0.2, 0.1, 1]))
    for name in ("roc_auc", "average_precision", "log_loss", "brier", "precision", "recall", "false_positive_rate"):
        assert found[name] == worst[name], name
    assert found["roc_auc"].value == pytest.approx(4 / 9)


def test_what_does_not_apply_is_absent_and_what_has_no_denominator_is_null():
    assert not {"log_loss", "brier"} & metrics(binary([0, 1], [-1, 1], "margin")).keys()
    unnamed = metrics(binary([0, 1], [0.2, 0.9], positive=None))
    assert unnamed.keys() == {
        "accuracy",
        "balanced_accuracy",
        "macro_f1",
        "roc_auc",
        "log_loss",
        "brier",
        "calibration_bias",
    }
    no_positives = metrics(binary([0, 0], [0.2, 0.1]))
    null = {name for name, found in no_positives.items() if found is None}
    assert null == {"precision", "recall", "f1", "roc_auc", "average_precision"}
    assert metrics(regressor([0.1] * 3, [1, 2, 3]))["r2"] is None
    assert set(metrics(regressor([1, 2, 3], [1, 2, np.nan])).values()) == {None}


def test_errors_whose_powers_overflow_leave_the_interval_open():
    mae = metrics(regressor(np.arange(200), np.arange(200) * 1e120))["mae"]
    assert (mae.value, mae.low, mae.high) == (pytest.approx(99.5e120), 0, None)


def test_disagreement():
    labels = [0, 1, 0, 1]
    assert metrics(binary(labels, [0, 1, 1, 0]), binary(labels, [0, 1, 1, 1]))["disagreement"].value == 0.25
    model, baseline = regressor(labels, [0, 5, 5, np.nan]), regressor(labels, [1, 5, 6.5, 0])
    assert metrics(model, baseline)["disagreement"].value == 0.5
    assert metrics(regressor([0], [0.4], 0.1), regressor([0], [0.3], 0.1))["disagreement"].value == 0


@pytest.mark.parametrize("weighted", [False, True])
def test_curves(weighted):
    random = np.random.default_rng(4)
    (labels, logits), weights = draw_binary(random, 3000, 3), draw_weights(random, 3000, weighted)
    curves = curves_of(summed(binary(labels, logits, "logit"), weights=weights), Options())
    assert 150 < len(curves.thresholds) <= 200
    for point in curves.thresholds[:-1:25]:
        (right, alarms), (misses, hits) = sk.confusion_matrix(labels, logits > point.threshold, sample_weight=weights)
        expected = hits / (hits + alarms), hits / (hits + misses), alarms / (alarms + right)
        assert (point.precision, point.recall, point.false_positive_rate) == pytest.approx(expected)
    assert curves.thresholds[-1].precision is None
    assert sum(each.rows for each in curves.calibration) == 3000
    probabilities = special.expit(logits)
    chosen = (probabilities >= 0.5) & (probabilities < 0.6)
    (middle,) = (each for each in curves.calibration if 0.5 < each.predicted < 0.6)
    means = np.average([probabilities[chosen], labels[chosen]], 1, weights[chosen] if weighted else None)
    assert (middle.rows, middle.predicted, middle.observed) == pytest.approx((chosen.sum(), *means))
    if not weighted:
        exact = stats.binomtest(labels[chosen].sum(), chosen.sum()).proportion_ci()
        assert (middle.low, middle.high) == pytest.approx(tuple(exact))
    assert curves_of(summed(binary(labels, logits, "margin")), Options()).calibration is None


@settings(max_examples=40)
@given(seeds, st.sampled_from([1e-20, 1e-170, 1e-290]), st.sampled_from(["positives", "negatives", "all but one"]))
def test_weights_of_very_different_sizes(seed, tiny, which):
    random = np.random.default_rng(seed)
    labels, logits = draw_binary(random, 400, 3)
    is_tiny = {"positives": labels == 1, "negatives": labels == 0, "all but one": np.arange(400) != 1}[which]
    weights = random.lognormal(size=400) * np.where(is_tiny, tiny, 1)
    found = metrics(binary(labels, logits, "logit"), weights=weights)
    assert values(found) == pytest.approx(of_binary(labels, logits, weights))


def test_the_bound_on_a_class_does_not_depend_on_the_scale_of_its_weights():
    random = np.random.default_rng(0)
    (labels, logits), weights = draw_binary(random, 1000), random.lognormal(size=1000, sigma=0.3)
    usual, tiny = (
        metrics(binary(labels, logits, "logit"), weights=weights * np.where(labels, scale, 1))["recall"]
        for scale in (1, 1e-170)
    )
    assert 0 < usual.low < usual.high < 1
    assert (tiny.low, tiny.high) == pytest.approx((usual.low, usual.high))


def test_a_ratio_that_overflows_has_no_value():
    found = metrics(regressor(np.array([[0.0], [1.0]]), np.array([[1.0], [1.0]])), weights=np.array([1, 1e-320]))
    assert (found["wape"], found["mae"].value) == (None, 1)
