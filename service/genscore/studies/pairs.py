"""Whether one model is clearly worse than another on the same rows, from their stored predictions."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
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
from genscore_schemas.metrics import ScoreScale
from genscore_schemas.options import Options
from genscore_schemas.report import Report

Predictions = Callable[[str], AbstractContextManager[Path]]
"""Gives the predictions file of an evaluation."""
_Reader = Callable[[pa.Table], list[Rows]]
"""Gives that file's rows, on each scale that its scores may be on."""

# pa.array would import pandas, which takes a third of a second.
_NO_ROWS = pa.Table.from_batches([], pa.schema(dict.fromkeys(("label", "prediction", "score"), pa.float64())))
_ROUNDING = 1e-4


@dataclass(frozen=True)
class StoredRows:
    """How to read one evaluation's predictions, and the metrics that can be worked out from them."""

    evaluation: str
    metrics: dict[str, float]
    """With their reported values."""
    positive_class: str | None
    read: _Reader | None


def stored_rows(evaluation: str, report: Report, options: Options) -> StoredRows:
    """The file has no weights, one score at most, and of several answers only whether all were right."""
    classification = report.classification
    read: _Reader | None = None
    positive_class = classification.positive_class if classification else None
    if classification:
        scale = classification.curves.scale if classification.curves else None
        read = partial(_classified, [each.label for each in classification.classes], positive_class, scale)
    elif report.regression and not report.targets:
        read = _regressed
    metrics = {ERROR.name: report.holdout.error}
    if read and options.weight is None:
        rows, *_ = read(_NO_ROWS)
        computable = (each.name for each in TASKS[report.task].metrics if each.applies_to(rows))
        metrics |= {name: found.value for name in computable if (found := report.metrics.get(name))}
    return StoredRows(evaluation, metrics, positive_class, read)


class PairedTest:
    """Tests other models against the best one, whose predictions are read once."""

    def __init__(self, best: StoredRows, metric: str, predictions: Predictions, confidence: float) -> None:
        self._best, self._metric, self._predictions, self._confidence = best, metric, predictions, confidence
        self._counts_right_rows = metric in (ERROR.name, ACCURACY.name)
        self._table = self._read(best)

    def clearly_beats(self, other: StoredRows) -> bool | None:
        """None if the predictions of either are missing, or do not determine the metric."""
        if self._table is None or (table := self._read(other)) is None:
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

    def _read(self, stored: StoredRows) -> pa.Table | None:
        """An evaluation of release 1.0.0 may have no file, and any may be deleted at this very moment."""
        columns = ["correct"] if self._counts_right_rows else ["label", "prediction", "score"]
        try:
            with self._predictions(stored.evaluation) as path, parquet.ParquetFile(path, pre_buffer=False) as file:
                return file.read([name for name in columns if name in file.schema_arrow.names])
        except (FileNotFoundError, NotFoundError):
            return None


def _as_reported(metric: Metric[Any], stored: StoredRows, table: pa.Table) -> Rows | None:
    """The rows that give the metric's reported value. None if rounding has left the stored scores too coarse."""
    reported = stored.metrics[metric.name]

    def miss(rows: Rows) -> float:
        value = values_of([metric], rows)[metric.name] if metric.applies_to(rows) else None
        return math.inf if value is None else abs(value - reported)

    assert stored.read
    rows = min(stored.read(table), key=miss)
    return rows if miss(rows) <= _ROUNDING * abs(reported) else None


def _regressed(table: pa.Table) -> list[Rows]:
    return [Regressed.of(table["label"], table["prediction"])]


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
