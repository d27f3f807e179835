"""Whether one model is clearly worse than another on the same rows, from their stored predictions."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from genscore.errors import GenscoreError
from genscore.metrics import METRICS, sections
from genscore.metrics.sums import sum_part
from genscore.metrics.sums.rows import Classified, Regressed
from genscore.statistics.comparisons import mcnemar
from genscore_schemas.metrics import ScoreScale
from genscore_schemas.options import Options
from genscore_schemas.report import Report

Predictions = Callable[[str], AbstractContextManager[Path]]
"""Gives the predictions file of an evaluation."""

_FROM_RIGHT_ROWS = ("error", "accuracy")
_FROM_PREDICTIONS = ("balanced_accuracy", "macro_f1", "precision", "recall", "f1", "false_positive_rate")
_FROM_EITHER_CLASS_SCORES = ("roc_auc", "log_loss", "brier")
_FROM_SCORES_OF_TWO_CLASSES = (*_FROM_EITHER_CLASS_SCORES, "average_precision")
_FROM_NUMBERS = ("mae", "rmse", "r2", "wape")
_ROUNDING = 1e-4


@dataclass(frozen=True)
class StoredRows:
    """What it takes to read one evaluation's predictions, and the metrics that can be worked out from them."""

    evaluation: str
    metrics: frozenset[str]
    positive_class: str | None
    scale: ScoreScale | None
    reported: dict[str, float]
    """For two classes of which neither is positive: the values of the metrics that come from their scores."""


def stored_rows(evaluation: str, report: Report, options: Options) -> StoredRows:
    """The file has no weights, one score at most, and of several answers only whether all were right."""
    classification = report.classification
    curves = classification.curves if classification else None
    metrics: tuple[str, ...] = ("error",)
    reported = {}
    if options.weight is None and classification:
        metrics += ("accuracy", *_FROM_PREDICTIONS)
        if curves:
            metrics += _FROM_SCORES_OF_TWO_CLASSES if len(classification.classes) == 2 else ("average_precision",)
        elif classification.positive_class is None and len(classification.classes) == 2:
            reported = {key: found.value for key in _FROM_EITHER_CLASS_SCORES if (found := report.metrics.get(key))}
            metrics += tuple(reported)
    elif options.weight is None and report.regression and not report.targets:
        metrics += _FROM_NUMBERS
    positive_class = classification.positive_class if classification else None
    return StoredRows(evaluation, frozenset(metrics), positive_class, curves.scale if curves else None, reported)


class Rival:
    """The best model, against which the others are tested. Its predictions are read once."""

    def __init__(self, best: StoredRows, metric: str, predictions: Predictions, confidence: float) -> None:
        self._best, self._metric, self._predictions, self._confidence = best, metric, predictions, confidence
        self._table = self._read(best)

    def clearly_beats(self, other: StoredRows) -> bool | None:
        """None if the predictions of either are missing, or do not determine the metric."""
        if self._table is None or (table := self._read(other)) is None:
            return None
        if self._metric in _FROM_RIGHT_ROWS:
            own, others = self._table["correct"], table["correct"]
            lost, gained = (pc.sum(pc.and_not(*pair)).as_py() for pair in ((own, others), (others, own)))
            return mcnemar(lost, gained) < 1 - self._confidence
        if self._metric in _FROM_NUMBERS:
            sums = sum_part(_regressed(table), _regressed(self._table))
        elif self._metric in other.reported:
            rows = _without_positive_class(table, other, self._metric)
            if rows is None or self._rows_without_positive_class is None:
                return None
            sums = sum_part(rows, self._rows_without_positive_class)
        else:
            classes = _classes([table, self._table])
            sums = sum_part(_classified(table, other, classes), _classified(self._table, self._best, classes))
        found = sections.metrics_of(sums, Options(confidence=self._confidence)).get(self._metric)
        if found is None or found.baseline is None:
            return False
        change = found.baseline
        if METRICS[self._metric].higher_is_better:
            return change.high is not None and change.high < 0
        return change.low is not None and change.low > 0

    @cached_property
    def _rows_without_positive_class(self) -> Classified | None:
        return _without_positive_class(self._table, self._best, self._metric)

    def _read(self, stored: StoredRows) -> pa.Table | None:
        """An evaluation of release 1.0.0 may have no file, and any may be deleted at this very moment."""
        columns = ["correct"] if self._metric in _FROM_RIGHT_ROWS else ["correct", "label", "prediction", "score"]
        try:
            with self._predictions(stored.evaluation) as path, parquet.ParquetFile(path, pre_buffer=False) as file:
                return file.read([name for name in columns if name in file.schema_arrow.names])
        except FileNotFoundError:
            return None
        except GenscoreError as error:
            if error.problem.code != "not_found":
                raise
            return None


def _regressed(table: pa.Table) -> Regressed:
    labels, predictions = (table[name].to_numpy().astype(float)[:, None] for name in ("label", "prediction"))
    return Regressed(correct=table["correct"].to_numpy(), labels=labels, predictions=predictions)


def _without_positive_class(table: pa.Table, stored: StoredRows, metric: str) -> Classified | None:
    """The file has the score of each prediction. This turns it into the score of the first row's class.

    That class is the same for every model, however it orders or spells its classes. Such a report does not give the
    scores' scale, so it is the one on which they give the reported value. None if rounding has left them too coarse.
    """
    label, prediction = (table[name].cast(pa.string()) for name in ("label", "prediction"))
    labels, predictions = (
        pc.equal(column, label[0]).cast(pa.int32()).fill_null(-1).to_numpy() for column in (label, prediction)
    )
    own, reported = table["score"].to_numpy().astype(float), stored.reported[metric]

    def on_scale(scale: ScoreScale) -> tuple[float, Classified]:
        rows = Classified(
            correct=table["correct"].to_numpy(),
            labels=labels,
            predictions=predictions,
            classes=["other", "first"],
            known=2,
            scale=scale,
            scores=np.where(predictions == 1, own, 1 - own if scale == "probability" else -own),
        )
        value = sum_part(rows).metrics[metric].value
        return math.inf if value is None else abs(value - reported), rows

    miss, rows = min(on_scale("probability"), on_scale("logit"), key=itemgetter(0))  # margins rank as logits do
    return rows if miss <= _ROUNDING * reported else None


def _classes(tables: list[pa.Table]) -> list[str]:
    columns = (table[name].cast(pa.string()) for table in tables for name in ("label", "prediction"))
    return sorted({name for column in columns for name in column.unique().drop_null().to_pylist()})


def _classified(table: pa.Table, stored: StoredRows, classes: list[str]) -> Classified:
    def positions(name: str) -> np.ndarray:
        found = pc.index_in(table[name].cast(pa.string()), pa.array(classes, pa.string()))
        return np.asarray(found.fill_null(-1).to_numpy())

    positive = classes.index(stored.positive_class) if stored.positive_class in classes else None
    scored = positive is not None and stored.scale is not None
    return Classified(
        correct=table["correct"].to_numpy(),
        labels=positions("label"),
        predictions=positions("prediction"),
        classes=classes,
        known=len(classes),
        positive=positive,
        scale=stored.scale if scored else None,
        scores=table["score"].to_numpy() if scored else None,
    )
