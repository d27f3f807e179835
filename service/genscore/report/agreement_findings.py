"""Findings where the labels are a baseline's answers: whether agreeing with them proves anything."""

from collections.abc import Iterator

from genscore.contract.history import History
from genscore.contract.measurement import Measurement, Scoring
from genscore.errors import listed
from genscore.findings import Checks, FindingKind
from genscore.report.baseline_findings import bounded_metrics, same_file, scores_differ, shares_options
from genscore.report.findings import RaisedFinding, found
from genscore.report.score_findings import never_predicted, of_any_labels
from genscore.wording import percent
from genscore_schemas.options import Options
from genscore_schemas.report import Report

_OF_DISAGREEMENT = {"disagreement", "error", "accuracy"}
_SHARE_OF_THE_MAP = 0.8
"""A good copy's precision and recall lose only the boxes whose scores lie near the threshold."""


def find(report: Report, measurement: Measurement, options: Options, history: History) -> Iterator[RaisedFinding]:
    holdout = measurement.holdout
    assert measurement.baseline
    yield from same_file(report, measurement.baseline)
    yield from shares_options(measurement.baseline, options, history)
    yield from list(_one_answer(report)) or list(_never_given(report, holdout)) or _not_above_chance(report)
    yield from scores_differ(report, measurement, _OF_DISAGREEMENT)
    yield from _boxes_differ(report)
    yield from of_any_labels(report, holdout)


def _one_answer(report: Report) -> Iterator[RaisedFinding]:
    """Two models that are both fed wrongly often give one answer to everything, and so agree."""
    classes = report.classification.classes if report.classification else report.answers or []
    given = [each.label for each in classes if each.rows]
    is_the_same = {
        "multilabel": all(each.rows in (0, report.holdout.rows) for each in classes),
        "detection": not given,  # boxes of one class still differ in their places
    }
    if not classes or not is_the_same.get(report.task, len(given) <= 1):
        return
    answer = f"just {listed(given)}" if given else "nothing"
    yield found(
        FindingKind.single_class,
        f"The baseline answers {answer} on every row, so a model that always did would agree with it. "
        "Check under interpretation that it is fed as in production, and add rows that get other answers.",
        cause="the baseline gives every row the same answer",
    )


def _never_given(report: Report, holdout: Scoring) -> Iterator[RaisedFinding]:
    if missed := never_predicted(report, holdout):
        yield found(
            FindingKind.class_never_predicted,
            f"The model never answers {listed(missed)}, though the baseline does. The share of rows on which the two "
            "agree can hide this: gate on the recall of each class that matters.",
            cause="the model never gives one of the baseline's answers",
        )


def _not_above_chance(report: Report) -> Iterator[RaisedFinding]:
    if report.generalization.above_chance is False:
        yield found(
            FindingKind.not_above_chance,
            f"The two agree on {percent(report.holdout.accuracy)} of the rows, and always giving the baseline's "
            f"commonest answer would on {percent(report.holdout.majority_share)}. If the model is a copy of the "
            "baseline, check under interpretation that both are fed alike.",
            cause="the two do not clearly agree more often than a guess would",
        )


def _boxes_differ(report: Report) -> Iterator[RaisedFinding]:
    """AP reads only the order of the scores, and only in the classes that the baseline finds."""
    limited = bounded_metrics(report)
    map50 = report.metrics.get("map50")
    if not map50 or limited <= {"recall", "precision"} or limited & _OF_DISAGREEMENT:
        return
    for name in ("recall", "precision"):
        if (
            name not in limited
            and (share := report.metrics.get(name))
            and share.value < _SHARE_OF_THE_MAP * map50.value
        ):
            yield found(
                FindingKind.scores_differ,
                f"At the threshold, the {name} against the baseline's boxes is only {percent(share.value)}, "
                f"which the mAP does not show. Check the export, or also gate on {name}.",
                cause=f"the {name} against the baseline's boxes is only {percent(share.value)}, which no check limits",
                stops=Checks.BOUNDED,
            )
            return
