"""The metrics that come from a classifier's scores."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import MetricSums
from genscore.metrics.class_rows import Classified
from genscore.metrics.classes import POSITIVE_CLASS
from genscore.metrics.metric import (
    FROM_ZERO,
    SHARE,
    ZERO_TO_ONE,
    Metric,
    Need,
    Statistic,
    bounded_mean,
    changed,
    counted,
    mean,
)
from genscore.metrics.rows import Floats, Sizes, places
from genscore.metrics.sorted_scores import ScoreOrder
from genscore.statistics.approximate import RoughRate, Support
from genscore.statistics.betting import GRID, SignedMean
from genscore.statistics.estimates import BoundedMean
from genscore_schemas.metrics import ScoreScale

_CLIP = 1e-7


def _has_positive_scores(rows: Classified) -> bool:
    return rows.scores is not None and rows.scores.positive is not None


def _has_two_classes(rows: Classified) -> bool:
    return rows.known <= 2 and _has_positive_scores(rows)


def _has_all_scores(rows: Classified) -> bool:
    return _has_two_classes(rows) or (rows.scores is not None and rows.scores.of_class is not None)


def _has_probabilities(rows: Classified) -> bool:
    scores = rows.scores
    return scores is not None and scores.scale != "margin" and (_has_two_classes(rows) or scores.of_label is not None)


SCORES = Need("scores", _has_positive_scores, is_of_scores=True)
ALL_SCORES = Need("scores for 2 to 100 classes", _has_all_scores, is_of_scores=True)
PROBABILITIES = Need("probabilities or logits, not margins or labels alone", _has_probabilities, is_of_scores=True)
_ONE_CLASS_SCORED = Need("two classes or a positive class", _has_positive_scores, is_of_scores=True)
TWO_CLASSES = Need("two classes", _has_two_classes)


def roc_auc(rows: Classified) -> Statistic | None:
    """P(a positive row scores above a negative one), with ties counting half. For more classes, each one's mean.

    >>> roc_auc(Classified.of([0, 0, 1, 1], [0, 1, 0, 1], [0.1, 0.6, 0.4, 0.9])).value
    0.75
    """
    if not _has_two_classes(rows):
        return _one_against_the_rest(rows)
    order = rows.score_order
    if order is None or not order.has_both:
        return None
    return Statistic(
        value=order.auc,
        influences=order.auc_influences,
        rests_on=partial(_both_kinds, rows, order),
        trials=min(order.positives.total, order.negatives.total),
    )


def average_precision(rows: Classified) -> Statistic | None:
    """The mean, over the positive rows, of the precision among the rows that score at least as high.

    >>> average_precision(Classified.of([0, 1, 0, 1], [0, 0, 1, 1], [0.3, 0.2, 0.6, 0.9])).value
    0.75
    """
    order = rows.score_order
    if order is None or order.positives.total == 0:
        return None
    return Statistic(
        value=order.average_precision,
        influences=order.average_precision_influences,
        rests_on=rows.positive_size,
        trials=order.positives.total,
    )


def log_loss(rows: Classified) -> Statistic | None:
    """mean -ln(the label's probability)

    >>> round(log_loss(Classified.of([0, 1], [0, 0], [0.5, 0.5])).value, 4)
    0.6931
    """
    found = mean(rows, lambda block: -np.log(label_probabilities(block).clip(_CLIP, 1 - _CLIP)))
    return changed(found, rests_on=partial(_labelled_classes, rows))


def brier(rows: Classified) -> Statistic | None:
    """mean (1 - the label's probability)²

    >>> brier(Classified.of([0, 1], [0, 1], [0.5, 1.0])).value
    0.125
    """
    return mean(rows, lambda block: np.square(1 - label_probabilities(block)))


def calibration_bias(rows: Classified) -> Statistic | None:
    """|mean probability of the positive class - its share of the rows|

    >>> calibration_bias(Classified.of([0, 1], [0, 0], [0.25, 0.25])).value
    0.25
    """
    found = mean(rows, _excess_probabilities)
    if found is None:
        return None
    sign = -1 if found.value < 0 else 1
    return changed(
        found,
        value=abs(found.value),
        influences=lambda: (sign * block for block in found.influences()),
        terms=lambda: ((0.5 + sign / 2 * _excess_probabilities(block), np.ones(1, bool)) for block in rows.blocks),
    )


def _excess_probabilities(rows: Classified) -> Floats:
    """A row without a score is as far off as it can be."""
    assert rows.scores
    assert rows.scores.positive is not None
    is_positive = rows.labels == rows.scored_class
    excess = probabilities(rows.scores.positive, rows.scores.scale) - is_positive
    unscored = np.isnan(excess)
    excess[unscored] = 1 - 2 * is_positive[unscored]
    return np.asarray(excess)


def probabilities(scores: NDArray[np.floating], scale: ScoreScale) -> Floats:
    doubles = scores.astype(np.float64)
    return np.asarray(1 / (1 + np.exp(-doubles)) if scale == "logit" else doubles.clip(0, 1))


def label_probabilities(rows: Classified) -> Floats:
    """It is 0 for a row without a score, and for a label that is none of the model's classes."""
    scores = rows.scores
    assert scores
    if scores.of_label is not None:
        return np.fmax(scores.of_label.astype(np.float64), 0)
    assert scores.positive is not None
    found = np.abs((rows.labels != rows.scored_class) - probabilities(scores.positive, scores.scale))
    found[rows.labels > 1] = 0
    return np.asarray(np.fmax(found, 0))


def _labelled_classes(rows: Classified) -> Sizes:
    """With two classes, one that is missing is the rarest."""
    return rows.sizes_of([0, 1] if rows.known == 2 else rows.totals.labelled > 0)


def _both_kinds(rows: Classified, order: ScoreOrder) -> Sizes:
    """The rows of the class that the scores speak for, after all others."""
    other = rows.classes[1 - rows.scored_class] if len(rows.classes) == 2 else None
    return rows.sizes(order.is_positive.view(np.uint8), 2)._replace(labels=[other, rows.classes[rows.scored_class]])


def _one_against_the_rest(rows: Classified) -> Statistic | None:
    """For each class of the model that has rows."""
    has_rows = rows.totals.labelled > 0
    classes = np.flatnonzero(has_rows[: rows.known]).tolist()
    read = rows.scores.of_class if rows.scores else None
    if has_rows.sum() < 2 or not classes or read is None:
        return None
    value, influences = 0.0, np.zeros(len(rows))
    for number in classes:
        order = ScoreOrder(read(number), rows.labels == number, rows.weights)
        value += order.auc / len(classes)
        for place, block in zip(places(len(rows)), order.auc_influences(), strict=True):
            influences[place] += block / len(classes)
    return Statistic(
        value=min(1.0, value),
        influences=lambda: (influences[place] for place in places(len(rows))),
        rests_on=partial(rows.sizes_of, classes),
        mean_of=len(classes),
        empty_classes=rows.empty_classes(),
    )


def _like_a_share_of_the_positives(sums: MetricSums, rows: int) -> RoughRate:
    value, positives = counted(sums)
    return RoughRate(value, positives, Support(units=rows, effective_units=rows, class_rows=positives))


def _signed_mean(sums: MetricSums, rows: int) -> SignedMean:
    return SignedMean(counted(sums)[0], 2 * GRID - 1, np.array(sums.histogram), lowest=-1)


ROC_AUC = Metric(
    "roc_auc",
    "ROC AUC",
    ZERO_TO_ONE,
    higher_is_better=True,
    needs=(ALL_SCORES,),
    compute=roc_auc,
    undefined="there are no two classes to tell apart",
    from_count=lambda sums, rows: BoundedMean(*counted(sums)),
)
AVERAGE_PRECISION = Metric(
    "average_precision",
    "average precision",
    ZERO_TO_ONE,
    higher_is_better=True,
    needs=(SCORES, POSITIVE_CLASS),
    compute=average_precision,
    undefined="no row is of the positive class",
    from_count=_like_a_share_of_the_positives,
)
LOG_LOSS = Metric("log_loss", "log loss", FROM_ZERO, higher_is_better=False, needs=(PROBABILITIES,), compute=log_loss)
BRIER = Metric(
    "brier",
    "Brier score",
    ZERO_TO_ONE,
    higher_is_better=False,
    needs=(TWO_CLASSES, PROBABILITIES),
    compute=brier,
    from_count=bounded_mean,
)
CALIBRATION_BIAS = Metric(
    "calibration_bias",
    "calibration bias",
    SHARE,
    higher_is_better=False,
    needs=(PROBABILITIES, _ONE_CLASS_SCORED),
    compute=calibration_bias,
    from_count=_signed_mean,
    is_absolute=True,
)

OF_SCORES = (ROC_AUC, AVERAGE_PRECISION, LOG_LOSS, BRIER, CALIBRATION_BIAS)
