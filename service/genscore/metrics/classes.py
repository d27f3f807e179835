"""The metrics that compare predicted classes with labels."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import MetricSums
from genscore.metrics.class_rows import Answered, Classified, ClassRows, ClassTotals
from genscore.metrics.metric import (
    SHARE,
    SHARE_RIGHT,
    ZERO_TO_ONE,
    Metric,
    Need,
    Statistic,
    bounded_mean,
    changed,
    counted,
    mean,
    rate,
    ratio,
)
from genscore.metrics.rows import Rows
from genscore.statistics.estimates import F1Score, MeanOfRates

POSITIVE_CLASS = Need("a positive class, which positive_class sets", lambda rows: rows.positive is not None)
_TOP_K = Need("top_k, and a score for each class", lambda rows: rows.in_top_k is not None, option="top_k")
_NO_ANSWERS = "no answer is scored"
_NO_CLASS = "none of its classes occurs"


class Terms(NamedTuple):
    """Multiples of a class's counts."""

    true_positives: int = 0
    labelled: int = 0
    predicted: int = 0

    def of(self, counts: ClassTotals) -> NDArray[Any]:
        pairs = [(times, each) for times, each in zip(self, counts, strict=True) if times]
        if len(pairs) == 1 and pairs[0][0] == 1:  # booleans are counted faster than numbers are summed
            return pairs[0][1]
        return np.asarray(np.sum([float(times) * each for times, each in pairs], axis=0))


class CountRatio(NamedTuple):
    numerator: Terms
    denominator: Terms

    def value(self, true_positives: int, labelled: int, predicted: int) -> float:
        numerator, denominator = self._terms(ClassTotals(*np.array([true_positives, labelled, predicted])))
        return float(numerator / denominator)

    def of_positive_class(self, rows: ClassRows) -> Statistic | None:
        found = ratio(rows, lambda block: self._terms(block.positives()))
        # The positions of one row are not independent trials.
        return changed(found, trials=None) if isinstance(rows, Answered) and not rows.are_tags else found

    def pooled(self, rows: ClassRows) -> Statistic | None:
        above, below = (ClassTotals(*np.outer(terms, np.ones(len(rows.classes)))) for terms in self)
        return ratio(rows, lambda block: (block.dot(above), block.dot(below)))

    def mean_over_classes(self, rows: ClassRows) -> Statistic | None:
        """Over those whose denominator is not 0."""
        numerators, denominators = self._terms(rows.totals)
        occurs = (denominators > 0) & rows.is_averaged
        count = int(occurs.sum())
        if count == 0:
            return None
        denominators = np.where(occurs, denominators, np.inf)
        values = numerators / denominators
        above, below = np.array(self)[:, :, None]
        slopes = ClassTotals(*(above - values * below) / (denominators * count))
        return Statistic(
            value=min(1.0, float(values.sum()) / count),
            influences=lambda: (block.dot(slopes) for block in rows.blocks),
            rests_on=lambda: rows.sizes_of(occurs),
            mean_of=count,
            empty_classes=rows.empty_classes(),
        )

    def _terms(self, counts: ClassTotals) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.numerator.of(counts), self.denominator.of(counts)


PRECISION_RATIO = CountRatio(Terms(true_positives=1), Terms(predicted=1))
RECALL_RATIO = CountRatio(Terms(true_positives=1), Terms(labelled=1))
F1_RATIO = CountRatio(Terms(true_positives=2), Terms(labelled=1, predicted=1))
IOU_RATIO = CountRatio(Terms(true_positives=1), Terms(labelled=1, predicted=1, true_positives=-1))


def accuracy(rows: Rows) -> Statistic | None:
    """right rows / rows

    >>> accuracy(Classified.of([0, 0, 0, 1], [0, 0, 1, 1])).value
    0.75
    """
    return mean(rows, lambda block: block.correct)


