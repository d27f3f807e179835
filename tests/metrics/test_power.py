"""A good model can pass, and a check that it cannot pass says why."""

import math

import numpy as np
import pytest
from scipy import special, stats

from tests.metrics.making import binary, check_of, metrics, regressor
from tests.statistics.test_tight_bounds import best_bet
from tests.support.samples import sign_of, table
from tests.support.scoring import score

random = np.random.default_rng(0)
LOGITS = random.normal(-4.5, 1.2, 10_000)
LABELS = (random.random(10_000) < special.expit(LOGITS)).astype(int)
TWINS_LOGITS = LOGITS + random.normal(0, 0.05, 10_000)
RARE, TWIN = (binary(LABELS, each, "logit") for each in (LOGITS, TWINS_LOGITS))
TRUTH, ERRORS = random.normal(50, 10, 600), random.normal(size=600)
DAYS = np.arange(600, dtype=np.int32) // 15


def student(terms, side=1):
    return terms.mean() + side * stats.t.isf(0.05, len(terms) - 1) * stats.sem(terms)


def test_briers_floor_counts_all_rows_and_its_own_bound_follows_the_spread():
    assert check_of("brier<=baseline*1.05", RARE, TWIN).verdict == "pass"
    losses = (special.expit(LOGITS) - LABELS) ** 2
    assert check_of("brier<=0.5", RARE).bound == pytest.approx(best_bet(losses, np.ones(10_000), 0.05), abs=2e-6)
    hoeffding = check_of("brier<=0.5", RARE, method="hoeffding")
    assert hoeffding.bound == pytest.approx(losses.mean() + math.sqrt(math.log(20) / 20_000))


def test_the_normal_bound_on_auc_is_delongs():
    def placements(logits):
        wins = logits[LABELS == 1, None] > logits[LABELS == 0]
        return wins.mean(axis=1), wins.mean(axis=0)

    def delong(positives, negatives):
        return positives.mean() - stats.norm.isf(0.05) * math.hypot(stats.sem(positives), stats.sem(negatives))

    own, other = placements(LOGITS), placements(TWINS_LOGITS)
    assert check_of("roc_auc>=0.5", RARE, method="normal").bound == pytest.approx(delong(*own), abs=1e-4)
    check = check_of("roc_auc>=baseline-0.005", RARE, TWIN, method="normal")
    assert (check.verdict, check.guarantee) == ("pass", "approximate")
    assert check.bound == pytest.approx(delong(own[0] - other[0], own[1] - other[1]), abs=1e-5)
    assert {each.guarantee for each in metrics(RARE, method="normal").values() if each} == {"approximate"}


def test_the_normal_bound_is_students_from_30_groups_on():
    model = regressor(TRUTH, TRUTH + ERRORS)
    check = check_of("mae<=2", model, groups=DAYS, method="normal")
    assert check.bound == pytest.approx(student(abs(ERRORS).reshape(40, 15).mean(axis=1)))
    few = check_of("mae<=2", model, groups=np.arange(600, dtype=np.int32) // 30, method="normal")
    assert "needs 30 groups, and has 20; the same result would pass on a holdout of 900 rows in 30 groups" in few.reason


def test_the_normal_bound_on_a_change_in_accuracy_is_the_paired_t_tests():
    model, baseline = (binary(np.ones(600), ERRORS + shift * (TRUTH - 50), "logit") for shift in (0, 0.05))
    check = check_of("accuracy>=baseline-0.2", model, baseline, method="normal")
    assert check.bound == pytest.approx(student(1.0 * model.correct - baseline.correct, side=-1))


def test_groups_without_a_mistake_do_not_prove_perfection():
    perfect = binary(np.arange(600) % 2, np.arange(600) % 2)
    wilson = stats.binomtest(40, 40, alternative="greater").proportion_ci(method="wilson").low
    assert check_of("accuracy>=0.999", perfect, groups=DAYS, method="normal").bound == pytest.approx(wilson)


@pytest.mark.parametrize("method", ["exact", "normal"])
def test_every_check_on_grouped_rows_takes_the_method_and_one_inequality_has_one_bound(method):
    columns = {"patient": lambda row: row // 10, "site": lambda row: row // 1500}
    holdout = table(3000, a_wrong=range(0, 3000, 20), b_wrong=range(0, 3000, 10), **columns)
    limits = {
        "max_error": 0.08,
        "min_recall": 0.8,
        "max_slice_error": 0.09,
        "max_error_increase": 0.01,
        "max_gap": 0.08,
    }
    files = {"baseline": sign_of(1), "train": table(500, range(0, 500, 50), start=10**4)}
    require = ["accuracy>=0.92", "recall[0]>=0.8", "accuracy>=0.91 in each slice", "accuracy>=baseline-0.01"]
    report = score(
        sign_of(0), holdout, group="patient", slice_by="site", method=method, require=require, **limits, **files
    )
    bounds = {check.name: check.bound for check in report.gate.checks}
    assert {(check.verdict, check.guarantee) for check in report.gate.checks} == {("pass", "approximate")}
    wrong = np.tile([0.1, 0], 150)
    expected = best_bet(wrong, np.ones(300), 0.05) if method == "exact" else student(wrong)
    assert (bounds["max_error"], bounds["max_gap"]) == pytest.approx((expected, expected - 0.02), abs=1e-4)
    same = [1 - bounds["max_error"], bounds["min_recall"], 1 - bounds["max_slice_error"], -bounds["max_error_increase"]]
    assert [bounds[text] for text in require] == pytest.approx(same, abs=1e-6)


def test_r2_and_rmse_against_the_baseline_get_one_verdict():
    verdicts = []
    for gain in np.linspace(0, 0.1, 21):
        pair = (
            regressor(TRUTH, TRUTH + (1 - gain) * ERRORS + 0.3 * ERRORS[::-1]),
            regressor(TRUTH, TRUTH + 1.04 * ERRORS),
        )
        verdicts.append([check_of(text, *pair).verdict for text in ("r2>=baseline", "rmse<=baseline")])
    assert set(map(tuple, verdicts)) == {("pass", "pass"), ("inconclusive", "inconclusive")}


POSITIVES = f"the {LABELS.sum()} rows of class '1'"


@pytest.mark.parametrize(
    ("condition", "models", "words"),
    [
        ("roc_auc>=baseline-0.005", (RARE, TWIN), f"the floor for failures too rare to show among {POSITIVES}; "),
        ("roc_auc>=baseline-0.005", (RARE, TWIN), "and method=normal, which is less cautious, would pass it now"),
        ("roc_auc>=0.75", (RARE,), f"given the widest spread that there could be among {POSITIVES}; "),
        (f"accuracy>={RARE.correct.mean() - 0.001:.4f}", (RARE,), "given the spread among 10,000 rows; "),
        (
            f"accuracy>={RARE.correct.mean() + 0.001:.4f}",
            (RARE,),
            "the value itself is not inside the limit, so improve the model",
        ),
        (
            "rmse<=1.1",
            (regressor(TRUTH, TRUTH + ERRORS),),
            "the allowance for large errors too rare to show among 600 rows",
        ),
        (
            "log_loss<=1",
            (RARE.take(slice(400)),),
            f"in each class that it rests on, and '1' has {LABELS[:400].sum()}; ",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_inconclusive_check_says_what_held_it_back(condition, models, words):
    check = check_of(condition, *models)
    assert check.verdict == "inconclusive"
    assert words in check.reason
