"""What lists, histories and rankings need of a report. It is stored beside the report, which can take megabytes.

A release that changes what a brief holds sets the stored ones to null in its migration.
"""

from genscore.metrics.metric import BASELINE
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.studies.pairs import StoredRows, stored_rows
from genscore_schemas.base import Schema
from genscore_schemas.capacity import Basis
from genscore_schemas.evaluation import Headline
from genscore_schemas.gate import Verdict
from genscore_schemas.options import Task
from genscore_schemas.report import Holdout, Report

# A model that calls every row positive has the best recall, so these alone make a poor ranking.
_ONE_SIDED = ("recall", "precision")


class Brief(Schema):
    headline: Headline
    holdout: Holdout
    label: str
    task: Task
    threshold: float | None
    rules: int | None
    basis: Basis
    train_error: float | None
    train_rows: int | None
    verdict: Verdict | None
    warnings: list[str]
    results: dict[str, tuple[float, float | None, float | None]]
    """The value and the interval of each metric that it can be ranked on, with those that fit the task first."""
    stored: StoredRows


def brief_of(report: Report) -> Brief:
    return Brief(
        headline=headline.headline(report),
        holdout=report.holdout,
        label=report.interpretation.label,
        task=report.task,
        threshold=report.interpretation.threshold,
        rules=report.capacity.rules,
        basis=report.capacity.basis,
        train_error=report.train.error if report.train else None,
        train_rows=report.train.rows if report.train else None,
        verdict=report.gate.verdict if report.gate else None,
        warnings=sorted({finding.code for finding in report.findings if finding.severity == "warning"}),
        results={each.key: (each.value, each.low, each.high) for each in _results(report)},
        stored=stored_rows(report),
    )


def _results(report: Report) -> list[MetricResult]:
    fitting = [key for key in headline.task_metrics(report) if key not in _ONE_SIDED]
    if headline.rare_class(report):
        fitting = ["roc_auc", "average_precision", "f1", *fitting]
    # Disagreement is with each evaluation's own baseline, and says nothing of which model is better.
    keys = list(dict.fromkeys((*fitting, "error", *report.metrics)))
    keys = [key for key in keys if BASELINE not in headline.metric_of(key).needs]
    keys = [key for key in keys if not headline.metric_of(key).either_side]  # neither end of these is the better one
    return list(filter(None, (headline.measured(report, key) for key in keys)))
