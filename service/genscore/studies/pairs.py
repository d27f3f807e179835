"""Whether one model is clearly worse than another on the same rows, from their stored predictions."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from genscore.errors import NotFoundError
from genscore.gate.limits import ERROR
from genscore.metrics.class_rows import Classified
from genscore.metrics.classes import ACCURACY
from genscore.metrics.metric import Metric
from genscore.metrics.regression import Regressed
from genscore.metrics.rows import Rows
from genscore.metrics.sums import sum_part, values_of
from genscore.report.metric_values import metrics_of
from genscore.statistics.significance import mcnemar
from genscore.tasks import METRICS, TASKS
from genscore_schemas.base import Schema
from genscore_schemas.metrics import ScoreScale
from genscore_schemas.options import Options
from genscore_schemas.report import Report

Predictions = Callable[[str], AbstractContextManager[Path]]
"""Gives the predictions file of an evaluation."""

# pa.array would import pandas, which takes a third of a second.
_NO_ROWS = pa.Table.from_batches([], pa.schema(dict.fromkeys(("label", "prediction", "score"), pa.float64())))
_ROUNDING = 1e-4
_FIRST_CLASSES = 20


class StoredRows(Schema):
    """How to read one evaluation's predictions, and the metrics that can be worked out from them."""

    metrics: dict[str, float]
    """With their reported values."""
    classes: list[str] | None = None
    """For a classifier: its first classes, and the positive one. The file names the others."""
    positive_class: str | None = None
    scale: ScoreScale | None = None

    def read(self, table: pa.Table) -> list[Rows]:
        """The file's rows, on each scale that its scores may be on."""
        if self.classes is None:
            return [Regressed.of(table["label"], table["prediction"])]
        return _classified(self.classes, self.positive_class, self.scale, table)


def stored_rows(report: Report) -> StoredRows:
    """The file has no weights, one score at most, and of several answers only whether all were right."""
    if TASKS[report.task].unit == "query":  # its lines are candidates, which are no units of a paired test
        return StoredRows(metrics={})
    stored = StoredRows(metrics={ERROR.name: report.holdout.error})
    if classification := report.classification:
        positive = classification.positive_class
        first = [each.label for each in classification.classes[:_FIRST_CLASSES]]
        stored = StoredRows(
            metrics=stored.metrics,
            classes=first if positive in (None, *first) else [*first, str(positive)],
            positive_class=positive,
            scale=classification.curves.scale if classification.curves and positive is not None else None,
        )
    has_one_answer = classification or (report.regression and not report.targets)
    if not has_one_answer or report.weight is not None:
        return stored
    rows, *_ = stored.read(_NO_ROWS)
    computable = (each.name for each in TASKS[report.task].metrics if each.applies_to(rows))
    values = {name: found.value for name in computable if (found := report.metrics.get(name))}
    return stored.model_copy(update={"metrics": stored.metrics | values})


class PairedTest:
    """Tests other evaluations against the best one, whose predictions are read once."""

    def __init__(
        self, evaluation: str, best: StoredRows, metric: str, predictions: Predictions, confidence: float
    ) -> None:
        self._best, self._metric, self._predictions, self._confidence = best, metric, predictions, confidence
        self._counts_right_rows = metric in (ERROR.name, ACCURACY.name)
        self._table = self._read(evaluation)

    def clearly_beats(self, evaluation: str, other: StoredRows) -> bool | None:
        """None if the predictions of either are missing, or do not determine the metric."""
        if self._table is None or (table := self._read(evaluation)) is None:
            return None
        if self._counts_right_rows:
            own, others = self._table["correct"], table["correct"]
            lost, gained = (pc.sum(pc.and_not(*pair)).as_py() for pair in ((own, others), (others, own)))
            return mcnemar(lost, gained) < 1 - self._confidence
        metric = METRICS[self._metric]
        rows = _as_reported(metric, other, table)
        if rows is None or self._rows is None:
            return None
        found = metrics_of(sum_part([metric], rows, self._rows), Options(confidence=self._confidence))[metric.name]
        if found is None or found.baseline is None:
            return False
        best_case = found.baseline.high if metric.higher_is_better else found.baseline.low
        return best_case is not None and metric.worse * best_case > 0

    @cached_property
    def _rows(self) -> Rows | None:
        return _as_reported(METRICS[self._metric], self._best, self._table)

    def _read(self, evaluation: str) -> pa.Table | None:
        """An evaluation of release 1.0.0 may have no file, and any may be deleted at this very moment."""
        columns = ["correct"] if self._counts_right_rows else ["label", "prediction", "score"]
        try:
            with self._predictions(evaluation) as path, parquet.ParquetFile(path, pre_buffer=False) as file:
                return file.read([name for name in columns if name in file.schema_arrow.names])
        except (FileNotFoundError, NotFoundError):
            return None


def _as_reported(metric: Metric[Any], stored: StoredRows, table: pa.Table) -> Rows | None:
    """The rows that give the metric's reported value. None if rounding has left the stored scores too coarse."""
    reported = stored.metrics[metric.name]

    def miss(rows: Rows) -> float:
        value = values_of([metric], rows)[metric.name] if metric.applies_to(rows) else None
        return math.inf if value is None else abs(value - reported)

    rows = min(stored.read(table), key=miss)
    return rows if miss(rows) <= _ROUNDING * abs(reported) else None


def _classified(known: list[str], positive_class: str | None, scale: ScoreScale | None, table: pa.Table) -> list[Rows]:
    """The file has the positive class's score, or without one, that of each prediction."""
    columns = [table[name].cast(pa.string()) for name in ("label", "prediction")]
    in_file = (name for column in columns for name in column.unique().drop_null().to_pylist())
    classes = list(dict.fromkeys([*known, *in_file]))  # the report cuts long names
    labels, predictions = (pc.index_in(column, pa.array(classes)).fill_null(-1).to_numpy() for column in columns)
    positive = None if positive_class is None else classes.index(positive_class)
    rows = partial(Classified.of, labels, predictions, classes=classes, positive=positive)
    if scale:
        return [rows(table["score"], scale)]
    if positive is not None or len(classes) != 2 or "score" not in table.column_names:
        return [rows()]
    # Such a report does not give the scale. Margins rank as logits do.
    own, is_second = np.asarray(table["score"], float), predictions == 1
    return [rows(np.where(is_second, own, 1 - own), "probability"), rows(np.where(is_second, own, -own), "logit")]
