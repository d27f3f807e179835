"""A baseline that looks worse than it is earns the model no pass, and a sound one raises no alarm."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from genscore.contract.history import Use
from tests.metrics.making import binary, measurement_of
from tests.support.measurements import classified, measured, paired, reported
from tests.support.samples import logistic
from tests.support.scoring import codes, csv, score

RANDOM = np.random.default_rng(0)
LABELS = (RANDOM.random(4000) < 0.04) * 1
# None of these logits is ever above 0, so each model says no to every row.
GOOD, FAIR, WEAK, NOISE = (np.minimum(RANDOM.normal(gap * LABELS) - 6, -0.1).round(4) for gap in (2, 1, 0.5, 0))


def gate_on_auc(columns, **options):
    """The model reads its second column, and the baseline its first."""
    holdout = csv(**columns, label=LABELS)
    return score(logistic(1), holdout, baseline=logistic(0), require="roc_auc>=baseline-0.2", **options)


@pytest.mark.parametrize(
    ("columns", "options", "stopped_by"),
    [
        ({"a": FAIR, "b": GOOD}, {}, []),
        ({"a": NOISE, "b": GOOD}, {}, ["baseline_not_above_chance"]),
        ({"a": FAIR, "b": GOOD}, {"features": ["a", "b"]}, []),
        ({"a": GOOD, "b": FAIR}, {"features": ["b", "a"]}, ["baseline_shares_options"]),
        ({"old": GOOD, "new": WEAK, "b": FAIR}, {"features": ["new", "b"]}, ["baseline_shares_options"]),
        ({"old": GOOD, "new": WEAK, "b": FAIR}, {"ignore": "old"}, ["baseline_shares_options"]),
        (
            {"year": np.arange(4000) % 9, "town": ["Oslo"] * 4000, "a": FAIR, "b": GOOD},
            {"ignore": ["year", "town"]},
            [],
        ),
    ],
    ids=["sound", "a guess", "all columns", "another order", "other columns", "its column ignored", "a year ignored"],
)
def test_a_rare_class_hides_no_misfed_baseline(columns, options, stopped_by):
    (check,) = gate_on_auc(columns, **options).gate.checks
    assert (check.verdict, check.stopped_by) == ("inconclusive" if stopped_by else "pass", stopped_by)


def test_a_model_that_ranks_well_is_not_called_a_guess():
    report = gate_on_auc({"a": FAIR, "b": GOOD})
    assert report.metrics["roc_auc"].baseline.value == pytest.approx(roc_auc_score(LABELS, FAIR))
    assert codes(report) == {"class_never_predicted", "miscalibrated"}
    assert "another threshold" in report.findings[0].message


def test_a_label_that_neither_model_knows_favours_neither():
    holdout = csv(a=[*FAIR + 5, 1], b=[*GOOD + 5, 1], label=[*LABELS, 7])
    options = {"classes": [0, 1], "baseline_options": {"classes": [0, 1]}, "require": "roc_auc>=baseline-0.2"}
    report = score(logistic(1), holdout, baseline=logistic(0), **options)
    assert (report.gate.verdict, "unknown_labels" in codes(report)) == ("pass", True)


@pytest.mark.parametrize(("then", "did_better"), [(GOOD, True), (WEAK + 0.01 * GOOD, False)])
def test_how_it_did_before_is_judged_by_its_scores(then, did_better):
    positives = int(LABELS.sum())
    holdout = classified({"0": (4000 - positives, 0), "1": (positives, positives)})
    sums = measurement_of(binary(LABELS, FAIR, "logit"), binary(LABELS, WEAK, "logit")).sums
    earlier = {"reading": None, "options": {"features": ["old", "b"]}, "same_rows": True}
    use = Use(**earlier, rows=4000, correct=holdout.correct, roc_auc=roc_auc_score(LABELS, then))
    measurement = measured(holdout, baseline=paired(holdout, 0, 0), sums=sums)
    (check,) = reported(measurement, baseline_uses=[use], require=["roc_auc>=baseline"]).gate.checks
    assert check.stopped_by == ["baseline_did_better"] * did_better
