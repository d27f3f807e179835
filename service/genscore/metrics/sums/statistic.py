"""A metric as measured on some rows, and the two forms that most metrics take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.sums.rows import Floats, Rows, Sizes

_R = TypeVar("_R", bound=Rows)


@dataclass(frozen=True)
class Statistic:
    """The influences and the classes are computed only if an approximate bound asks for them."""

    value: float
    influences: Callable[[], Iterable[Floats]]
    """For each block of rows: how fast the value changes with each row's weight."""
    rests_on: Callable[[], Sizes]
    """The classes, of which the rarest limits what the value can prove."""
    trials: float | None = None
    """The units of the bound that needs only a count, for a metric that has one."""
    mean_of: int = 1
    empty_classes: Sequence[int] = ()
    """For a mean over classes: how many it has, and which classes of the model have no rows."""
    unseen: float = 0.0
    """For a regressor: how fast the value changes with the share of the data that has very large errors."""


Statistics = dict[str, Statistic | None]
"""By the metric's name. None stands for a metric that applies but has no value."""


def ratio(rows: _R, terms: Callable[[_R], tuple[NDArray[Any], NDArray[Any]]]) -> Statistic | None:
    """One sum over the rows divided by another. `terms` gives what each row of a block adds to the two."""
    numerator = denominator = 0.0
    for block in rows.blocks:
        above, below = terms(block)
        numerator += block.total(above)
        denominator += block.total(below)
    if not (np.isfinite(numerator) and 0 < denominator < np.inf):
        return None
    value = numerator / denominator

    def influences() -> Iterator[Floats]:
        for above, below in map(terms, rows.blocks):
            yield (above - value * below) / denominator

    def rests_on() -> Sizes:
        return rows.size_of(np.concatenate([terms(block)[1] > 0 for block in rows.blocks]))

    return Statistic(value, influences, rests_on, trials=denominator)


def mean(rows: _R, term: Callable[[_R], NDArray[Any]]) -> Statistic | None:
    found = ratio(rows, lambda block: (term(block), np.ones(len(block), bool)))
    return changed(found, rests_on=lambda: rows.size)


def changed(statistic: Statistic | None, **changes: Any) -> Statistic | None:
    return statistic and replace(statistic, **changes)
