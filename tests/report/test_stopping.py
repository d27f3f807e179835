"""A warning stops the checks that it bears on, and no others."""

import numpy as np
import pytest
from scipy import special

from genscore.contract.measurement import Runs
from genscore.findings import FindingKind
from tests.metrics.making import binary, measurement_of
from tests.support.measurements import MODEL, classified, measured, paired, reported, scored, sliced
from tests.support.samples import logistic, sign_of
from tests.support.scoring import codes, csv, score

HOLDOUT = scored(2000, 200)
_LABELS = np.arange(2000) % 2
_LOGITS = np.random.default_rng(0).normal(3 * _LABELS - 1.5, 1, (2, 2000))
SUMS = measurement_of(*(binary(_LABELS, logits, "logit") for logits in _LOGITS), sites=0 * _LABELS).sums
LIMITS = {
    "max_error": 0.5,
    "min_recall": 0.1,
    "max_slice_error": 0.9,
    "max_gap": 0.9,
    "max_error_increase": 0.5,
    "min_g": 1,
    "max_mec": 9,
}
CONDITIONS = [
    "accuracy>=0.5",
    "f1>=0.5",
    "roc_auc>=0.5",
    "f1>=baseline-0.5",
    "roc_auc>=baseline-0.5",
    "disagreement<=0.9",
]
BOUNDED = {*LIMITS, *CONDITIONS} - {"min_g", "max_mec"}
ON_SCORES = {"roc_auc>=0.5", "roc_auc>=baseline-0.5"}
A_GUESS_MAY_PASS = {"max_error", "max_slice_error", "max_error_increase", "accuracy>=0.5", "min_g"}
AGAINST_BASELINE = {"max_error_increase", "f1>=baseline-0.5", "roc_auc>=baseline-0.5", "disagreement<=0.9"}


def everything_checked(holdout=HOLDOUT, options=None, **fields):
    sound = {"train": HOLDOUT, "baseline": paired(HOLDOUT, 9, 9), "slices": sliced("site", {"all": (2000, 200)})}
    measurement = measured(holdout, sums=SUMS, **sound | fields)
    return reported(measurement, slice_by=["site"], require=CONDITIONS, **LIMITS | (options or {}))


def seen(stage, code):
    return {"findings": {stage: [FindingKind[code].found("Seen.")]}}


def inheriting(*names):
    return {"baseline": paired(HOLDOUT, 9, 9).model_copy(update={"inherited": list(names)})}


def of_classes(**others):
    return {"holdout": classified({"no": (1000, 100), "yes": (1000, 100)} | others)}


