"""Which metrics a report leads with, and the one range that goes with each.

It reads only the finished report, so it serves stored ones too, and those of release 1.0.0.
"""

from dataclasses import dataclass, replace

from genscore.metrics import GATED_BY, METRICS
from genscore_schemas.evaluation import Headline
from genscore_schemas.gate import Check
from genscore_schemas.intervals import ErrorInterval, Interval
from genscore_schemas.report import ClassScore, Holdout, Report, Slice

# At this share of the rows or less, a model can be 80% right and miss a class altogether.
_RARE_SHARE = 0.2


@dataclass(frozen=True)
class Standing:
    """A metric's value and its range. An end is None where it is endless or unknown."""

    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    approximate: bool = False
    check: Check | None = None
    """The check that limits it. Then `low` and `high` are that check's one-sided bounds."""

    @property
    def deciding_bound(self) -> float | None:
        """A check fails on its best case, and otherwise stands or falls by its worst."""
        if self.check is None:
            return None
        return self.check.best if self.check.verdict == "fail" else self.check.bound


def headline(report: Report) -> Headline:
    """The figures for a list or a history: of the first metric that the gate limits, or else of the task's own."""
    lead = lead_standings(report)[0]
    return Headline(
        metric=lead.metric,
        value=lead.value,
        low=lead.low,
        high=lead.high,
        limit=lead.check.limit if lead.check else None,
        higher_is_better=METRICS[lead.metric].higher_is_better,
        rows=report.holdout.rows,
        g=report.generalization.g,
        mec_bits=report.capacity.mec_bits,
        warnings=sum(finding.severity == "warning" for finding in report.findings),
        model=report.model.digest,
        holdout=report.holdout.digest,
    )


def lead_standings(report: Report) -> list[Standing]:
    """The metrics that the gate limits, and then those that fit the task. There is always at least one."""
    gated = [metric_of(check) for check in _checks(report) if check.class_label is None]
    names = list(dict.fromkeys([*gated, *task_metrics(report)]))
    if "accuracy" in names and "error" in names and "error" not in gated:
        names.remove("error")  # the same figure twice, with two ranges
    standings = [standing(report, name) for name in names if name]
    return [each for each in standings if each] or [error_standing(report)]


def task_metrics(report: Report) -> list[str]:
    """The metrics that say most about a model of this kind, the most telling first."""
    if report.task == "regression":
        return ["mae", "rmse"]
    if report.task == "multilabel":
        return ["micro_f1", "macro_f1", "answer_accuracy"]
    if report.task == "per_position":
        takes_images = any(len(binding.shape) >= 3 for binding in report.interpretation.inputs)
        return ["mean_iou" if takes_images else "macro_f1", "answer_accuracy"]
    rare = rare_class(report)
    if rare is None or not report.classification or not report.metrics:
        return ["error"]
    if rare.label == report.classification.positive_class:
        return ["recall", "precision", "roc_auc"]
    return ["balanced_accuracy", "roc_auc"]


def rare_class(report: Report) -> ClassScore | None:
    """The smaller of two classes, or the positive one among more, if it is so rare that accuracy hides it."""
    if report.classification is None:
        return None
    candidates = [each for each in report.classification.classes if each.rows]
    if len(candidates) != 2:
        candidates = [each for each in candidates if each.label == report.classification.positive_class]
    return next((each for each in candidates if each.rows <= _RARE_SHARE * report.holdout.rows), None)


def standing(report: Report, metric: str, part: Slice | None = None) -> Standing | None:
    """A metric on the holdout or on a slice, with the bounds of the check that limits it there, if one does."""
    place = (part.column, part.value) if part else (None, None)
    for check in worst_first(report):
        elsewhere = check.against_baseline or check.class_label or (check.slice_column, check.slice_value) != place
        decided = None if elsewhere or metric_of(check) != metric else check_standing(check)
        if decided:
            return decided
    return measured(report, metric, part)


def error_standing(report: Report) -> Standing:
    """The holdout's error, with the bounds of a check on it or on the accuracy."""
    for check in worst_first(report):
        if check.name == "min_accuracy" and check.best is not None and check.bound is not None:
            mirrored = {"limit": 1 - check.limit, "bound": 1 - check.bound, "best": 1 - check.best}
            low, high = mirrored["best"], mirrored["bound"]
            return Standing("error", report.holdout.error, low, high, check=check.model_copy(update=mirrored))
    found = standing(report, "error")
    assert found, "every report has an error"
    return found


def measured(report: Report, metric: str, part: Slice | None = None) -> Standing | None:
    """A metric with its two-sided interval, whatever the gate made of it."""
    found = (part or report).metrics.get(metric)
    if found:
        return Standing(metric, found.value, found.low, found.high, found.guarantee == "approximate")
    score: Holdout | Slice = part or report.holdout
    ends = error_range(report, score.error_interval)
    if metric == "error":
        return Standing(metric, score.error, ends.low, ends.high)
    # Release 1.0.0 stored no `metrics`, but it did store these few elsewhere.
    if metric == "accuracy":
        return Standing(metric, 1 - score.error, 1 - ends.high, 1 - ends.low)
    if metric in ("mae", "rmse", "r2") and report.regression and not report.metrics and part is None:
        value = getattr(report.regression, metric)
        return None if value is None else Standing(metric, value)
    return None


def check_standing(check: Check) -> Standing | None:
    """What a check measured, between its two one-sided bounds. None for a check that has no bound."""
    metric = metric_of(check)
    if metric is None or check.value is None or not (check.guarantee or check.bound is not None):
        return None
    found = Standing(metric, check.value, check.best, check.bound, check.guarantee == "approximate", check)
    return replace(found, low=check.bound, high=check.best) if METRICS[metric].higher_is_better else found


def metric_of(check: Check) -> str | None:
    """The metric that a check limits. A limit on the error of each slice is a limit on the error."""
    if check.name == "max_slice_error":
        return "error"
    if check.metric is None and check.name in GATED_BY:
        return GATED_BY[check.name].name
    return check.metric


def error_range(report: Report, intervals: ErrorInterval) -> Interval:
    """Of the two intervals on an error, the one that the request's method asks for."""
    method = report.method or (report.gate.method if report.gate else None)
    return intervals.exact if method == "exact" and intervals.exact else intervals.hoeffding


def worst_first(report: Report) -> list[Check]:
    """The gate's checks, with those that stopped the model first."""
    return sorted(_checks(report), key=lambda check: ("fail", "inconclusive", "pass").index(check.verdict))


def _checks(report: Report) -> list[Check]:
    return report.gate.checks if report.gate else []
