"""A regressor's rows and metrics. They pool the targets, except that R² is their mean.

No strict bound exists for them, since one error can be of any size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genscore.metrics.metric import FROM_ZERO, Metric, Need, Range, Statistic, changed, mean, ratio
from genscore.metrics.rows import Floats, Rows

_UNSEEN_ERROR = 10
"""In RMSEs: how large the errors that a holdout has not shown are taken to be. The bounds rest on this assumption."""
_UNSEEN_GAIN = _UNSEEN_ERROR**2 - 1
"""How many times its own value the mean square would gain, if all errors were of that size."""
_LEAST_LABEL = np.finfo(np.float64).eps
NOT_FINITE = "a prediction is not a finite number"


@dataclass(frozen=True, kw_only=True)
class Regressed(Rows):
    """Labels and predictions are `[rows, targets]`."""

    tolerance: float = 0.0
    """The one in force, whether or not the request gave it."""
    quantiles: Sequence[float] = ()
    bands: Floats | None = None
    """With `quantiles`: the model's output for each, as `[rows, quantiles]`. The prediction is the middlemost."""

    @classmethod
    def of(cls, labels: ArrayLike, predictions: ArrayLike) -> Self:
        """For one target."""
        labels, predictions = np.asarray(labels, float), np.asarray(predictions, float)
        return cls(labels=labels[:, None], predictions=predictions[:, None], correct=labels == predictions)

    @property
    def answered(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.predictions if self.bands is None else self.bands).all(axis=1))

    def absolute_errors(self) -> Floats:
        """Each row's mean over its targets."""
        return np.asarray(np.abs(self.predictions - self.labels).mean(axis=1))

    def squared_errors(self) -> Floats:
        return np.asarray(np.square(self.predictions - self.labels))


POINT_PREDICTIONS = Need("0.5 among any quantiles", lambda rows: not rows.quantiles or 0.5 in rows.quantiles)


def mean_absolute_error(rows: Regressed) -> Statistic | None:
    """mean |prediction - label|

    >>> mean_absolute_error(Regressed.of([1, 2], [2, 9])).value
    4.0
    """
    return mean_loss(rows, lambda block: np.abs(block.predictions - block.labels))


def root_mean_squared_error(rows: Regressed) -> Statistic | None:
    """sqrt(mean (prediction - label)²)

    >>> root_mean_squared_error(Regressed.of([1, 2], [2, 9])).value
    5.0
    """
    square = mean(rows, lambda block: block.squared_errors().mean(axis=1))
    if square is None or square.value == 0:
        return square
    root = math.sqrt(square.value)
    found = changed(square, value=root, influences=lambda: (block / (2 * root) for block in square.influences()))
    return _allowing(found, _UNSEEN_GAIN * root / 2)  # a root moves half as fast as its square


def r_squared(rows: Regressed) -> Statistic | None:
    """1 - Σ (prediction - label)² / Σ (label - mean label)²

    >>> r_squared(Regressed.of([0, 4], [1, 3])).value
    0.75
    """
    if not len(rows):
        return None
    first = rows.labels[0]  # measured from it, equal labels have a spread of exactly 0
    weight = sum(block.total(np.ones(len(block), bool)) for block in rows.blocks)
    offset = sum(_by_target(block, block.labels - first) for block in rows.blocks) / weight

    def deviations(block: Regressed) -> Floats:
        return np.asarray(np.square(block.labels - first - offset))

    spread = np.sum([_by_target(block, deviations(block)) for block in rows.blocks], axis=0)
    unexplained = np.sum([_by_target(block, block.squared_errors()) for block in rows.blocks], axis=0) / spread
    if not np.isfinite([spread, unexplained]).all():
        return None

    def influences() -> Iterator[Floats]:
        for block in rows.blocks:
            yield ((unexplained * deviations(block) - block.squared_errors()) / spread).mean(axis=1)

    share = float(unexplained.mean())
    return _allowing(Statistic(1 - share, influences, rests_on=lambda: rows.size), -_UNSEEN_GAIN * share)


