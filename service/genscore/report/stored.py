"""Read a stored report. This is the one place that knows what earlier releases left out of one."""

import math
from typing import Any

from genscore.errors import quoted
from genscore.report.sources import numbering_of
from genscore_schemas.gate import Check
from genscore_schemas.interpretation import Source
from genscore_schemas.metrics import MetricValue
from genscore_schemas.report import Report

_METRICS_OF_1_0_0_CHECKS = {
    "max_error": "error",
    "min_accuracy": "accuracy",
    "min_recall": "recall",
    "max_slice_error": "error",
}


def upgraded(report: Report) -> Report:
    """The report with the later fields that follow from what it has. No stored value changes."""
    if report.interpretation.source is None:
        interpretation = report.interpretation.model_copy(update={"source": _source(report)})
        report = report.model_copy(update={"interpretation": interpretation})
    return report if report.method else _from_the_first_release(report)  # every later one stores the method


def _source(report: Report) -> Source | None:
    """None where no mistake shows it, and for numbers that may be the ids of pictures."""
    sources = {each.row: each.source for each in report.mistakes if each.source}
    if not sources:
        return None
    if not all(map(str.isdecimal, sources.values())):
        return "picture"
    format, inputs = report.interpretation.format, report.interpretation.inputs
    if format != "npz" and any(len(each.columns) == 1 and len(each.shape) >= 2 for each in inputs):
        return None
    return numbering_of(format, all(source == str(row) for row, source in sources.items()))


def _from_the_first_release(report: Report) -> Report:
    holdout, gate = report.holdout, report.gate
    later: dict[str, Any] = {"method": gate.method if gate else "hoeffding"}
    if gate:
        later["gate"] = gate.model_copy(update={"checks": [_check(report, check) for check in gate.checks]})
    if holdout.error_interval.exact is None:  # the rows were grouped, and Hoeffding's half-width tells how many count
        effective_rows = math.log(2 / (1 - report.confidence)) / (2 * holdout.error_interval.hoeffding.epsilon**2)
        later["holdout"] = holdout.model_copy(update={"effective_rows": effective_rows})
    if report.regression:
        values = report.regression.model_dump(include={"mae", "rmse", "r2"}, exclude_none=True)
        later["metrics"] = {
            key: MetricValue(value=value, low=None, high=None, guarantee="approximate") for key, value in values.items()
        }
    return report.model_copy(update=later)


def _check(report: Report, check: Check) -> Check:
    """Only its message names the class or slice that it rests on, and cuts a long name, so the value comes first."""
    reason = check.message.partition(": ")[2].removesuffix(".")
    later = {"reason": reason, "metric": _METRICS_OF_1_0_0_CHECKS.get(check.name)}

    def fit(value: float | None, *names: str) -> tuple[bool, int]:
        return math.isclose(value or 0, check.value or 0), sum(quoted(name) in reason for name in names)

    if check.name == "min_recall" and report.classification:
        later["class_label"] = max(report.classification.classes, key=lambda each: fit(each.recall, each.label)).label
    if check.name == "max_slice_error" and report.slices:
        part = max(report.slices, key=lambda each: fit(each.error, each.column, each.value))
        later |= {"slice_column": part.column, "slice_value": part.value}
    return check.model_copy(update=later)