def top_k_accuracy(rows: Classified) -> Statistic | None:
    """rows whose label is among the k highest scores / rows

    >>> top_k_accuracy(replace(Classified.of([0, 1], [1, 0]), in_top_k=np.array([True, False]))).value
    0.5
    """
    return mean(rows, lambda block: np.asarray(block.in_top_k))


def balanced_accuracy(rows: Classified) -> Statistic | None:
    """The mean recall of the classes that have rows.

    >>> balanced_accuracy(Classified.of([0, 0, 1], [0, 1, 1])).value
    0.75
    """
    sizes = rows.totals.labelled[(rows.totals.labelled > 0) & rows.is_averaged]
    if not len(sizes):
        return None
    trials = len(sizes) ** 2 / float((1 / sizes).sum())
    return changed(RECALL_RATIO.mean_over_classes(rows), trials=trials, fewest_trials=len(sizes) * float(sizes.min()))


def _mean_of_rates(sums: MetricSums, rows: int) -> MeanOfRates:
    assert sums.fewest_trials
    return MeanOfRates(*counted(sums), fewest_rows=sums.fewest_trials)


def precision(rows: ClassRows) -> Statistic | None:
    """true positives / predicted

    >>> precision(Classified.of([1, 0, 0, 0], [1, 1, 1, 1])).value
    0.25
    """
    return PRECISION_RATIO.of_positive_class(rows)


def recall(rows: ClassRows) -> Statistic | None:
    """true positives / labelled

    >>> recall(Classified.of([1, 1, 0], [1, 0, 0])).value
    0.5
    """
    return changed(RECALL_RATIO.of_positive_class(rows), rests_on=rows.positive_size)


def f1(rows: ClassRows) -> Statistic | None:
    """2 true positives / (labelled + predicted)

    >>> f1(Classified.of([1, 0, 0, 0], [1, 1, 1, 1])).value
    0.4
    """
    found = F1_RATIO.of_positive_class(rows)
    if found is None:
        return None
    trials = found.trials and round(found.trials * (1 - found.value / 2))  # its bound counts each hit once, not twice
    return changed(found, trials=trials, rests_on=rows.positive_size)


def false_positive_rate(rows: Classified) -> Statistic | None:
    """false positives / rows of the other classes

    >>> false_positive_rate(Classified.of([0, 0, 1], [1, 0, 0])).value
    0.5
    """

    def terms(block: Classified) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        counts = block.positives()
        return counts.predicted & ~counts.labelled, ~counts.labelled

    return ratio(rows, terms)


def selection_rate(rows: Classified) -> Statistic | None:
    """rows called positive / rows

    >>> selection_rate(Classified.of([0, 0, 0, 1], [1, 0, 0, 0])).value
    0.25
    """
    return mean(rows, lambda block: block.predictions == block.positive)


def macro_f1(rows: ClassRows) -> Statistic | None:
    """The mean F1 of the classes that occur.

    >>> macro_f1(Classified.of([1, 0, 0, 0], [1, 1, 1, 1])).value
    0.2
    """
    return F1_RATIO.mean_over_classes(rows)


def micro_f1(rows: ClassRows) -> Statistic | None:
    """F1 from the counts of all classes together.

    >>> micro_f1(Classified.of([1, 0, 0, 0], [1, 1, 1, 1])).value
    0.25
    """
    return F1_RATIO.pooled(rows)


def iou(rows: ClassRows) -> Statistic | None:
    """true positives / (labelled + predicted - true positives)

    >>> iou(Classified.of([1, 1, 0, 0], [1, 0, 1, 1])).value
    0.25
    """
    return changed(IOU_RATIO.of_positive_class(rows), rests_on=rows.positive_size)


def mean_iou(rows: ClassRows) -> Statistic | None:
    """The mean over the classes that occur of: true positives / (labelled + predicted - true positives)

    >>> mean_iou(Classified.of([1, 0, 0, 0], [1, 1, 1, 1])).value
    0.125
    """
    return IOU_RATIO.mean_over_classes(rows)