@pytest.mark.parametrize(
    ("code", "situation", "stopped"),
    [
        ("low_confidence", {"options": {"confidence": 0.5}}, BOUNDED),
        ("holdout_reused", {"options": {"planned_uses": 2, "uses": 3}}, BOUNDED),
        ("errors_in_runs", {"runs": Runs(neighbours=90, expected=20)}, BOUNDED),
        ("training_mode", seen("holdout", "training_mode"), BOUNDED),
        ("train_overlap", {"overlap_rows": 20}, BOUNDED),
        ("train_overlap", {"overlap_rows": 10, "overlap_by_class": [0, 10]}, BOUNDED),
        ("train_overlap", {"overlap_rows": 18, "overlap_by_class": [9, 9]}, set()),
        ("train_overlap", {"overlap_rows": 100, "options": {"max_overlap": 0.05}}, set()),
        ("threshold_doubtful", seen("holdout", "threshold_doubtful"), BOUNDED - ON_SCORES),
        ("rows_without_answers", seen("holdout", "rows_without_answers"), A_GUESS_MAY_PASS),
        ("train_worse_than_holdout", {"train": scored(2000, 400)}, {*A_GUESS_MAY_PASS, "max_gap"}),
        ("missing_classes", of_classes(maybe=(0, 0)), {"min_recall"}),
        ("capacity_estimated", {"estimated": True}, {"min_g", "max_mec"}),
        ("baseline_shares_options", inheriting("threshold", "features"), AGAINST_BASELINE),
        ("baseline_shares_options", inheriting("threshold"), AGAINST_BASELINE - ON_SCORES),
        ("unknown_categories", seen("holdout", "unknown_categories"), set()),
        ("unknown_categories", seen("baseline", "unknown_categories"), AGAINST_BASELINE),
        ("unknown_categories", seen("train", "unknown_categories"), {"max_gap"}),
        ("unknown_categories", seen("validation", "unknown_categories"), set()),
        ("non_finite_output", {"holdout": scored(2000, 200, non_finite=5)}, set()),
        ("non_finite_output", {"baseline": paired(HOLDOUT, 9, 9, non_finite=5)}, AGAINST_BASELINE),
        ("non_finite_output", {"train": scored(2000, 200, non_finite=5)}, {"max_gap"}),
    ],
)
def test_a_warning_stops_its_checks_until_it_is_accepted(code, situation, stopped):
    report = everything_checked(**situation)
    assert code in {finding.code for finding in report.findings if finding.severity == "warning"}
    not_passed = [check for check in report.gate.checks if check.verdict != "pass"]
    assert {check.name for check in not_passed} == stopped
    for check in not_passed:
        assert (check.verdict, check.rows_needed) == ("inconclusive", None)
        assert code in check.stopped_by
        assert f"({code}): " in check.message
    accepting = {**situation.get("options", {}), "accept": [finding.code for finding in report.findings]}
    assert everything_checked(**situation | {"options": accepting}).gate.verdict == "pass"


def test_the_message_has_the_code_the_cause_and_the_remedy():
    (check,) = reported(measured(train=scored(), overlap_rows=400), max_error=0.3).gate.checks
    assert check.message == (
        "max_error is inconclusive: the error is 20% and at worst 22.2%, 7.8 points inside the limit of 30%, but 40% "
        "of the holdout is also in the training set, which may flatter the model (train_overlap): remove those rows, "
        "tell look-alikes apart with id, or allow that share with max_overlap; or, if that does no harm, add "
        "train_overlap to accept."
    )


def test_a_holdout_of_one_class_proves_no_recall_of_the_others():
    (check,) = reported(measured(classified({"no": (500, 0), "yes": (0, 0)})), min_recall=0.9).gate.checks
    assert check.stopped_by == ["single_class"]


def test_a_check_that_fails_still_fails():
    itself = measured(baseline=paired(scored(), 0, 0, digest=MODEL), train=scored(), overlap_rows=900)
    checks = reported(itself, max_error=0.1, max_error_increase=-0.5).gate.checks
    assert [(check.verdict, check.stopped_by) for check in checks] == [("fail", [])] * 2


def test_strict_stops_at_a_warning_that_bears_on_no_check():
    measurement = measured(scored(non_finite=3))
    assert reported(measurement, max_error=0.5).gate.verdict == "pass"
    stopped = reported(measurement, max_error=0.5, strict=True)
    assert stopped.summary.startswith("The gate is inconclusive on strict")
    assert "1 warning that accept does not name: non_finite_output;" in stopped.gate.checks[-1].message
    assert reported(measurement, max_error=0.5, strict=True, accept=["non_finite_output"]).gate.verdict == "pass"
    assert reported(measurement, max_error=0.01, strict=True).gate.verdict == "fail"


def rows_of(labels, wrong, copies, **columns):
    """Distinct rows in a mixed order, of which `sign_of(0)` misses the `wrong` ones. Each stands `copies` times."""
    a = np.where(labels ^ wrong, 1, -1) * np.arange(1, len(labels) + 1)
    order = np.random.default_rng(0).permutation(np.repeat(np.arange(len(labels)), copies))
    return csv(**{name: cells[order] for name, cells in {"a": a, "b": -a, **columns, "label": labels * 1}.items()})


def verdicts(report):
    return [(check.verdict, *check.stopped_by) for check in report.gate.checks]


ROW = np.arange(1000)
STOPPED_BY_COPIES = ("inconclusive", "duplicate_rows")