def weighted_absolute_percentage_error(rows: Regressed) -> Statistic | None:
    """Σ |prediction - label| / Σ |label|

    >>> weighted_absolute_percentage_error(Regressed.of([10, 30], [12, 22])).value
    0.25
    """
    found = ratio(rows, lambda block: (block.absolute_errors(), _label_sizes(block)))
    mae = mean_absolute_error(rows)
    return _allowing(found, mae.unseen * found.value / mae.value) if found and mae and mae.value else found


def mean_absolute_percentage_error(rows: Regressed) -> Statistic | None:
    """mean |prediction - label| / |label|, where a label of 0 counts as 2.2e-16, as in scikit-learn

    >>> mean_absolute_percentage_error(Regressed.of([10, 40], [15, 40])).value
    0.25
    """

    def shares(block: Regressed) -> Floats:
        return np.asarray(np.abs(block.predictions - block.labels) / np.maximum(np.abs(block.labels), _LEAST_LABEL))

    return mean_loss(rows, shares)


def bias(rows: Regressed) -> Statistic | None:
    """Σ (prediction - label) / Σ |label|

    >>> bias(Regressed.of([10, 30], [12, 18])).value
    -0.25
    """
    found = ratio(rows, lambda block: ((block.predictions - block.labels).mean(axis=1), _label_sizes(block)))
    rmse, size = root_mean_squared_error(rows), mean(rows, _label_sizes)
    return _allowing(found, _UNSEEN_ERROR * rmse.value / size.value) if found and rmse and size else found


def mean_loss(rows: Regressed, losses: Callable[[Regressed], Floats]) -> Statistic | None:
    """`losses` gives one or more for each row. Unseen ones count as `_UNSEEN_ERROR` times their quadratic mean."""
    found = mean(rows, lambda block: losses(block).mean(axis=1))
    square = mean(rows, lambda block: np.square(losses(block)).mean(axis=1))
    if found is None:
        return None
    return _allowing(found, _UNSEEN_ERROR * (math.sqrt(square.value) if square else found.value) - found.value)


def _label_sizes(rows: Regressed) -> Floats:
    return np.asarray(np.abs(rows.labels).mean(axis=1))


def _allowing(statistic: Statistic | None, unseen: float) -> Statistic | None:
    """`unseen` is how far the metric would move if every error were `_UNSEEN_ERROR` times the RMSE."""
    return changed(statistic, unseen=float(np.nan_to_num(unseen)))


def _by_target(rows: Regressed, values: Floats) -> Floats:
    return np.asarray((values if rows.weights is None else values * rows.weights[:, None]).sum(axis=0))


_loss = partial(
    Metric[Regressed],
    higher_is_better=False,
    needs=(POINT_PREDICTIONS,),
    undefined=f"{NOT_FINITE}, or no row has any weight",
)
MAE = _loss("mae", "MAE", FROM_ZERO, compute=mean_absolute_error)
RMSE = _loss("rmse", "RMSE", FROM_ZERO, compute=root_mean_squared_error, is_root=True)
R2 = Metric(
    "r2",
    "R²",
    Range(-math.inf, 1.0),
    higher_is_better=True,
    needs=(POINT_PREDICTIONS,),
    compute=r_squared,
    undefined=f"all labels are equal, or {NOT_FINITE}",
    heavy_tailed=True,
)
WAPE = _loss(
    "wape",
    "WAPE",
    Range(0.0, math.inf, is_share=True),
    compute=weighted_absolute_percentage_error,
    undefined=f"all labels are 0, or {NOT_FINITE}",
    heavy_tailed=True,
)
MAPE = _loss("mape", "MAPE", WAPE.range, compute=mean_absolute_percentage_error, heavy_tailed=True)
BIAS = _loss(
    "bias",
    "bias",
    Range(-math.inf, math.inf, is_share=True),
    either_side=True,
    compute=bias,
    undefined=WAPE.undefined,
    heavy_tailed=True,
)

OF_NUMBERS = (MAE, RMSE, R2, WAPE, MAPE, BIAS)
