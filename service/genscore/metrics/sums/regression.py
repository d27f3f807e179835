"""The metrics of a regressor's errors. They pool the targets, except that R² is their mean."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from genscore.metrics.sums.rows import Floats, Regressed
from genscore.metrics.sums.statistic import Statistic, Statistics, changed, mean, ratio

_UNSEEN_ERROR = 10
"""In RMSEs: how large the errors that a holdout has not shown are taken to be. The bounds rest on this assumption."""


def of_errors(rows: Regressed) -> Statistics:
    mae, rmse, r2 = mean(rows, _absolute_errors), _rmse(rows), _r2(rows)
    wape = ratio(rows, lambda block: (_absolute_errors(block), np.abs(block.labels).mean(axis=1)))
    if mae is None or mae.value == 0:
        return {"mae": mae, "rmse": rmse, "r2": r2, "wape": wape}
    # How many times its own value each would gain, if all errors were of that size.
    absolute_gain = _UNSEEN_ERROR * (rmse or mae).value / mae.value - 1
    squared_gain = _UNSEEN_ERROR**2 - 1
    return {
        "mae": _allowing(mae, lambda value: absolute_gain * value),
        "rmse": _allowing(rmse, lambda value: squared_gain * value / 2),  # a root moves half as fast as its square
        "r2": _allowing(r2, lambda value: -squared_gain * (1 - value)),
        "wape": _allowing(wape, lambda value: absolute_gain * value),
    }


def _allowing(statistic: Statistic | None, unseen: Callable[[float], float]) -> Statistic | None:
    return statistic and changed(statistic, unseen=float(np.nan_to_num(unseen(statistic.value))))


def _absolute_errors(rows: Regressed) -> Floats:
    return np.asarray(np.abs(rows.predictions - rows.labels).mean(axis=1))


def _squared_errors(rows: Regressed) -> Floats:
    return np.square(rows.predictions - rows.labels)


def _rmse(rows: Regressed) -> Statistic | None:
    square = mean(rows, lambda block: _squared_errors(block).mean(axis=1))
    if square is None or square.value == 0:
        return square
    root = math.sqrt(square.value)
    return changed(square, value=root, influences=lambda: (block / (2 * root) for block in square.influences()))


def _r2(rows: Regressed) -> Statistic | None:
    if not len(rows):
        return None
    first = rows.labels[0]  # measured from it, equal labels have a spread of exactly 0
    weight = sum(block.total(np.ones(len(block), bool)) for block in rows.blocks)
    offset = sum(_by_target(block, block.labels - first) for block in rows.blocks) / weight

    def deviations(block: Regressed) -> Floats:
        return np.asarray(np.square(block.labels - first - offset))

    spread = np.sum([_by_target(block, deviations(block)) for block in rows.blocks], axis=0)
    unexplained = np.sum([_by_target(block, _squared_errors(block)) for block in rows.blocks], axis=0) / spread
    if not np.isfinite([spread, unexplained]).all():
        return None

    def influences() -> Iterator[Floats]:
        for block in rows.blocks:
            yield ((unexplained * deviations(block) - _squared_errors(block)) / spread).mean(axis=1)

    return Statistic(1 - float(unexplained.mean()), influences, rests_on=lambda: rows.size)


def _by_target(rows: Regressed, values: Floats) -> Floats:
    return np.asarray((values if rows.weights is None else values * rows.weights[:, None]).sum(axis=0))
