"""One model's outcome on each row. A task gives rows of its own kind, and its metrics take them as they are."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Selection = slice | NDArray[np.intp]

_BLOCK_ROWS = 2**14
"""Sums run over blocks, so that their temporary arrays stay in the cache and do not grow with the holdout."""
_LEAST_TO_SQUARE = 1e-100


class Sizes(NamedTuple):
    """For each class: its rows, and how many equal and independent units they are worth."""

    rows: NDArray[Any]
    units: NDArray[Any]
    labels: Sequence[str | None] = ()
    """Where they are classes of the labels, and not any other set of rows."""


class ByRow(ABC):
    """A field of `Rows` that has something for each row, and is no array."""

    @abstractmethod
    def __getitem__(self, which: Selection) -> Any: ...


@dataclass(frozen=True)
class Entries(ByRow):
    """Arrays with any number of entries for each row. A row's entries are together."""

    per_row: NDArray[np.integer]

    def of_rows(self, which: Selection) -> Selection:
        per_row, starts = self.per_row[which], self.starts[which]
        if isinstance(which, slice):
            return slice(starts[0], starts[-1] + per_row[-1])
        return np.asarray(np.repeat(starts - starts_of(per_row), per_row) + np.arange(per_row.sum()))

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return starts_of(self.per_row)

    def rows(self) -> NDArray[np.intp]:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.per_row)), self.per_row)

    def by_row(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.rows(), values, len(self.per_row)).astype(float, copy=False)


def starts_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.cumsum(lengths, dtype=np.int64) - lengths


@dataclass(frozen=True, kw_only=True)
class Rows(ABC):
    """Every array has an entry for each row."""

    labels: NDArray[Any]
    """Signed integers are positions in `spellings`."""
    predictions: NDArray[Any]
    correct: NDArray[np.bool_]
    spellings: Sequence[Hashable] = ()
    """How the dataset's labels name each class, by which two models' classes are matched."""
    positive: int | None = None
    """The class that precision, recall and the like are about."""
    weights: Floats | None = None
    groups: NDArray[np.int32] | None = None
    """Numbered from 0."""
    changed: NDArray[np.bool_] | None = None
    """The rows on which the baseline predicts something else."""
    cosines: Floats | None = None
    """For two embedders: the mean cosine between their vectors of each row's texts."""

    @property
    @abstractmethod
    def answered(self) -> NDArray[np.bool_]:
        """The rows whose outputs hold no NaN."""

    def __len__(self) -> int:
        return len(self.correct)

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and count alike, as a strict bound assumes."""
        return self.weights is None and self.groups is None

    def take(self, which: Selection) -> Self:
        columns = {name: getattr(self, name) for name in self.__dataclass_fields__}
        by_row = (np.ndarray, ByRow)
        taken: dict[str, Any] = {name: each[which] for name, each in columns.items() if isinstance(each, by_row)}
        return replace(self, **taken)

    @property
    def counting(self) -> Self:
        """Without the rows of weight 0, with weights that cannot overflow, and with groups numbered without gaps."""
        return self if self._tidied is None else self._tidied

    @cached_property
    def _tidied(self) -> Self | None:
        """None if there is nothing to tidy, since rows that held themselves would not be freed."""
        rows = self
        if rows.weights is not None:
            weights = rows.weights
            if not 1e-9 < weights.max() < 1e18:
                weights = weights / (weights.max() or 1)
                rows = replace(rows, weights=weights)
            if not weights.all():
                rows = rows.take(np.flatnonzero(weights))
        if rows.groups is not None:
            occurs = np.bincount(rows.groups) > 0
            if not occurs.all():
                rows = replace(rows, groups=(occurs.cumsum(dtype=np.int32) - 1)[rows.groups])
        return None if rows is self else rows

    @cached_property
    def blocks(self) -> list[Self]:
        return [self.take(place) for place in places(len(self))]

    def total(self, values: NDArray[Any]) -> float:
        """The weighted sum of a value for each row."""
        if self.weights is not None:
            return float((values * self.weights).sum())
        return float(np.count_nonzero(values) if values.dtype == bool else values.sum(dtype=np.float64))

    def sizes(self, classes: NDArray[np.integer], class_count: int, members: NDArray[np.intp] | None = None) -> Sizes:
        """`classes` has the class of each row, or of each of the rows in `members`."""
        weights, groups = self.weights, self.groups
        if members is not None:
            weights = None if weights is None else weights[members]
            groups = None if groups is None else groups[members]
        rows = _sum_by(classes, None, class_count)
        if groups is not None:
            classes, weights = _by_class_and_group(classes, class_count, groups, weights)
        if weights is None:
            return Sizes(rows, rows)
        sums = _sum_by(classes, weights, class_count)
        if (sums[sums > 0] < _LEAST_TO_SQUARE).any():  # a class's units do not depend on its weights' scale
            weights = weights / np.where(sums > 0, sums, 1)[classes]
            sums = _sum_by(classes, weights, class_count)
        squares = _sum_by(classes, weights**2, class_count)
        return Sizes(rows, sums**2 / np.where(squares > 0, squares, 1))

    def size_of(self, is_member: NDArray[np.bool_]) -> Sizes:
        """As `sizes`, for a single class."""
        sizes = self.sizes(is_member.view(np.uint8), 2)
        return Sizes(sizes.rows[1:], sizes.units[1:])

    @cached_property
    def size(self) -> Sizes:
        """As `sizes`, with all rows in one class."""
        if self.is_plain:
            return Sizes(np.array([len(self)]), np.array([len(self)]))
        return self.size_of(np.ones(len(self), bool))


def places(rows: int) -> Iterator[slice]:
    """Where the blocks of that many rows lie."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))


def _sum_by(codes: NDArray[np.integer], values: Floats | None, count: int) -> Floats:
    """`np.bincount`, which would copy all codes into a wider type."""
    sums = np.zeros(count)
    for place in places(len(codes)):
        np.add.at(sums, codes[place], 1.0 if values is None else values[place])
    return sums


def _by_class_and_group(
    classes: NDArray[np.integer], class_count: int, groups: NDArray[np.integer], weights: Floats | None
) -> tuple[NDArray[np.integer], Floats]:
    """For each part of a group that is in one class: the class, and the part's weight."""
    group_count = int(groups.max(initial=0)) + 1
    parts = classes * np.int64(group_count)
    parts += groups
    if class_count * group_count <= 2 * len(parts):  # counting beats sorting
        distinct = np.arange(class_count * group_count)
    else:
        distinct, parts = np.unique(parts, return_inverse=True)
    return distinct // group_count, _sum_by(parts, weights, len(distinct))
