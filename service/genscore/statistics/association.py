"""Fisher's exact test of whether two yes-or-no facts about the same rows go together."""

import math

import numpy as np
from scipy.special import betaln, logsumexp


def fisher_greater(both: int, first: int, second: int, rows: int) -> float:
    """The one-sided p-value: how often `both` rows or more would have both facts, if the facts were unrelated.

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


def _log_choose(total: int, chosen: np.ndarray) -> np.ndarray:
    return np.asarray(-math.log(total + 1) - betaln(total - chosen + 1, chosen + 1))
