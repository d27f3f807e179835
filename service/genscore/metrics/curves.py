"""The points of a classifier's ROC, precision-recall and calibration plots."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import BinSums, CurveSums
from genscore.metrics.class_rows import Classified
from genscore.metrics.scores import probabilities
from genscore.metrics.sorted_scores import ScoreOrder
from genscore_schemas.metrics import ScoreScale, ThresholdPoint

RARE_SHARE = 0.2
"""At this share of the rows or less, a model can be 80% right and miss a class altogether."""
_THRESHOLDS_PER_KIND = 100
_BIN_EDGES = np.array([0.01, 0.02, 0.05, *np.arange(1, 10) / 10])
"""Tenths, with finer bins at the low end, where nearly all probabilities of a rare class lie."""


def curves(rows: Classified) -> CurveSums | None:
    """Of the positive class, or without one of a rare class."""
    if rows.positive is None:
        rows = _with_the_rare_class_positive(rows)
    order = None if rows.positive is None else rows.score_order
    if rows.positive is None or rows.scores is None or order is None or not order.has_both:
        return None
    scale = rows.scores.scale
    calibration = None if scale == "margin" else _calibration(rows, order, scale)
    of_class = rows.classes[rows.positive]
    return CurveSums(of_class=of_class, scale=scale, thresholds=_thresholds(order, scale), calibration=calibration)


def _with_the_rare_class_positive(rows: Classified) -> Classified:
    """Only one of two classes that the model lists: any other name is a cell, which a submitter may not see."""
    if rows.known != 2 or rows.scores is None or rows.scores.positive is None:
        return rows
    counts = [np.count_nonzero(rows.labels == code) for code in (0, 1)]
    if min(counts) > RARE_SHARE * len(rows):
        return rows
    rare = counts.index(min(counts))
    scores = rows.scores
    if rare != rows.scored_class:
        scores = replace(scores, positive=opposite(scores.scale, rows.scores.positive))
    return replace(rows, positive=rare, scores=scores)


def opposite(scale: ScoreScale, values: NDArray[np.floating]) -> NDArray[np.floating]:
    """The other class's scores. In single precision, 1 - p would round the lowest probabilities into ties."""
    return 1 - values.astype(np.float64) if scale == "probability" else -values


def _thresholds(order: ScoreOrder, scale: ScoreScale) -> list[ThresholdPoint]:
    """Evenly spaced among the positive rows and among the negative ones, so that a rare class gets its half."""
    kinds = order.positives, order.negatives
    spaced = [each.scores[np.linspace(0, len(each.scores) - 1, _THRESHOLDS_PER_KIND).astype(int)] for each in kinds]
    thresholds = np.concatenate(spaced)
    thresholds = thresholds[np.isfinite(thresholds)]
    if scale == "probability":  # a sum of trees in single precision can land just outside
        thresholds = thresholds.clip(0, 1)
    thresholds = np.unique(thresholds)
    hits, alarms = (each.weight_above(thresholds, "right") for each in kinds)
    return [
        ThresholdPoint(
            threshold=threshold,
            precision=hit / (hit + alarm) if hit + alarm else None,
            recall=min(1.0, hit / order.positives.total),
            false_positive_rate=min(1.0, alarm / order.negatives.total),
        )
        for threshold, hit, alarm in zip(thresholds.tolist(), hits.tolist(), alarms.tolist(), strict=True)
    ]


def _calibration(rows: Classified, order: ScoreOrder, scale: ScoreScale) -> list[BinSums]:
    """A bin's rows are a run of the sorted positive scores and a run of the negative ones."""
    kinds = order.positives, order.negatives
    edges = np.log(_BIN_EDGES / (1 - _BIN_EDGES)) if scale == "logit" else _BIN_EDGES
    edges = edges.astype(order.positives.scores.dtype)
    runs = [pairwise([0, *each.scores.searchsorted(edges).tolist(), len(each.scores)]) for each in kinds]
    bins = []
    for effective_rows, *pair in zip(_effective_bin_rows(rows, order, edges), *runs, strict=True):
        count, predicted, weights = 0, 0.0, []
        for kind, (start, stop) in zip(kinds, pair, strict=True):
            count += stop - start
            predicted += kind.weighted_sum(partial(probabilities, scale=scale), slice(start, stop))
            weights.append(kind.weight_of_first(stop) - kind.weight_of_first(start))
        if weight := sum(weights):
            bins.append(
                BinSums(
                    rows=count,
                    share=weight / sum(each.total for each in kinds),
                    predicted=predicted / weight,
                    observed=weights[0] / weight,
                    effective_rows=effective_rows,
                )
            )
    return bins


def _effective_bin_rows(rows: Classified, order: ScoreOrder, edges: NDArray[np.floating]) -> Sequence[float | None]:
    count = len(edges) + 1
    if rows.is_plain:
        return [None] * count
    bins = edges.searchsorted(order.scores, "right")  # NaN sorts last, which is the worst for a negative row
    bins[np.isnan(order.scores) & order.is_positive] = 0
    return list(map(float, rows.sizes(bins, count).units))