def answer_accuracy(rows: Answered) -> Statistic | None:
    """The mean, over the rows that have a scored answer, of: right answers / scored answers

    >>> shares_of_answers(np.array([1, 0]), scored=np.array([4, 0]))
    (array([0.25, 0.  ]), array([ True, False]))
    """
    return ratio(rows, lambda block: shares_of_answers(block.right, block.scored))


def shares_of_answers(some: NDArray[np.integer], scored: NDArray[np.integer]) -> tuple[NDArray[Any], NDArray[Any]]:
    return some / np.maximum(scored, 1), scored > 0


ACCURACY = Metric("accuracy", "accuracy", SHARE_RIGHT, higher_is_better=True, compute=accuracy, from_count=rate)
TOP_K_ACCURACY = Metric(
    "top_k_accuracy",
    "top-k accuracy",
    SHARE_RIGHT,
    higher_is_better=True,
    needs=(_TOP_K,),
    compute=top_k_accuracy,
    from_count=rate,
)
BALANCED_ACCURACY = Metric(
    "balanced_accuracy",
    "balanced accuracy",
    SHARE,
    higher_is_better=True,
    is_mean_over_classes=True,
    compute=balanced_accuracy,
    undefined=_NO_CLASS,
    from_count=_mean_of_rates,
)
PRECISION = Metric(
    "precision",
    "precision",
    SHARE,
    higher_is_better=True,
    needs=(POSITIVE_CLASS,),
    compute=precision,
    undefined="that class is never predicted",
    from_count=rate,
    by_class=True,
)
RECALL = replace(PRECISION, name="recall", title="recall", compute=recall, undefined="no row is of that class")
F1 = Metric(
    "f1",
    "F1",
    ZERO_TO_ONE,
    higher_is_better=True,
    needs=(POSITIVE_CLASS,),
    compute=f1,
    undefined="that class is neither a label nor a prediction",
    from_count=lambda sums, rows: F1Score(*counted(sums)),
    by_class=True,
)
IOU = replace(F1, name="iou", title="IoU", compute=iou, from_count=rate)
FALSE_POSITIVE_RATE = Metric(
    "false_positive_rate",
    "false-positive rate",
    SHARE,
    higher_is_better=False,
    needs=(POSITIVE_CLASS,),
    compute=false_positive_rate,
    undefined="every row is of the positive class",
    from_count=rate,
)
SELECTION_RATE = Metric(
    "selection_rate",
    "selection rate",
    SHARE,
    higher_is_better=False,
    either_side=True,
    needs=(POSITIVE_CLASS,),
    compute=selection_rate,
    from_count=rate,
    pairs_strictly=True,
)
ANSWER_ACCURACY = Metric(
    "answer_accuracy",
    "answer accuracy",
    SHARE_RIGHT,
    higher_is_better=True,
    compute=answer_accuracy,
    undefined=_NO_ANSWERS,
    from_count=bounded_mean,
)
MICRO_F1 = Metric("micro_f1", "micro F1", ZERO_TO_ONE, higher_is_better=True, compute=micro_f1, undefined=_NO_ANSWERS)
MACRO_F1 = Metric(
    "macro_f1",
    "macro F1",
    ZERO_TO_ONE,
    higher_is_better=True,
    is_mean_over_classes=True,
    compute=macro_f1,
    undefined=_NO_CLASS,
)
MEAN_IOU = replace(MACRO_F1, name="mean_iou", title="mean IoU", compute=mean_iou)

OF_ONE_CLASS = (
    ACCURACY,
    TOP_K_ACCURACY,
    BALANCED_ACCURACY,
    MACRO_F1,
    PRECISION,
    RECALL,
    F1,
    FALSE_POSITIVE_RATE,
    SELECTION_RATE,
)
OF_SEVERAL_ANSWERS = (ACCURACY, ANSWER_ACCURACY, MICRO_F1, MACRO_F1, MEAN_IOU, PRECISION, RECALL, F1, IOU)
