"""The points of a classifier's ROC, precision-recall and calibration plots."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import BinSums, CurveSums
from genscore.metrics.class_rows import Classified
from genscore.metrics.scores import probabilities
from genscore.metrics.sorted_scores import ScoreOrder
from genscore_schemas.metrics import ScoreScale, ThresholdPoint

_THRESHOLDS_PER_KIND = 100
_BIN_EDGES = np.array([0.01, 0.02, 0.05, *np.arange(1, 10) / 10])
"""Tenths, with finer bins at the low end, where nearly all probabilities of a rare class lie."""


def curves(rows: Classified) -> CurveSums | None:
    order = rows.score_order
    if rows.positive is None or rows.scores is None or order is None or not order.has_both:
        return None
    scale = rows.scores.scale
    calibration = None if scale == "margin" else _calibration(rows, order, scale)
    return CurveSums(scale=scale, thresholds=_thresholds(order), calibration=calibration)


def _thresholds(order: ScoreOrder) -> list[ThresholdPoint]:
    """Evenly spaced among the positive rows and among the negative ones, so that a rare class gets its half."""
    kinds = order.positives, order.negatives
    spaced = [each.scores[np.linspace(0, len(each.scores) - 1, _THRESHOLDS_PER_KIND).astype(int)] for each in kinds]
    thresholds = np.unique(np.concatenate(spaced))
    thresholds = thresholds[np.isfinite(thresholds)]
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
