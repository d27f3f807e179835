"""A report for a submitter, who gets the figures but never a row of the holdout.

A model can echo its input as a score or as a class, so what it gave for single rows is withheld too.
"""

from collections.abc import Collection
from typing import Any

from genscore.errors import WITHHELD, listed, quoted
from genscore.findings import WARNINGS, FindingKind
from genscore.wording import capitalized
from genscore_schemas.finding import Finding
from genscore_schemas.report import Report

_FEWEST_ROWS_OF_A_BIN = 5
_MADE_OF_FIGURES = frozenset(
    {
        *("not_above_chance", "default_tolerance", "no_better_than_mean", "wide_tolerance", "non_finite_output"),
        *("miscalibrated", "biased", "shifted", "slices_not_searched", "limit_met_by_chance", "no_boxes"),
        *("low_confidence", "duplicate_rows", "errors_in_runs", "holdout_reused", "holdout_too_small_for_g"),
        *("memorized_training_set", "overfit", "training_bound", "train_worse_than_holdout"),
        *("validation_better_than_holdout", "capacity_exceeds_training_set", "parameters_exceed_training_set"),
        *("baseline_is_model", "baseline_not_above_chance", "scores_differ", "p_value_ignores_groups"),
        *("capacity_estimated", "batch_dependent", "training_mode", "partly_on_cpu", "index_column_dropped"),
    }
)
"""The findings that keep their message. Any other, and so any new one, gets the words of its kind."""
_CLASS_FIELDS = ("label", "prediction", "class_label")


def without_rows(report: Report) -> Report:
    values = report.model_dump()
    values["mistakes"] = []
    values["findings"] = [_finding(each).model_dump() for each in report.findings]
    values["interpretation"]["notes"] = []
    for weak in values["weak_slices"] or []:
        if not set(weak["columns"]).isdisjoint(report.interpretation.unused_columns):
            withheld = f"{WITHHELD} values of {listed(weak['columns'])}"
            values["summary"] = values["summary"].replace(f" where {weak['description']};", f" for {withheld};")
            weak["description"] = withheld
    if report.regression:
        values["regression"]["sample"] = []
    if report.classification and (curves := values["classification"]["curves"]):
        curves["thresholds"] = []
        curves["calibration"] = [
            each for each in curves["calibration"] or [] if each["rows"] >= _FEWEST_ROWS_OF_A_BIN
        ] or None
    cells = _cells_among_classes(report)
    return Report.model_validate(_without(cells, values) if cells else values)


def _finding(finding: Finding) -> Finding:
    if finding.code in _MADE_OF_FIGURES:
        return finding
    kind = FindingKind[finding.code]
    words = f"{WARNINGS[kind].cause}; {WARNINGS[kind].remedy}" if kind in WARNINGS else kind.value.meaning
    return finding.model_copy(update={"message": f"{capitalized(words)}. The details are for those who may see rows."})


def _cells_among_classes(report: Report) -> set[str]:
    """The labels and predictions that the model neither lists nor ever gets right."""
    classes = report.classification.classes if report.classification else report.answers or []
    known = set(report.interpretation.classes or [])
    return {each.label for each in classes if each.label not in known and not each.correct}


def _without(cells: Collection[str], value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without(cells, each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_without(cells, each, field) for each in value]
    if not isinstance(value, str):
        return value
    if field in _CLASS_FIELDS and value in cells:
        return WITHHELD
    if field in ("summary", "message", "reason"):
        for cell in cells:
            value = value.replace(quoted(cell), WITHHELD)
    return value
