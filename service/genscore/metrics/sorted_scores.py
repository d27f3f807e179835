"""How well scores rank one class above the rest: ROC AUC and average precision, from one sort."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.rows import Floats, places

Values = NDArray[np.floating]


class SortedScores:
    """The scores of the positive rows, or of the negative ones, from the lowest up."""

    def __init__(self, scores: Values, weights: Floats | None, worst: float) -> None:
        """Takes over `scores`. A NaN among them becomes the `worst` score."""
        self._worst = worst
        self.scores = self.filled(scores)
        self._weights = self._running_weight = None
        if weights is None:
            self.scores.sort()
        else:
            order = self.scores.argsort()
            self.scores, self._weights = self.scores[order], weights[order]
            self._running_weight = np.cumulative_sum(self._weights, include_initial=True)
        self.total = float(self.weight_of_first(len(self.scores)))

    def filled(self, scores: Values) -> Values:
        scores[np.isnan(scores)] = self._worst
        return scores

    def weight_of_first(self, count: Any) -> Any:
        return count if self._running_weight is None else self._running_weight[count]

    def weight_above(self, scores: Values, side: Literal["left", "right"]) -> NDArray[Any]:
        """The weight above each of these scores; on the left side, with the weight equal to it."""
        below = self.scores.searchsorted(scores, side)
        return np.asarray(self.total - below if self._weights is None else self._weight_from[below])

    @cached_property
    def _weight_from(self) -> Floats:
        """Summed from the top, since small weights would vanish in a subtraction from the total."""
        assert self._weights is not None
        return np.cumulative_sum(self._weights[::-1], include_initial=True)[::-1]

    def share_below(self, scores: Values) -> Floats:
        """Ties count half."""
        below = self.scores.searchsorted(scores)
        tied = np.flatnonzero(self.scores.take(below, mode="clip") == scores)
        not_above = below.copy()
        not_above[tied] = self.scores.searchsorted(scores[tied], "right")
        return np.asarray((self.weight_of_first(below) + self.weight_of_first(not_above)) / (2 * self.total))

    def weighted_sum(self, term: Callable[[Values], NDArray[Any]], part: slice = slice(None)) -> float:
        scores, total = self.scores[part], 0.0
        for place in places(len(scores)):
            terms = term(scores[place])
            total += (terms if self._weights is None else terms * self._weights[part][place]).sum(dtype=np.float64)
        return float(total)

    def running_sum(self, terms: Floats) -> Floats:
        """The weighted sum of the first 0, 1, 2... of `terms`, which has one for each score."""
        return np.cumulative_sum(terms if self._weights is None else terms * self._weights, include_initial=True)


class ScoreOrder:
    def __init__(self, scores: Values, is_positive: NDArray[np.bool_], weights: Floats | None) -> None:
        self.scores, self.is_positive = scores, is_positive

        def sort(chosen: NDArray[np.bool_], worst: float) -> SortedScores:
            return SortedScores(scores[chosen], None if weights is None else weights[chosen], worst)

        self.positives, self.negatives = sort(is_positive, -np.inf), sort(~is_positive, np.inf)

    @property
    def has_both(self) -> bool:
        return self.positives.total > 0 and self.negatives.total > 0

    @cached_property
    def auc(self) -> float:
        """The chance that a positive row scores above a negative one. It looks up the rarer kind in the other."""
        positives, negatives = self.positives, self.negatives
        if len(positives.scores) <= len(negatives.scores):
            return min(1.0, positives.weighted_sum(negatives.share_below) / positives.total)
        return max(0.0, 1 - negatives.weighted_sum(positives.share_below) / negatives.total)

    def auc_influences(self) -> Iterator[Floats]:
        """A row's placement is the share of the other kind that it is ranked rightly against."""
        positives, negatives = self.positives, self.negatives
        return self._by_row(
            lambda scores: (negatives.share_below(scores) - self.auc) / positives.total,
            lambda scores: (1 - positives.share_below(scores) - self.auc) / negatives.total,
        )

    @cached_property
    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision among the rows that score at least as high."""
        return min(1.0, self.positives.weighted_sum(self._precision) / self.positives.total)

    def average_precision_influences(self) -> Iterator[Floats]:
        """A row changes the precision of every positive row that scores no higher."""
        positives = self.positives
        hits, alarms = self._at_least(positives.scores)
        raised = positives.running_sum(alarms / (hits + alarms) / (hits + alarms))
        lowered = positives.running_sum(hits / (hits + alarms) / (hits + alarms))
        del hits, alarms

        def of_positive(scores: Values) -> Floats:
            on_others = raised[positives.scores.searchsorted(scores, "right")]
            return np.asarray((self._precision(scores) - self.average_precision + on_others) / positives.total)

        def of_negative(scores: Values) -> Floats:
            return np.asarray(-lowered[positives.scores.searchsorted(scores, "right")] / positives.total)

        return self._by_row(of_positive, of_negative)

    def _at_least(self, scores: Values) -> tuple[Floats, Floats]:
        """The weight of the positive rows, and of the negative ones, that score at least that."""
        return self.positives.weight_above(scores, "left"), self.negatives.weight_above(scores, "left")

    def _precision(self, scores: Values) -> Floats:
        hits, alarms = self._at_least(scores)
        return hits / (hits + alarms)

    def _by_row(
        self, of_positive: Callable[[Values], Floats], of_negative: Callable[[Values], Floats]
    ) -> Iterator[Floats]:
        for place in places(len(self.scores)):
            scores, is_positive = self.scores[place], self.is_positive[place]
            order = scores.argsort()  # scores in order are looked up several times as fast
            positive, negative = order[is_positive[order]], order[~is_positive[order]]
            found = np.empty(len(scores))
            found[positive] = of_positive(self.positives.filled(scores[positive]))
            found[negative] = of_negative(self.negatives.filled(scores[negative]))
            yield found
