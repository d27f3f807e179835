"""Findings on the scores: rows that could not be right, and results that a guess would match."""

import json
from collections.abc import Collection, Iterator

from genscore.contract.measurement import Measurement, Scoring
from genscore.contract.plan import Stage
from genscore.errors import listed, quoted
from genscore.findings import FindingKind
from genscore.report.findings import RaisedFinding, found, found_in
from genscore.report.generalization import ranks_above_chance
from genscore.statistics.estimates import LOW, Rate
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.report import Report

_FEEDING_ADVICE = (
    "If it did better in training, it is probably fed wrongly: check the order of the columns (features), "
    "the label of each output (classes) and the scaling of the inputs, all shown under interpretation."
)
# Fewer rows of a class can all be missed by bad luck.
_ROWS_TO_EXPECT_A_PREDICTION = 10
# For each stage: whose answers they are, on which rows, and what it does that they count as wrong.
_UNSCORABLE: dict[Stage, tuple[str, str, str]] = {
    "holdout": ("the model", "holdout", ""),
    "baseline": ("the baseline", "holdout", ", which makes it easier to beat"),
    "train": ("the model", "training", ", which makes the gap look smaller"),
    "validation": ("the model", "validation", ", which makes the gap look smaller"),
}


def find(report: Report, measurement: Measurement) -> Iterator[RaisedFinding]:
    holdout = measurement.holdout
    ranks_well = ranks_above_chance(report)
    on_missed_classes = list(_class_never_predicted(report, holdout, ranks_well))
    yield from _classes_look_permuted(measurement)
    if not (ranks_well and on_missed_classes):  # such a model is no guess, and the other warning says what is wrong
        yield from _not_above_chance(report, ranks_well)
    yield from _no_better_than_mean(report)
    yield from of_any_labels(report, holdout)
    if measurement.baseline:
        # Rows whose label neither can predict are wrong for both, and so favour neither.
        yield from _unscorable_rows(measurement.baseline.scoring, "baseline", _unknown_labels(holdout))
    if measurement.train:
        yield from _unscorable_rows(measurement.train, "train")
    if measurement.validation:
        yield from _unscorable_rows(measurement.validation, "validation")
    yield from on_missed_classes


def of_any_labels(report: Report, holdout: Scoring) -> Iterator[RaisedFinding]:
    """Those that mean the same where the labels are a baseline's answers."""
    yield from _wide_tolerance(report, holdout)
    yield from _default_tolerance(report)
    yield from _unscorable_rows(holdout, "holdout")


def lead_lost_to_groups(report: Report) -> bool:
    """Whether the accuracy would clearly beat a guess, if the rows were not in so few groups."""
    holdout = report.holdout
    if holdout.effective_rows is None or holdout.majority_share is None:
        return False
    return Rate(holdout.accuracy, holdout.rows).bound(LOW, 1 - report.confidence, "exact") > holdout.majority_share


def _classes_look_permuted(measurement: Measurement) -> Iterator[RaisedFinding]:
    better, holdout = measurement.relabelling, measurement.holdout
    if better:
        yield found(
            FindingKind.classes_look_permuted,
            f"The model gets {holdout.correct:,} of {holdout.rows:,} rows right, but would get {better.correct:,} if "
            "its classes stood for other labels. Check their order in training, and if it agrees, set "
            f"classes={json.dumps(better.classes, ensure_ascii=False, separators=(',', ':'))}",
        )


def _not_above_chance(report: Report, ranks_well: bool) -> Iterator[RaisedFinding]:
    accuracy, majority = report.holdout.accuracy, report.holdout.majority_share
    if majority is None or report.generalization.above_chance:
        return
    comparison = f"The model is right on {percent(accuracy)} of the holdout, and always guessing the commonest label"
    if majority == 1:
        message = f"{comparison} on all of it, so this holdout cannot show that any model beats a guess."
    elif lead_lost_to_groups(report):
        message = (
            f"{comparison} on {percent(majority)}. But its groups make the holdout worth only "
            f"{number(report.holdout.effective_rows)} independent rows, on which that lead may be luck. "
            "Add rows from more groups, and check that group names the right column."
        )
    elif ranks_well:
        message = (
            f"{comparison} on {percent(majority)}. Its scores do rank the rows better than chance (see roc_auc), so "
            "the fault is in how they become predictions: with two classes, try another threshold."
        )
    else:
        luck = "; on so few rows, that lead may be luck" if accuracy > majority else ""
        message = f"{comparison} on {percent(majority)}{luck}. {_FEEDING_ADVICE}"
    yield found(FindingKind.not_above_chance, message)


