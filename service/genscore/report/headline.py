"""Which metrics a report leads with, and the one range that goes with each."""

from dataclasses import dataclass, replace

from genscore.errors import quoted
from genscore.gate.limits import MEASURES
from genscore.metrics.curves import RARE_SHARE
from genscore.metrics.metric import Measure, Metric
from genscore.tasks import QUANTILES, TASKS, TaskSpec, metric_named
from genscore_schemas.evaluation import Headline
from genscore_schemas.gate import Check
from genscore_schemas.intervals import ErrorInterval, Interval
from genscore_schemas.options import LabelSource
from genscore_schemas.report import ClassScore, Holdout, Report, Slice


@dataclass(frozen=True)
class MetricResult:
    """A metric's value and its range. An end is None where it is endless or unknown."""

    key: str
    """As in `Report.metrics`: a metric's name, perhaps with a class, as in `recall[fraud]`."""
    value: float
    low: float | None = None
    high: float | None = None
    approximate: bool = False
    check: Check | None = None
    """The check that limits it. Then `low` and `high` are that check's one-sided bounds."""

    @property
    def metric(self) -> Measure:
        return metric_of(self.key).facing(self.check.higher_is_better) if self.check else metric_of(self.key)

    @property
    def deciding_bound(self) -> float | None:
        """A check fails on its best case, and otherwise stands or falls by its worst."""
        if self.check is None:
            return None
        return self.check.best if self.check.verdict == "fail" else self.check.bound


def metric_of(key: str) -> Measure:
    name = key.partition("[")[0]
    return MEASURES.get(name) or metric_named(name)


def title_of(key: str, labels_from: LabelSource | None = None) -> str:
    """Such as "ROC AUC" or "recall of 'fraud'"."""
    _, bracket, label = key.partition("[")
    return metric_of(key).title_for(labels_from) + (f" of {quoted(label.removesuffix(']'))}" if bracket else "")


def title_in_lists(lead: Headline) -> str:
    """Beside evaluations that had true labels, one that had none must say so."""
    title = title_of(lead.metric, lead.labels_from)
    return f"{title}, against the baseline's answers" if lead.labels_from and "baseline" not in title else title


def headline(report: Report) -> Headline:
    """The figures for a list or a history: of the first metric that the gate limits, or else of the task's own."""
    lead = lead_results(report)[0]
    return Headline(
        metric=lead.key,
        value=lead.value,
        low=lead.low,
        high=lead.high,
        limit=lead.check.limit if lead.check else None,
        higher_is_better=lead.metric.higher_is_better,
        rows=report.holdout.rows,
        g=report.generalization.g,
        mec_bits=report.capacity.mec_bits,
        warnings=sum(finding.severity == "warning" for finding in report.findings),
        model=report.model.digest,
        holdout=report.holdout.digest,
        labels_from=report.labels_from,
        failed_checks=[check.name for check in _checks(report) if check.verdict == "fail"],
        inconclusive_checks=[check.name for check in _checks(report) if check.verdict == "inconclusive"],
    )


def lead_results(report: Report) -> list[MetricResult]:
    """The metrics that the gate limits, and then those that fit the task. There is always at least one."""
    # The class that decides min_recall may be another one for each model.
    gated = [key_of(report, check) for check in _checks(report) if check.name != "min_recall"]
    keys = [key for key in gated if key and (key == "error" or isinstance(metric_of(key), Metric))]
    # The accuracy and the error are one figure, which should not be given with two ranges.
    keys += [key for key in task_metrics(report) if key != "error" or "accuracy" not in keys]
    found = [gate_result(report, key) for key in dict.fromkeys(keys)]
    return [each for each in found if each] or [error_result(report)]


def leads_with_error(report: Report) -> bool:
    return lead_results(report)[0].key in ("error", "accuracy")


def task_metrics(report: Report) -> list[str]:
    """The metrics that say most about this model, the most telling first: its task's, unless a class is rare."""
    rare, fitting = rare_class(report), []
    if rare and not report.labels_from:
        is_positive = rare.label == _positive_class(report)
        fitting = ["recall", "precision", "roc_auc"] if is_positive else ["balanced_accuracy", "roc_auc"]
    return [key for key in fitting if key in report.metrics] or task_headline(report)


def task_of(report: Report) -> TaskSpec:
    task = QUANTILES if report.regression and report.regression.quantiles else TASKS[report.task]
    return task.without_labels() if report.labels_from else task


