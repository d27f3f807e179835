"""The bound and the verdict of each kind of condition, against the formulas worked out with SciPy."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from genscore.errors import GenscoreError
from genscore.report.metric_values import curves_of, metrics_of
from genscore.tasks import METRICS
from genscore_schemas.options import Options
from tests.metrics.making import binary, check_of, measurement_of, metrics, multiclass, regressor, segmenter, tagger
from tests.support.measurements import decide

random = np.random.default_rng(0)
LABELS = (np.arange(2200) < 200).astype(int)
LOGITS = 2.5 * LABELS - 1.5 + random.normal(size=2200)
MODEL, WEAKER = (binary(LABELS, each, "logit") for each in (LOGITS, LOGITS + 1.5 * random.normal(size=2200)))
HITS, ALARMS = (int((LOGITS[each == LABELS] > 0).sum()) for each in (1, 0))
AUC = stats.mannwhitneyu(LOGITS[:200], LOGITS[200:]).statistic / (200 * 2000)

TRUTH = random.normal(50, 10, 3000)
ERRORS, WORSE_ERRORS = 2 * random.normal(size=3000), 3 * random.normal(size=3000)
GOOD, POOR = regressor(TRUTH, TRUTH + ERRORS), regressor(TRUTH, TRUTH + WORSE_ERRORS)


def margin(rows):
    return math.sqrt(math.log(20) / (2 * rows))


def exact_low(count, rows):
    return stats.beta.ppf(0.05, count, rows - count + 1)


def divergence_bound(share, rows, end):
    def excess(truth):
        return rows * (special.rel_entr(share, truth) + special.rel_entr(1 - share, 1 - truth)) - math.log(20)

    return optimize.brentq(excess, share, end)


def hall_high(terms, risk=0.05):
    n, g = len(terms), stats.skew(terms)
    t = stats.t.isf(risk / 10 if n < 25 * g**2 else risk, n - 1) / math.sqrt(n)
    return terms.mean() + terms.std(ddof=1) * max(t, 3 / g * (1 - np.cbrt(1 - g * (t + g / (6 * n)))))


def f1_of(jaccard):
    return 2 * jaccard / (1 + jaccard)


BALANCED = (HITS / 200 + 1 - ALARMS / 2000) / 2


@pytest.mark.parametrize(
    ("condition", "hoeffding", "exact"),
    [
        ("recall>=0.5", HITS / 200 - margin(200), exact_low(HITS, 200)),
        ("recall[FALSE]>=0.5", 1 - ALARMS / 2000 - margin(2000), exact_low(2000 - ALARMS, 2000)),
        ("precision>=0.3", HITS / (HITS + ALARMS) - margin(HITS + ALARMS), exact_low(HITS, HITS + ALARMS)),
        ("false_positive_rate<=0.5", ALARMS / 2000 + margin(2000), 1 - exact_low(2000 - ALARMS, 2000)),
        ("f1>=0.3", f1_of(HITS / (200 + ALARMS) - margin(200 + ALARMS)), f1_of(exact_low(HITS, 200 + ALARMS))),
        ("roc_auc>=0.8", AUC - margin(200), divergence_bound(AUC, 200, 1e-9)),
        ("balanced_accuracy>=0.5", BALANCED - margin(4 / (1 / 200 + 1 / 2000)), divergence_bound(BALANCED, 400, 1e-9)),
    ],
)
def test_strict_bounds(condition, hoeffding, exact):
    for method, bound in (("hoeffding", hoeffding), ("exact", exact)):
        check = check_of(condition, MODEL, method=method)
        assert (check.name, check.verdict, check.guarantee) == (condition, "pass", "strict")
        assert check.bound == pytest.approx(bound)


def test_the_reports_interval_is_two_sided_and_ignores_planned_uses():
    recall = metrics(MODEL, method="exact", planned_uses=20)["recall"]
    assert (recall.low, recall.high) == pytest.approx(tuple(stats.binomtest(HITS, 200).proportion_ci()))
    planned = check_of("recall>=0.5", MODEL, method="exact", planned_uses=20)
    assert planned.bound == pytest.approx(stats.beta.ppf(0.05 / 20, HITS, 201 - HITS))


def test_average_precision_is_bounded_like_a_share_of_the_positives():
    check = check_of("average_precision>=0.5", MODEL)
    assert (check.guarantee, check.bound) == ("approximate", pytest.approx(exact_low(check.value * 200, 200)))


def unseen_absolute(errors):
    """What errors of ten times the RMSE would add to the MAE, on the share of the data that a holdout can miss."""
    return math.log(20) / len(errors) * (10 * np.mean(errors**2) ** 0.5 - np.mean(abs(errors)))


def test_approximate_bounds():
    skewed = np.random.default_rng(1).lognormal(0, 1.5, 300)
    assert 25 * stats.skew(skewed) ** 2 > 300
    bound = check_of("mae<=9", regressor(0 * skewed, skewed)).bound
    assert bound == pytest.approx(hall_high(skewed) + unseen_absolute(skewed))
    mae, rmse = check_of("mae<=2", GOOD), check_of("rmse<=3", GOOD)
    assert (mae.guarantee, mae.bound, mae.best) == (
        "approximate",
        pytest.approx(hall_high(abs(ERRORS)) + unseen_absolute(ERRORS)),
        pytest.approx(-hall_high(-abs(ERRORS))),
    )
    assert rmse.bound == pytest.approx((hall_high(ERRORS**2) + math.log(20) / 3000 * 99 * np.mean(ERRORS**2)) ** 0.5)
    wape = abs(ERRORS).sum() / TRUTH.sum()
    influences = (abs(ERRORS) - wape * TRUTH) / TRUTH.mean()
    unseen = unseen_absolute(ERRORS) / TRUTH.mean()
    assert check_of("wape<=0.1", GOOD).bound == pytest.approx(wape + hall_high(influences, 0.005) + unseen)


def test_a_small_holdout_allows_for_errors_that_it_has_not_shown():
    """Every error is 1 and every label is 10 from the mean, so only the allowance lies between value and bound."""
    signs = np.resize([1.0, -1.0], 100)
    even, share = regressor(10 * signs, 11 * signs), math.log(20) / 100
    bounds = [check_of(each, even).bound for each in ("mae<=9", "rmse<=9", "wape<=0.9", "r2>=0.1")]
    assert bounds == pytest.approx([1 + 9 * share, (1 + 99 * share) ** 0.5, (1 + 9 * share) / 10, 0.99 - 0.99 * share])


def test_mae_and_wape_against_a_multiple_of_the_baseline_get_one_verdict():
    close = regressor(TRUTH, (TRUTH + ERRORS) + np.random.default_rng(3).normal(0, 0.3, 3000))
    factors = np.arange(970, 1010) / 1000
    measurement = measurement_of(GOOD, close)
    mae, wape = (
        decide(measurement, Options(require=[f"{name}<=baseline*{factor}" for factor in factors])).checks
        for name in ("mae", "wape")
    )
    assert [check.verdict for check in mae] == [check.verdict for check in wape]
    assert {check.verdict for check in mae} == {"pass", "inconclusive", "fail"}
    assert [check.bound / TRUTH.mean() for check in mae] == pytest.approx([check.bound for check in wape])


@pytest.mark.parametrize("factor", [1, 1.02, 0.5])
def test_against_a_multiple_of_the_baseline(factor):
    differences = abs(ERRORS) - factor * abs(WORSE_ERRORS)
    check = check_of(f"mae<=baseline*{factor}+0.1", GOOD, POOR)
    assert (check.value, check.bound, check.limit) == pytest.approx((differences.mean(), hall_high(differences), 0.1))
    assert (check.against_baseline, check.verdict) == (True, "pass" if factor >= 1 else "fail")


@pytest.mark.parametrize(
    ("condition", "error", "reason"),
    [
        ("mae<=baseline*1.02", 79, "79, 21% better than the baseline's 100, and at worst 21% better, which is inside "),
        ("mae<=baseline*1.5", 200, "at best 100% worse, which is past the limit of 50% worse"),
        ("mae<=baseline", 100, "no worse than the baseline's 100, and at worst no worse"),
        (
            "mae<=baseline+5",
            102,
            "than the baseline's 100, and at worst 2 worse, which is inside the limit of 5 worse",
        ),
    ],
)
def test_a_message_says_how_much_better_or_worse_the_model_is(condition, error, reason):
    model, baseline = (regressor(0 * TRUTH, [each] * 3000) for each in (error, 100))
    assert reason in check_of(condition, model, baseline).reason


def test_two_nearly_equal_models_lose_no_digits():
    change = 1e-9 * WORSE_ERRORS
    check = check_of("mae<=baseline", regressor(0 * TRUTH, TRUTH + change), regressor(0 * TRUTH, TRUTH))
    assert check.bound == pytest.approx(hall_high(change), rel=1e-3)


@pytest.mark.parametrize("condition", ["roc_auc>=baseline-0.01", "log_loss<=baseline", "f1>=baseline"])
def test_the_better_model_passes_and_the_worse_fails(condition):
    assert [check_of(condition, *pair).verdict for pair in ((MODEL, WEAKER), (WEAKER, MODEL))] == ["pass", "fail"]


@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_accuracy_against_the_baseline_is_the_paired_error_bound(method):
    rows = np.arange(1000)
    model, baseline = binary(0 * rows, rows < 40), binary(0 * rows, (rows >= 40) & (rows < 60))
    check = check_of("accuracy>=baseline-0.1", model, baseline, method=method)
    increase = 0.03333 if method == "exact" else 0.02 + 2 * margin(1000)
    assert (check.guarantee, check.value, check.bound) == ("strict", -0.02, pytest.approx(-increase, abs=1e-5))


def test_a_sample_without_failures_leaves_room_for_rare_ones():
    perfect = binary(LABELS, LABELS)
    assert check_of("roc_auc>=baseline-0.1", perfect, perfect).bound == pytest.approx(-math.log(20) / 200)
    assert check_of("macro_f1>=0.9", perfect).bound == pytest.approx(1 - math.log(20) / 400)
    weights = np.where(np.arange(2200) % 2, 3.0, 1.0)
    assert check_of("recall>=0.9", perfect, weights=weights).bound == pytest.approx(1 - math.log(20) / 160)
    groups = np.arange(2200, dtype=np.int32) // 4
    grouped = check_of("recall>=0.9", perfect, groups=groups, method="hoeffding")
    assert grouped.bound == pytest.approx(1 - math.log(20) / 50)


def test_copies_within_a_group_narrow_nothing():
    copies, groups = regressor(TRUTH.repeat(3), (TRUTH + ERRORS).repeat(3)), np.arange(3000, dtype=np.int32).repeat(3)
    assert check_of("rmse<=3", copies, groups=groups).bound == pytest.approx(check_of("rmse<=3", GOOD).bound)


def test_too_few_rows_give_no_approximate_verdict():
    few = regressor(TRUTH[:30], (TRUTH + ERRORS)[:30])
    check = check_of("mae<=1000", few)
    assert (check.verdict, check.bound, check.rows_needed) == ("inconclusive", None, 100)
    assert "needs 100 rows, and has 30" in check.message
    assert check_of("mae<=0.001", few).verdict == "inconclusive"
    assert (metrics(few)["mae"].low, metrics(few)["mae"].high) == (0, None)

    ten_positives = binary(LABELS[190:], LOGITS[190:], "logit")
    for condition in ("log_loss<=9", "average_precision>=0.001", "macro_f1>=0.01"):
        check = check_of(condition, ten_positives)
        assert (check.verdict, check.rows_needed) == ("inconclusive", 2 * 2010)
    assert check_of("mae<=1000", GOOD, weights=np.append(1e6, np.ones(2999))).verdict == "inconclusive"
    assert check_of("mae<=1000", GOOD, groups=np.arange(3000, dtype=np.int32) % 99).verdict == "inconclusive"
    positives_of_three_patients = np.where(LABELS, np.arange(2200) % 3, np.arange(2200)).astype(np.int32)
    assert check_of("log_loss<=9", MODEL, groups=positives_of_three_patients).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("condition", "make"),
    [
        (f"roc_auc>={AUC - 0.015}", lambda times: binary(LABELS.repeat(times), LOGITS.repeat(times), "logit")),
        (f"mae<={abs(ERRORS).mean() + 0.015}", lambda times: regressor(0 * ERRORS.repeat(times), ERRORS.repeat(times))),
    ],
)
def test_rows_needed_would_pass_and_fewer_would_not(condition, make):
    times = math.ceil(check_of(condition, make(1), method="exact").rows_needed / len(make(1).correct))
    verdicts = [check_of(condition, make(each), method="exact").verdict for each in (times - 1, times)]
    assert verdicts == ["inconclusive", "pass"]


def test_each_slice_must_pass_and_the_one_that_fails_is_named():
    sites = (np.arange(3000) % 10 == 0).astype(int)
    model = regressor(TRUTH, np.where(sites, (TRUTH + WORSE_ERRORS), (TRUTH + ERRORS)))
    assert check_of("mae<=1.9", model, sites=sites).verdict == "pass"
    check = check_of("mae<=1.9 in each slice", model, sites=sites)
    assert (check.verdict, check.slice_column, check.slice_value) == ("fail", "site", "site 1")
    assert check.best == pytest.approx(-hall_high(-abs(WORSE_ERRORS[sites == 1]), 0.05 / 2))
    assert check_of("mae<=3 in each slice", model, sites=sites).verdict == "pass"
    assert check_of("mae<=baseline in each slice", GOOD, POOR, sites=sites).verdict == "pass"


def test_a_slice_without_a_value_holds_a_pass_up_but_not_a_failure():
    sites = (np.arange(2200) >= 2000).astype(int)
    check = check_of("recall>=0.1 in each slice", MODEL, sites=sites)
    assert (check.verdict, check.value, check.rows_needed, check.slice_value) == ("inconclusive", None, None, "site 1")
    assert check.message.endswith(
        "(200 rows) has no value, since no row is of that class; "
        "add rows there, or leave small slices out with min_slice_rows."
    )
    assert check_of("recall>=0.999 in each slice", MODEL, sites=sites).verdict == "fail"


def test_a_metric_without_a_value_never_passes():
    assert check_of("precision>=0.01", binary(LABELS, 0 * LABELS)).verdict == "inconclusive"
    broken = regressor(TRUTH, np.append(np.nan, TRUTH[1:]))
    assert check_of("mae<=1000", broken).verdict == "inconclusive"
    assert "no value for the baseline" in check_of("mae<=baseline", GOOD, broken).message


@pytest.mark.parametrize("name", ["balanced_accuracy", "macro_f1", "roc_auc"])
def test_a_mean_over_classes_needs_rows_of_each(name):
    labels = np.arange(900) % 2
    check = check_of(f"{name}>=0.5", multiclass(labels, np.eye(3)[labels]))
    assert (check.verdict, check.value) == ("inconclusive", 1)
    assert "no rows of '2'" in check.message


def test_the_row_is_the_unit_of_several_answers():
    labels = np.random.default_rng(2).integers(2, size=(150, 4))
    predicted = labels ^ (np.arange(150) % 10 == 0)[:, None]

    def bounds(times):
        model = segmenter(labels.repeat(times, axis=1), predicted.repeat(times, axis=1), 2)
        names = ("answer_accuracy", "micro_f1", "macro_f1", "mean_iou", "recall[1]")
        return [check_of(f"{name}>=0.5", model, method="hoeffding").bound for name in names]

    assert bounds(1) == pytest.approx(bounds(50))
    assert bounds(1)[0] == pytest.approx(0.9 - margin(150))
    of_tag = check_of("recall[0]>=0.5", tagger(labels, predicted), method="exact")
    exact = exact_low((labels & predicted)[:, 0].sum(), labels[:, 0].sum())
    assert (of_tag.guarantee, of_tag.bound) == ("strict", pytest.approx(exact))


@pytest.mark.parametrize(
    ("condition", "model", "baseline", "named"),
    [
        ("recall>=0.1", binary(LABELS, LABELS, positive=None), None, "positive_class"),
        ("recall[cat]>=0.1", MODEL, None, "'0', '1'"),
        ("recall[cat]>=0.1", GOOD, None, "classifier"),
        ("mean_iou>=0.1", MODEL, None, "per_position"),
        ("log_loss<=1", binary(LABELS, LOGITS, "margin"), None, "margins"),
        ("log_loss<=baseline", MODEL, binary(LABELS, LOGITS, "margin"), "baseline_score_column"),
    ],
)
def test_a_metric_that_does_not_apply_is_refused(condition, model, baseline, named):
    with pytest.raises(GenscoreError) as refused:
        check_of(condition, model, baseline)
    assert refused.value.problem.code == "invalid_request"
    assert named in refused.value.problem.hint


def _awkward_models(random, rows):
    kind = random.integers(4)
    if kind == 0:
        labels, scores = random.random(rows) < random.choice([0, 0.5, 1]), [np.nan, -np.inf, np.inf, 0, 800, -1]
        return [binary(labels, random.choice(scores[random.integers(6) :], rows), "logit") for _ in range(2)]
    if kind == 1:
        labels = random.integers(random.integers(1, 5), size=rows)
        return [multiclass(labels, np.eye(4)[random.integers(3, size=rows)]) for _ in range(2)]
    if kind == 2:
        labels = random.choice([0, 1e-200, 1, 1e200]) * random.integers(3, size=rows)
        return [regressor(labels, labels * random.choice([0, 1, 1.5], rows)) for _ in range(2)]
    labels = random.integers(-1, random.integers(4), size=(rows, 2))
    return [segmenter(labels, random.integers(3, size=(rows, 2)), 3) for _ in range(2)]


@pytest.mark.parametrize("seed", range(40))
def test_awkward_rows_give_sound_intervals_and_a_pass_only_by_a_bound(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([1, 2, 5, 250])
    weights = random.choice([0, 1e-30, 1, 1e9], rows) if seed % 3 == 0 else None
    groups = random.integers(rows, size=rows, dtype=np.int32) if seed % 4 == 0 else None
    measurement = measurement_of(*_awkward_models(random, rows), weights, groups, np.arange(rows) % 2)
    method = "exact" if seed % 2 else "hoeffding"
    curves_of(measurement.sums, Options())
    require = []
    for name, found in metrics_of(measurement.sums.holdout, Options(method=method)).items():
        sign = ">=" if METRICS[name].higher_is_better else "<="
        require += [f"{name}{sign}0.5 in each slice", *([f"{name}{sign}baseline"] * ("disagreement" not in name))]
        if found:
            low, high = (-np.inf if found.low is None else found.low), (np.inf if found.high is None else found.high)
            assert low - 1e-12 * abs(low) <= found.value <= high + 1e-12 * abs(high), name
    for check in decide(measurement, Options(require=require, method=method)).checks:
        cleared = check.bound is not None and METRICS[check.metric].worse * (check.bound - check.limit) <= 0
        assert (check.verdict == "pass") == cleared, check.message
