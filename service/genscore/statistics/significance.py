"""Tests of whether two figures differ, or two traits of the same rows go together, by more than chance explains."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betainc, betaln, logsumexp, ndtr, ndtri

from genscore.statistics.estimates import Rate


def mcnemar(only_first_wrong: int, only_second_wrong: int) -> float:
    """The exact two-sided p-value for two models on the same rows."""
    fewer, more = sorted((only_first_wrong, only_second_wrong))
    return 1.0 if fewer == more else min(1.0, 2 * float(betainc(more, fewer + 1, 0.5)))


def exceeds(higher: Rate, lower: Rate, confidence: float) -> bool:
    """Whether the first of two shares, from separate rows, is higher beyond chance.

    This is the two-sided test of two proportions with Yates's correction. Unlike Fisher's test, which it
    approximates, it takes the fractional counts of grouped rows.
    """
    weight = 1 / higher.rows + 1 / lower.rows
    lead = higher.share - lower.share - weight / 2
    if lead <= 0:
        return False
    pooled = (higher.share * higher.rows + lower.share * lower.rows) / (higher.rows + lower.rows)
    return is_beyond_chance(lead, math.sqrt(pooled * (1 - pooled) * weight), confidence)


def is_beyond_chance(lead: float, standard_error: float, confidence: float) -> bool:
    """Whether a lead is positive by the two-sided normal test."""
    return lead > standard_error * -float(ndtri((1 - confidence) / 2))


def mae_noise(mae: float, rmse: float, rows: float) -> float:
    """The standard error of a mean absolute error."""
    return math.sqrt(max(0.0, (rmse - mae) * (rmse + mae)) / rows)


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
