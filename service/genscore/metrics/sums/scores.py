"""The metrics and curves that come from a classifier's scores."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from genscore.contract.sums import BinSums, CurveSums
from genscore.metrics.sums.classes import empty_classes, sizes_of
from genscore.metrics.sums.ranking import Ranking, Scores
from genscore.metrics.sums.rows import Classified, ClassScores, Floats, Sizes, places
from genscore.metrics.sums.statistic import Statistic, Statistics, changed, mean
from genscore_schemas.metrics import ScoreScale, ThresholdPoint

_CLIP = 1e-7
_THRESHOLDS_PER_KIND = 100
_BIN_EDGES = np.array([0.01, 0.02, 0.05, *np.arange(1, 10) / 10])
"""Tenths, with finer bins at the low end, where nearly all probabilities of a rare class lie."""


def rank(rows: Classified) -> Ranking | None:
    """The one sort that `of_scores` and `curves` share."""
    if rows.scores is None:
        return None
    return Ranking(rows.scores, rows.labels == _scored_class(rows), rows.weights)


def of_scores(rows: Classified, ranking: Ranking | None) -> Statistics:
    found: Statistics = {}
    has_two_classes = ranking is not None and rows.known <= 2
    if ranking and has_two_classes:
        found["roc_auc"] = _auc(rows, ranking)
    elif rows.class_scores:
        found["roc_auc"] = _mean_auc(rows, rows.class_scores)
    if ranking and rows.positive is not None:
        found["average_precision"] = _average_precision(rows, ranking)
    if rows.scale == "margin" or not (has_two_classes or rows.label_probabilities is not None):
        return found

    def labelled_classes() -> Sizes:
        # With two classes, one that is missing is the rarest.
        return sizes_of(rows, [0, 1] if rows.known == 2 else rows.totals.labelled > 0)

    log_loss = mean(rows, lambda block: -np.log(_label_probabilities(block).clip(_CLIP, 1 - _CLIP)))
    found["log_loss"] = changed(log_loss, trials=None, rests_on=labelled_classes)
    if has_two_classes:
        brier = mean(rows, lambda block: np.square(1 - _label_probabilities(block)))
        found["brier"] = changed(brier, rests_on=labelled_classes)
    return found


def curves(rows: Classified, ranking: Ranking | None) -> CurveSums | None:
    if rows.positive is None or rows.scale is None or ranking is None or not ranking.has_both:
        return None
    calibration = None if rows.scale == "margin" else _calibration(rows, ranking, rows.scale)
    return CurveSums(scale=rows.scale, thresholds=_thresholds(ranking), calibration=calibration)


def _scored_class(rows: Classified) -> int:
    return 1 if rows.positive is None else rows.positive


def _auc(rows: Classified, ranking: Ranking) -> Statistic | None:
    if not ranking.has_both:
        return None
    return Statistic(
        value=ranking.auc,
        influences=ranking.auc_influences,
        rests_on=lambda: rows.sizes(ranking.is_positive.view(np.uint8), 2),
        trials=min(ranking.positives.total, ranking.negatives.total),
    )


def _mean_auc(rows: Classified, scores: ClassScores) -> Statistic | None:
    """One class against the rest, for each class of the model that has rows."""
    has_rows = rows.totals.labelled > 0
    classes = np.flatnonzero(has_rows[: rows.known]).tolist()
    if has_rows.sum() < 2 or not classes:
        return None
    value, influences = 0.0, np.zeros(len(rows))
    for number in classes:
        ranking = Ranking(scores.read(number), rows.labels == number, rows.weights)
        value += ranking.auc / len(classes)
        for place, block in zip(places(len(rows)), ranking.auc_influences(), strict=True):
            influences[place] += block / len(classes)
    return Statistic(
        value=min(1.0, value),
        influences=lambda: (influences[place] for place in places(len(rows))),
        rests_on=partial(sizes_of, rows, classes),
        mean_of=len(classes),
        empty_classes=empty_classes(rows),
    )


def _average_precision(rows: Classified, ranking: Ranking) -> Statistic | None:
    if ranking.positives.total == 0:
        return None
    return Statistic(
        value=ranking.average_precision,
        influences=ranking.average_precision_influences,
        rests_on=lambda: rows.size_of(ranking.is_positive),
        trials=ranking.positives.total,
    )


def probabilities(scores: Scores, scale: ScoreScale | None) -> Floats:
    doubles = scores.astype(np.float64)
    return np.asarray(1 / (1 + np.exp(-doubles)) if scale == "logit" else doubles.clip(0, 1))


def _label_probabilities(rows: Classified) -> Floats:
    """It is 0 for a row without a score, and for a label that is none of the model's classes."""
    if rows.label_probabilities is not None:
        found = rows.label_probabilities.astype(np.float64)
    else:
        assert rows.scores is not None
        found = np.abs((rows.labels != _scored_class(rows)) - probabilities(rows.scores, rows.scale))
        found[rows.labels > 1] = 0
    return np.fmax(found, 0)


def _thresholds(ranking: Ranking) -> list[ThresholdPoint]:
    """Evenly spaced among the positive rows and among the negative ones, so that a rare class gets its half."""
    kinds = ranking.positives, ranking.negatives
    spaced = [each.scores[np.linspace(0, len(each.scores) - 1, _THRESHOLDS_PER_KIND).astype(int)] for each in kinds]
    thresholds = np.unique(np.concatenate(spaced))
    thresholds = thresholds[np.isfinite(thresholds)]
    hits, alarms = (each.total - each.weight_before(thresholds, "right") for each in kinds)
    return [
        ThresholdPoint(
            threshold=threshold,
            precision=hit / (hit + alarm) if hit + alarm else None,
            recall=hit / ranking.positives.total,
            false_positive_rate=alarm / ranking.negatives.total,
        )
        for threshold, hit, alarm in zip(thresholds.tolist(), hits.tolist(), alarms.tolist(), strict=True)
    ]


def _calibration(rows: Classified, ranking: Ranking, scale: ScoreScale) -> list[BinSums]:
    """A bin's rows are a run of the sorted positive scores and a run of the negative ones."""
    kinds = ranking.positives, ranking.negatives
    edges = np.log(_BIN_EDGES / (1 - _BIN_EDGES)) if scale == "logit" else _BIN_EDGES
    edges = edges.astype(ranking.positives.scores.dtype)
    runs = [pairwise([0, *each.scores.searchsorted(edges).tolist(), len(each.scores)]) for each in kinds]
    bins = []
    for effective_rows, *pair in zip(_effective_bin_rows(rows, ranking, edges), *runs, strict=True):
        count, predicted, weights = 0, 0.0, []
        for kind, (start, stop) in zip(kinds, pair, strict=True):
            count += stop - start
            predicted += kind.weighted_sum(partial(probabilities, scale=scale), slice(start, stop))
            weights.append(kind.weight_of_first(stop) - kind.weight_of_first(start))
        if weight := sum(weights):
            observed = weights[0] / weight
            bins.append(
                BinSums(rows=count, predicted=predicted / weight, observed=observed, effective_rows=effective_rows)
            )
    return bins


def _effective_bin_rows(rows: Classified, ranking: Ranking, edges: Scores) -> Sequence[float | None]:
    count = len(edges) + 1
    if rows.is_plain:
        return [None] * count
    assert rows.scores is not None
    bins = edges.searchsorted(rows.scores, "right")  # NaN sorts last, which is the worst for a negative row
    bins[np.isnan(rows.scores) & ranking.is_positive] = 0
    return list(map(float, rows.sizes(bins, count).units))
