"""How well an embedder's cosines order pairs of texts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genscore.metrics.metric import Metric, Need, Range, Statistic
from genscore.metrics.rows import Floats, Rows, places


@dataclass(frozen=True, kw_only=True)
class Similar(Rows):
    """A label says how alike two texts are, and a prediction is their cosine."""

    are_pairs: bool = True
    """If not, a row is one text. Its prediction is the cosine with a baseline's vector, and its label is 1."""
    by_chance: Floats | None = None
    """Then also the cosine that the best constant vector has with the baseline's."""

    @classmethod
    def of(cls, labels: ArrayLike, predictions: ArrayLike) -> Self:
        labels, predictions = np.asarray(labels, float), np.asarray(predictions, float)
        correct = (above_median(labels) == above_median(predictions)) & ~np.isnan(predictions)
        return cls(labels=labels, predictions=predictions, correct=correct)

    @property
    def answered(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.predictions))


def above_median(values: Floats) -> NDArray[np.bool_]:
    known = values[~np.isnan(values)]
    return np.asarray(values > (np.median(known) if len(known) else np.inf))


class _Order:
    """Some values by rank. Ties share the middle of their ranks, and rows count by their shares of all weight."""

    def __init__(self, values: Floats, shares: Floats) -> None:
        self._codes, self._shares = np.unique_inverse(values).inverse_indices, shares
        self.ranks = 0.5 - self.above(np.ones(len(values)))
        """From -0.5 to 0.5."""
        self.variance = float(shares @ self.ranks**2)
        self.varies = bool(self._codes.any())

    def above(self, terms: Floats) -> Floats:
        """For each row, the mean of the terms of the rows with a higher value, and half of those with its own."""
        sums = np.bincount(self._codes, self._shares * terms)
        return np.asarray((sums.sum() - sums.cumsum() + sums / 2)[self._codes])


def spearman(rows: Similar) -> Statistic | None:
    """The correlation between the ranks of the labels and those of the cosines.

    >>> round(spearman(Similar.of([1, 2, 3, 4], [0.1, 0.3, 0.2, 0.9])).value, 6)
    0.8
    """
    if not len(rows) or not rows.answered.all():
        return None
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    shares = weights / weights.sum()
    x, y = _Order(rows.labels, shares), _Order(rows.predictions, shares)
    if not (x.varies and y.varies):
        return None
    scale = (x.variance * y.variance) ** -0.5
    value = float(np.clip(shares @ (x.ranks * y.ranks) * scale, -1, 1))

    def influences() -> list[Floats]:
        """A row adds its own product, and raises the ranks of the rows above it."""
        moved = (x.ranks * y.ranks + x.above(y.ranks) + y.above(x.ranks)) * scale
        for each in (x, y):
            moved -= value / 2 * (each.ranks**2 + 2 * each.above(each.ranks)) / each.variance
        moved = (moved - shares @ moved) / weights.sum()
        return [moved[place] for place in places(len(rows))]

    return Statistic(value, influences, rests_on=lambda: rows.size)


SPEARMAN = Metric(
    "spearman",
    "Spearman correlation",
    Range(-1.0, 1.0),
    higher_is_better=True,
    needs=(Need("two columns in text", lambda rows: rows.are_pairs),),
    compute=spearman,
    undefined="the labels or the cosines are all equal, or a cosine is NaN",
)