def _no_better_than_mean(report: Report) -> Iterator[RaisedFinding]:
    if report.regression and report.regression.r2 is not None and report.regression.r2 <= 0:
        yield found(
            FindingKind.no_better_than_mean,
            f"R² is {number(report.regression.r2)}: always guessing the mean label would be at least as close. "
            "If the model did better in training, check the order of the columns (features), the scaling of the "
            "inputs, and whether it predicts the label in another unit, such as its logarithm.",
        )


def _wide_tolerance(report: Report, holdout: Scoring) -> Iterator[RaisedFinding]:
    if (
        not report.regression
        or not holdout.residuals
        or report.regression.default_tolerance
        or report.regression.quantiles
    ):
        return
    deviation, guess = holdout.residuals.label_deviation, holdout.residuals.guess_share
    # By Chebyshev's inequality, at least three quarters of any labels are within two deviations of their mean.
    if report.regression.tolerance >= 2 * deviation and not report.targets:
        yield found(
            FindingKind.wide_tolerance,
            f"The tolerance, {number(report.regression.tolerance)}, is at least twice the labels' standard deviation, "
            f"{number(deviation)}, so always guessing the mean would be right on 75% of the rows or more. "
            "Check that the tolerance is in the label's unit.",
        )
    elif guess > 0.5 and Rate(report.holdout.accuracy, holdout.rows).bound(LOW, 1 - report.confidence, "exact") < guess:
        yield found(
            FindingKind.wide_tolerance,
            f"The model is within the tolerance on {percent(report.holdout.accuracy)} of the rows, and one constant "
            f"guess would be on {percent(guess)}, since most labels lie close together. Tighten the tolerance, or gate "
            "on a metric that such a guess cannot meet, such as r2.",
            cause="the model is not clearly within the tolerance more often than one constant guess",
        )


def _default_tolerance(report: Report) -> Iterator[RaisedFinding]:
    if report.regression and report.regression.default_tolerance:
        yield found(
            FindingKind.default_tolerance,
            f"No tolerance was given, so the error and G count a row as right within "
            f"{number(report.regression.tolerance)} of its label, a tenth of the labels' standard deviation. "
            "MAE, RMSE and R² do not depend on that.",
        )


def _unscorable_rows(scoring: Scoring, stage: Stage, except_labels: Collection[str] = ()) -> Iterator[RaisedFinding]:
    who, role, effect = _UNSCORABLE[stage]
    if scoring.non_finite_rows:
        fault = f"{who} gives NaN or infinity for {counted(scoring.non_finite_rows, f'{role} row')}"
        yield found_in(
            stage,
            FindingKind.non_finite_output,
            f"{capitalized(fault)} of {scoring.rows:,}. Such rows count as wrong{effect}. "
            "Look for missing values in the data, and for inputs far outside the range of the training set.",
            cause=fault + effect,
        )
    if unknown := [label for label in _unknown_labels(scoring) if label not in except_labels]:
        yield found_in(
            stage,
            FindingKind.unknown_labels,
            f"Some {role} rows have a label that is none of {who}'s classes: {listed(unknown)}. Such rows count as "
            f"wrong{effect}. If these are its classes under other names, list the names in its order with classes.",
            cause=f"some {role} rows have labels that {who} cannot predict{effect}",
        )


def _unknown_labels(scoring: Scoring) -> list[str]:
    return scoring.classes.unknown_labels if scoring.classes else []


def never_predicted(report: Report, holdout: Scoring) -> list[str]:
    classes = holdout.classes.classes if holdout.classes else report.answers or []
    unknown = set(_unknown_labels(holdout))
    return [
        each.label
        for each in classes
        if each.rows >= _ROWS_TO_EXPECT_A_PREDICTION and not each.predicted and each.label not in unknown
    ]


def _class_never_predicted(report: Report, holdout: Scoring, ranks_well: bool) -> Iterator[RaisedFinding]:
    missed = never_predicted(report, holdout)
    if not missed:
        return
    which = f"class {quoted(missed[0])}" if len(missed) == 1 else f"{len(missed):,} of its classes"
    message = (
        f"The model never predicts {listed(missed)}, though the holdout has such rows. The share that is right can "
        "hide this: see macro_f1, and gate on the recall of each class that matters."
    )
    if ranks_well:
        message += " Its scores do rank the rows better than chance (see roc_auc), so another threshold may help."
    yield found(FindingKind.class_never_predicted, message, cause=f"the model never predicts {which}")
