"""Findings on the scores: rows that could not be right, and results that a guess would match."""

import json
import math
from collections.abc import Iterator

from genscore.contract.measurement import Measurement, Scoring
from genscore.errors import listed, quoted
from genscore.report.findings import Remark, info, warning
from genscore.statistics.estimates import LOW, Rate
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.report import Report

_FEEDING_ADVICE = (
    "If it did better in training, it is probably fed wrongly: check the order of the columns (features), "
    "the label of each output (classes) and the scaling of the inputs, all shown under interpretation."
)
# Fewer rows of a class can all be missed by bad luck.
_ROWS_TO_EXPECT_A_PREDICTION = 10


def find(report: Report, measurement: Measurement) -> Iterator[Remark]:
    yield from _classes_look_permuted(measurement)
    yield from _not_above_chance(report)
    yield from _no_better_than_mean(report)
    yield from _wide_tolerance(report, measurement.holdout)
    yield from _default_tolerance(report)
    yield from _unscorable_rows(measurement.holdout, "the model", "holdout", "")
    if measurement.baseline:
        baseline = measurement.baseline.scoring
        yield from _unscorable_rows(baseline, "the baseline", "holdout", ", which makes it easier to beat")
    for role, scoring in (("training", measurement.train), ("validation", measurement.validation)):
        if scoring:
            yield from _unscorable_rows(scoring, "the model", role, ", which makes the gap look smaller")
    yield from _class_never_predicted(measurement.holdout)


def ranks_above_chance(report: Report) -> bool:
    """Whether the scores clearly put the right class higher, whatever predictions are made of them."""
    auc = report.metrics.get("roc_auc")
    return auc is not None and auc.low is not None and auc.low > 0.5


def lead_lost_to_groups(report: Report) -> bool:
    """Whether the accuracy would clearly beat a guess, if the rows were not in so few groups."""
    holdout = report.holdout
    if holdout.effective_rows is None or holdout.majority_share is None:
        return False
    return Rate(holdout.accuracy, holdout.rows).bound(LOW, 1 - report.confidence, "exact") > holdout.majority_share


def _classes_look_permuted(measurement: Measurement) -> Iterator[Remark]:
    better, holdout = measurement.relabelling, measurement.holdout
    if better:
        yield warning(
            "classes_look_permuted",
            "the model's classes seem to stand for other labels than they were matched with",
            f"The model gets {holdout.correct:,} of {holdout.rows:,} rows right, but would get {better.correct:,} if "
            "its classes stood for other labels. Check their order in training, and if it agrees, set "
            f"classes={json.dumps(better.classes, ensure_ascii=False, separators=(',', ':'))}",
        )


def _not_above_chance(report: Report) -> Iterator[Remark]:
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
    elif ranks_above_chance(report):
        message = (
            f"{comparison} on {percent(majority)}. Its scores do rank the rows better than chance (see roc_auc), so "
            "the fault is in how they become predictions: with two classes, try another threshold."
        )
    else:
        luck = "; on so few rows, that lead may be luck" if accuracy > majority else ""
        message = f"{comparison} on {percent(majority)}{luck}. {_FEEDING_ADVICE}"
    yield warning("not_above_chance", None, message)


def _no_better_than_mean(report: Report) -> Iterator[Remark]:
    if report.regression and report.regression.r2 is not None and report.regression.r2 <= 0:
        yield warning(
            "no_better_than_mean",
            None,
            f"R² is {number(report.regression.r2)}: always guessing the mean label would be at least as close. "
            "If the model did better in training, check the order of the columns (features), the scaling of the "
            "inputs, and whether it predicts the label in another unit, such as its logarithm.",
        )


def _wide_tolerance(report: Report, holdout: Scoring) -> Iterator[Remark]:
    if not report.regression or not holdout.residuals or holdout.residuals.label_spread is None:
        return
    if report.regression.default_tolerance or report.targets:
        return
    deviation = math.sqrt(holdout.residuals.label_spread / holdout.rows)
    # By Chebyshev's inequality, at least three quarters of any labels are within two deviations of their mean.
    if report.regression.tolerance >= 2 * deviation:
        yield warning(
            "wide_tolerance",
            None,
            f"The tolerance, {number(report.regression.tolerance)}, is at least twice the labels' standard deviation, "
            f"{number(deviation)}, so always guessing the mean would be right on 75% of the rows or more. "
            "Check that the tolerance is in the label's unit.",
        )


def _default_tolerance(report: Report) -> Iterator[Remark]:
    if report.regression and report.regression.default_tolerance:
        yield info(
            "default_tolerance",
            f"No tolerance was given, so the error and G count a row as right within "
            f"{number(report.regression.tolerance)} of its label, a tenth of the labels' standard deviation. "
            "MAE, RMSE and R² do not depend on that.",
        )


def _unscorable_rows(scoring: Scoring, who: str, role: str, effect: str) -> Iterator[Remark]:
    if scoring.non_finite_rows:
        fact = f"{who} gives NaN or infinity for {counted(scoring.non_finite_rows, f'{role} row')}"
        yield warning(
            "non_finite_output",
            fact + effect,
            f"{capitalized(fact)} of {scoring.rows:,}. Such rows count as wrong{effect}. "
            "Look for missing values in the data, and for inputs far outside the range of the training set.",
        )
    unknown = scoring.classes.unknown_labels if scoring.classes else []
    if unknown:
        yield warning(
            "unknown_labels",
            f"some {role} rows have labels that {who} cannot predict{effect}",
            f"Some {role} rows have a label that is none of {who}'s classes: {listed(unknown)}. Such rows count as "
            f"wrong{effect}. If these are its classes under other names, list the names in its order with classes.",
        )


def _class_never_predicted(holdout: Scoring) -> Iterator[Remark]:
    if not holdout.classes:
        return
    unknown = set(holdout.classes.unknown_labels)
    missed = [
        each.label
        for each in holdout.classes.classes
        if each.rows >= _ROWS_TO_EXPECT_A_PREDICTION and not each.predicted and each.label not in unknown
    ]
    if missed:
        which = f"class {quoted(missed[0])}" if len(missed) == 1 else f"{len(missed):,} of its classes"
        yield warning(
            "class_never_predicted",
            f"the model never predicts {which}",
            f"The model never predicts {listed(missed)}, though the holdout has such rows. Overall accuracy can hide "
            "this: see balanced_accuracy, and gate on min_recall if every class matters.",
        )
