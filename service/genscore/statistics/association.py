"""Tests of whether two facts about the same rows, such as the label and the prediction, go together."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln, logsumexp, ndtr


def fisher_greater(both: int, first: int, second: int, rows: int) -> float:
    """Fisher's one-sided p-value: how often `both` rows or more would have both facts, if the facts were unrelated.

    `first` of the `rows` have one fact, and `second` have the other.
    """
    if both <= max(0, first + second - rows):
        return 1.0
    # The count's variance is below its mean, so the terms that lie further out than this add nothing.
    expected = first * second / rows
    reach = math.ceil(12 * math.sqrt(expected)) + 40
    if both < expected - reach:
        return 1.0
    counts = np.arange(both, min(first, second, math.ceil(max(both, expected)) + reach) + 1)
    ways = _log_choose(first, counts) + _log_choose(rows - first, second - counts)
    return min(1.0, math.exp(logsumexp(ways - _log_choose(rows, np.array(second)))))


def agreement_greater(agreeing: int, labelled: Sequence[int], predicted: Sequence[int]) -> float:
    """About how often so many rows or more would agree, if the predictions were shuffled among the rows.

    `labelled` and `predicted` count each class's rows. The mean and the variance are exact (Hoeffding, 1951), and the
    tail is taken to be normal.
    """
    rows, classes = sum(labelled), list(zip(labelled, predicted, strict=True))
    pairs = sum(labels * predictions for labels, predictions in classes)
    triples = sum(labels * predictions * (labels + predictions) for labels, predictions in classes)
    spread = pairs * rows**2 - triples * rows + pairs**2  # whole numbers, since the terms nearly cancel
    if spread == 0:
        return 1.0
    deviation = math.sqrt(spread / (rows**2 * (rows - 1)))
    return float(ndtr((pairs / rows - agreeing) / deviation))


def _log_choose(total: int, chosen: np.ndarray) -> np.ndarray:
    return np.asarray(-math.log(total + 1) - betaln(total - chosen + 1, chosen + 1))
