"""One model's outcome on each row, in the forms that the metrics are summed from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genscore_schemas.metrics import ScoreScale

Floats = NDArray[np.float64]
Selection = slice | NDArray[np.intp]

_BLOCK_ROWS = 2**14
"""Sums run over blocks, so that their temporary arrays stay in the cache and do not grow with the holdout."""


class ClassTotals(NamedTuple):
    """For each class, or for each row: the answers that have a class as both label and prediction, or as either."""

    hits: NDArray[Any]
    labelled: NDArray[Any]
    predicted: NDArray[Any]


class Sizes(NamedTuple):
    """For each class: its rows, and how many equal and independent units they are worth."""

    rows: NDArray[Any]
    units: NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Rows:
    correct: NDArray[np.bool_]
    weights: Floats | None = None
    groups: NDArray[np.integer] | None = None
    """Numbered from 0."""
    changed: NDArray[np.bool_] | None = None
    """For a baseline: the rows on which the model predicts something else."""

    def __len__(self) -> int:
        return len(self.correct)

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and count alike, as a strict bound assumes."""
        return self.weights is None and self.groups is None

    def take(self, which: Selection) -> Self:
        columns = {name: getattr(self, name) for name in self.__dataclass_fields__}
        by_row = (np.ndarray, Cells, ClassScores)
        taken: dict[str, Any] = {name: each[which] for name, each in columns.items() if isinstance(each, by_row)}
        return replace(self, **taken)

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
        sums, squares = _sum_by(classes, weights, class_count), _sum_by(classes, weights**2, class_count)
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


@dataclass(frozen=True, kw_only=True)
class Regressed(Rows):
    labels: Floats
    predictions: Floats
    """Both are `[rows, targets]`."""


@dataclass(frozen=True)
class ClassScores:
    """Reads one class's scores at a time, since those of all classes might not fit in memory."""

    read: Callable[[int], NDArray[np.floating]]

    def __getitem__(self, which: Selection) -> "ClassScores":
        return ClassScores(lambda number: self.read(number)[which])


@dataclass(frozen=True, kw_only=True)
class Classified(Rows):
    """One class for each row."""

    labels: NDArray[np.integer]
    predictions: NDArray[np.integer]
    """Both are positions in `classes`. A row without an answer has the prediction -1."""
    classes: Sequence[str]
    known: int
    """How many of the classes, from the first, the model lists."""
    positive: int | None = None
    in_top_k: NDArray[np.bool_] | None = None
    scale: ScoreScale | None = None
    scores: NDArray[np.floating] | None = None
    """Of the positive class, or else of the second of two. NaN stands for no score."""
    label_probabilities: NDArray[np.floating] | None = None
    class_scores: ClassScores | None = None
    """These two are for three or more classes."""

    @cached_property
    def totals(self) -> ClassTotals:
        count = len(self.classes)
        wrong_and_right, predicted = np.zeros(2 * count), np.zeros(1 + count)
        for block in self.blocks:
            wrong_and_right += np.bincount(2 * block.labels + block.correct, block.weights, 2 * count)
            predicted += np.bincount(block.predictions + 1, block.weights, 1 + count)
        wrong, right = wrong_and_right.reshape(count, 2).T
        return ClassTotals(right, wrong + right, predicted[1:])

    @cached_property
    def class_sizes(self) -> Sizes:
        if self.is_plain:
            return Sizes(self.totals.labelled, self.totals.labelled)
        return self.sizes(self.labels, len(self.classes))

    def of_class(self, number: int) -> ClassTotals:
        """A row without an answer is wrong for every class: a miss for its own, and a false alarm for the others."""
        labelled = self.labels == number
        predicted = (self.predictions == number) | ((self.predictions < 0) & ~labelled)
        return ClassTotals(labelled & predicted, labelled, predicted)

    def worth(self, prices: ClassTotals) -> Floats:
        """What each row adds up to, at these prices for each class's hits, labels and predictions."""
        labels = prices.labelled[self.labels] + prices.hits[self.labels] * self.correct
        return np.asarray(labels + np.append(prices.predicted, 0)[self.predictions])


@dataclass(frozen=True)
class Cells:
    """An entry for each class that occurs in a row, as a label or a prediction. A row's entries are together."""

    per_row: NDArray[np.integer]
    """How many entries each row has."""
    classes: NDArray[np.integer]
    counts: ClassTotals

    def __getitem__(self, which: Selection) -> "Cells":
        per_row, starts = self.per_row[which], self._starts[which]
        entries: Selection
        if isinstance(which, slice):
            entries = slice(starts[0], starts[-1] + per_row[-1])
        else:
            entries = np.repeat(starts - _starts_of(per_row), per_row) + np.arange(per_row.sum())
        return Cells(per_row, self.classes[entries], ClassTotals(*(each[entries] for each in self.counts)))

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return _starts_of(self.per_row)

    def rows(self) -> NDArray[np.intp]:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.per_row)), self.per_row)

    def by_row(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.rows(), values, len(self.per_row)).astype(float, copy=False)


@dataclass(frozen=True, kw_only=True)
class Answered(Rows):
    """Several tags, tokens or pixels for each row."""

    scored: NDArray[np.integer]
    right: NDArray[np.integer]
    cells: Cells
    classes: Sequence[str]
    known: int
    positive: int | None = None
    are_tags: bool
    """A row has a tag once or not at all, so one tag's answers are as independent as the rows."""

    @cached_property
    def totals(self) -> ClassTotals:
        totals = np.zeros((3, len(self.classes)))
        for block in self.blocks:
            cells = block.cells
            weights = 1 if block.weights is None else block.weights[cells.rows()]
            totals += [np.bincount(cells.classes, each * weights, len(self.classes)) for each in cells.counts]
        return ClassTotals(*totals)

    @cached_property
    def class_sizes(self) -> Sizes:
        labelled = self.cells.counts.labelled > 0
        return self.sizes(self.cells.classes[labelled], len(self.classes), self.cells.rows()[labelled])

    def of_class(self, number: int) -> ClassTotals:
        cells = self.cells
        return ClassTotals(*(cells.by_row(each * (cells.classes == number)) for each in cells.counts))

    def worth(self, prices: ClassTotals) -> Floats:
        """As `Classified.worth`."""
        cells = self.cells
        by_entry = [price[cells.classes] * counts for price, counts in zip(prices, cells.counts, strict=True)]
        return cells.by_row(np.sum(by_entry, axis=0))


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


def _starts_of(lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.cumsum(lengths, dtype=np.int64) - lengths