def test_copies_of_easy_rows_earn_no_pass():
    """70% of the distinct rows are right, and 93% with the copies."""
    wrong = ROW % 10 < 3
    holdout = rows_of(ROW // 10 % 2 == 1, wrong, copies=np.where(wrong, 1, 6))
    report = score(sign_of(0), holdout, max_error=0.15, require=["accuracy>=0.85", "f1>=0.85", "f1>=0.6"])
    assert verdicts(report) == [*[STOPPED_BY_COPIES] * 3, ("pass",)]


@pytest.mark.parametrize(("copied", "verdict"), [(ROW < 10, STOPPED_BY_COPIES), (ROW >= 900, ("pass",))])
def test_copies_stop_a_check_on_a_class_or_a_slice_only_from_within_it(copied, verdict):
    """The first 20 rows are the rare class and the small site. 28 right rows of 28 would prove a recall of 89%."""
    is_rare = ROW < 20
    holdout = rows_of(is_rare, False, copies=1 + 4 * copied, site=np.where(is_rare, "small", "large"))
    limit = 0.89 if verdict == STOPPED_BY_COPIES else 0.8
    checks = {"min_recall": limit, "max_slice_error": 1 - limit, "require": f"recall>={limit}"}
    assert verdicts(score(sign_of(0), holdout, slice_by="site", **checks)) == [verdict] * 3


def test_copies_do_not_narrow_a_comparison():
    holdout = rows_of(ROW[:40] % 2 == 1, False, copies=25)
    report = score(sign_of(0), holdout, baseline=sign_of(0, opset=14), max_error_increase=0.02, max_error=0.2)
    assert verdicts(report) == [("pass",), STOPPED_BY_COPIES]


def test_a_leak_of_a_rare_class_stops_the_gate_although_it_is_a_few_rows():
    is_rare = np.arange(3000) < 100
    holdout = rows_of(is_rare, False, copies=1)
    train = rows_of(is_rare[:20], False, copies=1)
    report = score(sign_of(0), holdout, train=train, require="recall>=0.5")
    assert verdicts(report) == [("inconclusive", "train_overlap")]
    assert "20% of the holdout's class '1'" in report.summary


def export_proof(export, saved=lambda probabilities: probabilities, **options):
    """The original calls about 5% of the rows positive. `export` makes the model's logits from the original's."""
    random = np.random.default_rng(0)
    logits = random.normal(-3.3, 2, 2000).round(4)
    columns = {"original": (logits > 0) * 1, "original_score": saved(special.expit(logits))}
    holdout = csv(a=export(logits), b=logits, **columns, label=(random.random(2000) < special.expit(logits)) * 1)
    compared = {"baseline_column": "original", "baseline_score_column": "original_score"}
    return score(logistic(0), holdout, **compared | {"require": "disagreement<=0.005"} | options)


def shuffled_below_zero(logits):
    changed = logits.copy()
    changed[logits < 0] = np.random.default_rng(1).permutation(logits[logits < 0])
    return changed


def test_equal_labels_prove_no_export_whose_scores_are_reordered():
    report = export_proof(shuffled_below_zero)
    assert (report.baseline_column.changed, verdicts(report)) == (0, [("inconclusive", "scores_differ")])
    assert verdicts(export_proof(np.sign)) == [("inconclusive", "scores_differ")]


def test_scores_that_only_rounding_reorders_do_not_differ():
    """With two decimals, and probabilities that are mostly far below 1%, most rows tie."""
    faint = export_proof(lambda logits: np.where(logits > 0, logits, 4 * logits), lambda p: sharpened(p).round(2))
    assert "scores_differ" not in codes(faint)


def sharpened(probabilities):
    logits = special.logit(probabilities)
    return special.expit(np.where(logits > 0, logits, 4 * logits))


def test_a_gate_that_also_limits_the_scores_does_not_rest_on_disagreement():
    report = export_proof(shuffled_below_zero, require=["disagreement<=0.005", "roc_auc>=baseline-0.005"])
    assert "scores_differ" not in codes(report)
    assert [check.verdict for check in report.gate.checks] == ["pass", "fail"]