def task_headline(report: Report) -> list[str]:
    task = task_of(report)
    if report.labels_from:
        return [key for key in task.headline_without_labels if key in report.metrics] or ["error"]
    if task.headline_where_known and task.headline_where_known[0] in report.metrics:
        return list(task.headline_where_known)
    takes_images = any(len(binding.shape) >= 3 for binding in report.interpretation.inputs)
    return list(task.headline_on_images if takes_images and task.headline_on_images else task.headline)


def tolerance_of(report: Report) -> float | None:
    """How far from its label a prediction still counts as right."""
    return report.regression.tolerance if report.regression and not report.regression.quantiles else None


def rare_class(report: Report) -> ClassScore | None:
    """The smaller of two classes, or the positive one among more, if it is so rare that accuracy hides it."""
    if report.classification is None:
        return None
    candidates = [each for each in report.classification.classes if each.rows]
    if len(candidates) != 2:
        candidates = [each for each in candidates if each.label == _positive_class(report)]
    return next((each for each in candidates if each.rows <= RARE_SHARE * report.holdout.rows), None)


def gate_result(report: Report, key: str, part: Slice | None = None) -> MetricResult | None:
    """A metric on the holdout or on a slice, with the bounds of the check that limits it there, if one does."""
    place = (part.column, part.value) if part else (None, None)
    found = measured(report, key, part)
    for check in worst_first(report):
        here = (check.slice_column, check.slice_value) == place and not check.against_baseline
        if here and key_of(report, check) == key:
            return check_result(report, check) or (replace(found, check=check) if found else None)
    return found


def error_result(report: Report) -> MetricResult:
    """The holdout's error, with the bounds of a check on it, or on the share of right rows."""
    error, accuracy = gate_result(report, "error"), gate_result(report, "accuracy")
    assert error, "every report has an error"
    if error.check or not accuracy or not accuracy.check or abs(accuracy.value + error.value - 1) > 1e-9:
        return error  # with weights, the accuracy is another figure
    check = accuracy.check
    mirrored = {"limit": 1 - check.limit, "bound": _rest(check.bound), "best": _rest(check.best)}
    low, high = _rest(accuracy.high), _rest(accuracy.low)
    return replace(error, low=low, high=high, check=check.model_copy(update=mirrored))


def measured(report: Report, key: str, part: Slice | None = None) -> MetricResult | None:
    """A metric with its two-sided interval, whatever the gate made of it."""
    found = (part or report).metrics.get(key)
    if found:
        return MetricResult(key, found.value, found.low, found.high, found.guarantee == "approximate")
    score: Holdout | Slice = part or report.holdout
    ends, grouped = error_range(report, score.error_interval), report.holdout.effective_rows is not None
    if key == "error":
        return MetricResult(key, score.error, ends.low, ends.high, grouped)
    if key == "accuracy":
        return MetricResult(key, 1 - score.error, 1 - ends.high, 1 - ends.low, grouped)
    return None


def check_result(report: Report, check: Check) -> MetricResult | None:
    """What a check measured, between its two one-sided bounds. None for a check that has no bounds."""
    key = key_of(report, check)
    if key is None or check.value is None or check.guarantee is None:
        return None
    limits_from_below = metric_of(key).facing(check.higher_is_better).higher_is_better
    low, high = (check.bound, check.best) if limits_from_below else (check.best, check.bound)
    return MetricResult(key, check.value, low, high, check.guarantee == "approximate", check)


def key_of(report: Report, check: Check) -> str | None:
    """The key in `Report.metrics` of what a check limits."""
    if check.class_label in (None, _positive_class(report)):
        return check.metric
    return f"{check.metric}[{check.class_label}]"


def error_range(report: Report, intervals: ErrorInterval) -> Interval:
    """Of the two intervals on an error, the one that is nearest to the request's method."""
    return intervals.exact if report.method in ("exact", "normal") and intervals.exact else intervals.hoeffding


def worst_first(report: Report) -> list[Check]:
    """The gate's checks, with those that stopped the model first."""
    return sorted(_checks(report), key=lambda check: ("fail", "inconclusive", "pass").index(check.verdict))


def check_named(report: Report, name: str) -> Check | None:
    return next((check for check in _checks(report) if check.name == name), None)


def _checks(report: Report) -> list[Check]:
    return report.gate.checks if report.gate else []


def _positive_class(report: Report) -> str | None:
    return report.classification.positive_class if report.classification else None


def _rest(share: float | None) -> float | None:
    return None if share is None else 1 - share
