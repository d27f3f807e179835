"""The metrics that compare predicted classes with labels."""

from collections.abc import Mapping

import numpy as np

from genscore.metrics.sums.rows import Answered, Classified, ClassTotals, Sizes
from genscore.metrics.sums.statistic import Statistic, Statistics, changed, mean, ratio

# Each is a numerator and a denominator, as multiples of a class's hits, labels and predictions.
_Formula = tuple[tuple[int, int, int], tuple[int, int, int]]
_RECALL: _Formula = (1, 0, 0), (0, 1, 0)
_F1: _Formula = (2, 0, 0), (0, 1, 1)
_IOU: _Formula = (1, 0, 0), (-1, 1, 1)


def of_classes(rows: Classified) -> Statistics:
    found = {"accuracy": mean(rows, lambda block: block.correct)}
    if rows.in_top_k is not None:
        found["top_k_accuracy"] = mean(rows, lambda block: np.asarray(block.in_top_k))
    found["balanced_accuracy"] = _balanced_accuracy(rows)
    found["macro_f1"] = _mean_over_classes(rows, _F1)
    if rows.positive is not None:
        found |= _of_class(rows, rows.positive)
        found["false_positive_rate"] = _false_positive_rate(rows, rows.positive)
    return found


def of_answers(rows: Answered) -> Statistics:
    every_class = np.ones(len(rows.classes))

    def share_right(block: Answered) -> tuple[np.ndarray, np.ndarray]:
        return block.right / np.maximum(block.scored, 1), block.scored > 0

    def pooled_f1(block: Answered) -> tuple[np.ndarray, np.ndarray]:
        above, below = (block.worth(ClassTotals(*np.outer(multiples, every_class))) for multiples in _F1)
        return above, below

    found = {
        "accuracy": mean(rows, lambda block: block.correct),
        "answer_accuracy": ratio(rows, share_right),
        "micro_f1": changed(ratio(rows, pooled_f1), trials=None),
        "macro_f1": _mean_over_classes(rows, _F1),
        "mean_iou": _mean_over_classes(rows, _IOU),
    }
    return found if rows.positive is None else found | _of_class(rows, rows.positive)


def of_named_classes(rows: Classified | Answered, named: Mapping[str, int]) -> Statistics:
    """`named` gives the number of each class that a condition names, by the condition's spelling."""
    return {
        f"{metric}[{spelling}]": statistic
        for spelling, number in named.items()
        for metric, statistic in _of_class(rows, number).items()
    }


def empty_classes(rows: Classified | Answered) -> list[int]:
    """The classes that the model lists or predicts, and that no row has as a label."""
    is_the_models = (np.arange(len(rows.classes)) < rows.known) | (rows.totals.predicted > 0)
    return np.flatnonzero(is_the_models & (rows.totals.labelled == 0)).tolist()


def sizes_of(rows: Classified | Answered, chosen: np.ndarray | list[int]) -> Sizes:
    return Sizes(rows.class_sizes.rows[chosen], rows.class_sizes.units[chosen])


def _of_class(rows: Classified | Answered, number: int) -> Statistics:
    def precision(block: Classified | Answered) -> tuple[np.ndarray, np.ndarray]:
        counts = block.of_class(number)
        return counts.hits, counts.predicted

    def recall(block: Classified | Answered) -> tuple[np.ndarray, np.ndarray]:
        counts = block.of_class(number)
        return counts.hits, counts.labelled

    def f1(block: Classified | Answered) -> tuple[np.ndarray, np.ndarray]:
        counts = block.of_class(number)
        return 2.0 * counts.hits, np.add(counts.labelled, counts.predicted, dtype=float)

    found = {"precision": ratio(rows, precision), "recall": ratio(rows, recall), "f1": ratio(rows, f1)}
    if (statistic := found["f1"]) and statistic.trials:
        # F1's denominator counts each hit twice, and its bound once.
        trials = round(statistic.trials * (1 - statistic.value / 2))
        found["f1"] = changed(statistic, trials=trials, rests_on=lambda: sizes_of(rows, [number]))
    if isinstance(rows, Answered) and not rows.are_tags:  # the positions of one row are not independent trials
        return {name: changed(statistic, trials=None) for name, statistic in found.items()}
    return found


def _false_positive_rate(rows: Classified, positive: int) -> Statistic | None:
    def terms(block: Classified) -> tuple[np.ndarray, np.ndarray]:
        counts = block.of_class(positive)
        return counts.predicted & ~counts.labelled, ~counts.labelled

    return ratio(rows, terms)


def _balanced_accuracy(rows: Classified) -> Statistic | None:
    if not len(rows):
        return None
    sizes = rows.totals.labelled[rows.totals.labelled > 0]
    return changed(_mean_over_classes(rows, _RECALL), trials=len(sizes) ** 2 / float((1 / sizes).sum()))


def _mean_over_classes(rows: Classified | Answered, formula: _Formula) -> Statistic | None:
    """The mean over the classes whose denominator is not 0."""
    above, below = (np.array(multiples)[:, None] for multiples in formula)
    numerators, denominators = (above * rows.totals).sum(axis=0), (below * rows.totals).sum(axis=0)
    occurs = denominators > 0
    count = int(occurs.sum())
    if count == 0:
        return None
    denominators[~occurs] = np.inf
    values = numerators / denominators
    prices = ClassTotals(*(above - values * below) / (denominators * count))
    return Statistic(
        value=min(1.0, float(values.sum()) / count),
        influences=lambda: (block.worth(prices) for block in rows.blocks),
        rests_on=lambda: sizes_of(rows, occurs),
        mean_of=count,
        empty_classes=empty_classes(rows),
    )
