"""From each row's influence on a metric to the few sums that its approximate bound needs."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from genscore.contract.sums import Influences
from genscore.metrics.sums.rows import Floats, Rows
from genscore.metrics.sums.statistic import Statistic


def sum_influences(rows: Rows, statistic: Statistic) -> Influences | None:
    """None if the sums overflow."""
    sums = np.zeros(2)
    for own in _by_unit(rows, statistic.influences()):
        squares = own * own
        sums += squares.sum(), (squares * own).sum()
    return _influences(rows, [statistic], sums[:1], sums[1:])


def sum_paired_influences(rows: Rows, statistic: Statistic, baseline: Statistic) -> Influences | None:
    """The model's influence less c times the baseline's is `difference + (1 - c) * other`. This expands its powers."""
    squares, cubes = np.zeros(3), np.zeros(4)
    for own, other in zip(_by_unit(rows, statistic.influences()), _by_unit(rows, baseline.influences()), strict=True):
        difference = own - other
        terms = [difference * difference, difference * other, other * other]
        squares += [term.sum() for term in terms]
        cubes += [*((term * difference).sum() for term in terms), (terms[2] * other).sum()]
    return _influences(rows, [statistic, baseline], squares * [1, 2, 1], cubes * [1, 3, 3, 1])


def _by_unit(rows: Rows, influences: Iterable[Floats]) -> Iterator[Floats]:
    weighted = (
        each if block.weights is None else each * block.weights
        for block, each in zip(rows.blocks, influences, strict=True)
    )
    if rows.groups is None:
        yield from weighted
        return
    by_group = np.zeros(int(rows.groups.max()) + 1)
    for block, each in zip(rows.blocks, weighted, strict=True):
        np.add.at(by_group, np.asarray(block.groups), each)
    yield by_group


def _influences(rows: Rows, statistics: list[Statistic], squares: ArrayLike, cubes: ArrayLike) -> Influences | None:
    if not (np.isfinite(squares).all() and np.isfinite(cubes).all()):
        return None
    effective_units = float(rows.size.units[0])
    class_rows, class_units = len(rows), effective_units
    for statistic in statistics:
        classes = statistic.rests_on()
        class_rows = min(class_rows, int(classes.rows.min()))
        class_units = min(class_units, float(classes.units.min()) * statistic.mean_of)
    return Influences(
        units=len(rows) if rows.groups is None else int(rows.groups.max()) + 1,
        effective_units=effective_units,
        class_rows=class_rows,
        class_units=class_units,
        squares=np.asarray(squares).tolist(),
        cubes=np.asarray(cubes).tolist(),
    )
