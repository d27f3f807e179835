"""The random values, and what must be known of the whole dataset before the first can be drawn.

Each is drawn in row order, so that where the blocks are cut changes nothing.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Column
from genscore.child.randomization.passes import Passes, Verbatim
from genscore.child.tasks.classes import loose_key
from genscore.errors import GenscoreError, blamed, quoted
from genscore_schemas.randomization import Randomization

Change = Callable[[NDArray[Any]], NDArray[Any]]
"""Takes the next rows of a column, and gives those of the copy."""


@dataclass(frozen=True)
class Moments:
    """For each value in a row of one column. They are NaN where the column has no finite number."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    start: int
    """How many feature values come before this column's."""


def classes(passes: Passes, cells_of: Callable[[Verbatim], NDArray[Any]]) -> NDArray[Any]:
    """Each class's first cell, in the order of appearance. A one-hot label's cell is its whole row."""
    seen: set[str | Decimal] = set()
    found = []
    for block in passes.over([]):
        labels, new_rows = block.labels(), []
        for row in np.sort(np.unique(labels.codes, return_index=True)[1]):
            if (key := _class_of(labels.values[labels.codes[row]])) not in seen:
                seen.add(key)
                new_rows.append(row)
        if new_rows:
            found.append(cells_of(block)[new_rows])
    if len(seen) < 2:
        raise GenscoreError(
            "invalid_request",
            f"Every row has the same value in {quoted(passes.dataset.label.name)}, so there is no other class to draw.",
            f"If that is not the label, set {blamed('label')}.",
        )
    return np.concatenate(found)


def _class_of(label: str) -> str | Decimal:
    """`1` and `1.0` are one class. With no model to ask, `a` and `A` must stay two."""
    key = loose_key(label)
    return key if isinstance(key, Decimal) else label.strip()


def moments(passes: Passes) -> dict[Column, Moments]:
    widths = {column: math.prod(passes.shape(column)) for column in passes.dataset.features}
    mean, deviation = _mean_and_deviation(passes.numbers(), sum(widths.values()))
    found, start = {}, 0
    for column, width in widths.items():
        found[column] = Moments(mean[start : start + width], deviation[start : start + width], start)
        start += width
        if (~np.isnan(found[column].mean) & ~np.isfinite(found[column].deviation)).any():
            detail = f"The numbers in {quoted(column.name)} are too large to have a variance."
            raise GenscoreError("input_mismatch", detail, f"Scale the column, or leave it out with {blamed('ignore')}.")
    return found


def _mean_and_deviation(
    blocks: Iterable[NDArray[np.float64]], width: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Sums are taken from each column's first number, so that a large mean does not swallow a small variance."""
    origin = np.full(width, np.nan)
    count, total, squares = np.zeros((3, width))
    with np.errstate(all="ignore"):
        for values in blocks:
            finite = np.isfinite(values)
            unset = np.flatnonzero(np.isnan(origin) & finite.any(axis=0))
            origin[unset] = values[finite[:, unset].argmax(axis=0), unset]
            offsets = np.where(finite, values - origin, 0)
            count += finite.sum(axis=0)
            total, squares = _added(total, offsets), _added(squares, offsets**2)
        return origin + total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))


def _added(total: NDArray[np.float64], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Strictly row by row: `sum` may add in pairs, whose rounding would depend on where the blocks are cut."""
    added: NDArray[np.float64] = np.add.accumulate(np.vstack([total, rows]))[-1]
    return added


def relabelling(classes: NDArray[Any], randomization: Randomization) -> Change:
    random = np.random.default_rng(randomization.seed)

    def relabel(labels: NDArray[Any]) -> NDArray[Any]:
        # Every row draws a class, chosen or not, so that a larger share only adds to what a smaller one changed.
        chance, pick = random.random((len(labels), 2)).T
        chosen = chance < randomization.share
        changed = labels.astype(np.result_type(labels, classes))
        changed[chosen] = classes[(pick[chosen] * len(classes)).astype(np.intp)]
        return changed

    return relabel


def permutations(sizes: Sequence[int], seed: int) -> list[NDArray[np.intp]]:
    """A new order for each group of values. It is never the old one, unless the group has no other."""
    if max(sizes) < 2:
        raise GenscoreError(
            "invalid_request",
            "The dataset has no two features that could change places.",
            "Use random_features. Numbers move only among numbers, text among text, and an array's values within it.",
        )
    random, orders = np.random.default_rng(seed), [np.arange(size) for size in sizes]
    for order in orders:
        while len(order) > 1 and (np.diff(order) == 1).all():
            random.shuffle(order)
    return orders


def noise(moments: Moments, seed: int) -> Callable[[int], NDArray[np.float64]]:
    """Gives that many more rows of Gaussian noise."""
    random = np.random.default_rng([seed, moments.start])
    return lambda rows: moments.mean + moments.deviation * random.standard_normal((rows, len(moments.mean)))
