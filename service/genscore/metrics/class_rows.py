"""The rows of a classifier: with one class each, or with several tags, tokens or pixels."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genscore.metrics.rows import ByRow, Entries, Floats, Rows, Selection, Sizes
from genscore.metrics.sorted_scores import ScoreOrder
from genscore_schemas.metrics import ScoreScale


class ClassTotals(NamedTuple):
    """For each class, or for each row: the answers that have a class as both label and prediction, or as either."""

    hits: NDArray[Any]
    labelled: NDArray[Any]
    predicted: NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class ClassRows(Rows):
    """A baseline's classes are numbered like the model's, and those that only it knows come last."""

    classes: Sequence[str]
    known: int
    """How many of the classes, from the first, the model lists."""
    averaged: Sequence[int] | None = None
    """The classes that `mean_over` names."""

    @cached_property
    @abstractmethod
    def totals(self) -> ClassTotals: ...

    @cached_property
    @abstractmethod
    def class_sizes(self) -> Sizes: ...

    @abstractmethod
    def positives(self) -> ClassTotals:
        """Each row's answers of the positive class."""

    @abstractmethod
    def dot(self, coefficients: ClassTotals) -> Floats:
        """Each row's sum of hits, labels and predictions, with these coefficients for each class's."""

    def sizes_of(self, chosen: NDArray[np.bool_] | list[int]) -> Sizes:
        labels = [self.classes[number] for number in np.arange(len(self.classes))[chosen].tolist()]
        return Sizes(self.class_sizes.rows[chosen], self.class_sizes.units[chosen], labels)

    def positive_size(self) -> Sizes:
        assert self.positive is not None
        return self.sizes_of([self.positive])

    @property
    def is_averaged(self) -> NDArray[np.bool_]:
        """Which classes a mean over classes takes."""
        numbers = np.arange(len(self.classes))
        return numbers >= 0 if self.averaged is None else np.isin(numbers, self.averaged)

    def empty_classes(self) -> list[str]:
        """Those of a mean that the model lists or predicts, and that no row has as a label."""
        is_the_models = (np.arange(len(self.classes)) < self.known) | (self.totals.predicted > 0)
        return list(compress(self.classes, is_the_models & self.is_averaged & (self.totals.labelled == 0)))


@dataclass(frozen=True)
class Scores(ByRow):
    """A classifier's scores. Higher means likelier, and a row without a score has NaN."""

    scale: ScoreScale
    """The logits of three or more classes have been through a softmax, and so are probabilities."""
    positive: NDArray[np.floating] | None
    """For the positive class; for two classes without one, for the second."""
    of_label: NDArray[np.floating] | None = None
    """For three or more classes: the probability of the row's label, and 0 for a label that is no class."""
    of_class: Callable[[int], NDArray[np.floating]] | None = None
    """For 3 to 100 classes: reads one class's scores, since those of all might not fit in memory."""
    of_prediction: NDArray[np.floating] | None = None
    """For three or more classes."""

    def __getitem__(self, which: Selection) -> "Scores":
        positive, of_label, of_prediction = (
            None if each is None else each[which] for each in (self.positive, self.of_label, self.of_prediction)
        )
        read = self.of_class
        of_class = (lambda number: read(number)[which]) if read else None
        return Scores(self.scale, positive, of_label, of_class, of_prediction)


@dataclass(frozen=True, kw_only=True)
class Classified(ClassRows):
    """Labels and predictions are positions in `classes`. A row without an answer has the prediction -1."""

    in_top_k: NDArray[np.bool_] | None = None
    scores: Scores | None = None
    score_change: NDArray[np.floating] | None = None
    """Half the summed absolute differences from the baseline's probabilities."""

    @classmethod
    def of(
        cls,
        labels: ArrayLike,
        predictions: ArrayLike,
        scores: ArrayLike | None = None,
        scale: ScoreScale = "probability",
        classes: Sequence[str] = ("0", "1"),
        positive: int | None = 1,
    ) -> Self:
        """For a model that lists all the classes. `scores` are those of the positive one."""
        return cls(
            labels=np.asarray(labels),
            predictions=np.asarray(predictions),
            correct=np.equal(labels, predictions),
            classes=classes,
            known=len(classes),
            positive=positive,
            scores=None if scores is None else Scores(scale, np.asarray(scores)),
        )

    @property
    def answered(self) -> NDArray[np.bool_]:
        return np.asarray(self.predictions >= 0)

    @property
    def scored_class(self) -> int:
        """The class that `Scores.positive` speaks for."""
        return 1 if self.positive is None else self.positive

    @cached_property
    def score_order(self) -> ScoreOrder | None:
        """The one sort that the metrics and the curves share."""
        if self.scores is None or self.scores.positive is None:
            return None
        return ScoreOrder(self.scores.positive, self.labels == self.scored_class, self.weights)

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

    def positives(self) -> ClassTotals:
        """A row without an answer is wrong for every class: a miss for its own, and a false alarm for the others."""
        labelled = self.labels == self.positive
        predicted = (self.predictions == self.positive) | ((self.predictions < 0) & ~labelled)
        return ClassTotals(labelled & predicted, labelled, predicted)

    def dot(self, coefficients: ClassTotals) -> Floats:
        labels = coefficients.labelled[self.labels] + coefficients.hits[self.labels] * self.correct
        return np.asarray(labels + np.append(coefficients.predicted, 0)[self.predictions])


@dataclass(frozen=True)
class Cells(Entries):
    """An entry for each class that occurs in a row, as a label or a prediction."""

    classes: NDArray[np.integer]
    counts: ClassTotals

    def __getitem__(self, which: Selection) -> "Cells":
        entries = self.of_rows(which)
        return Cells(self.per_row[which], self.classes[entries], ClassTotals(*(each[entries] for each in self.counts)))


@dataclass(frozen=True, kw_only=True)
class Answered(ClassRows):
    """Several tags, tokens or pixels for each row. Its label and its prediction are hashes of all that are scored."""

    scored: NDArray[np.integer]
    right: NDArray[np.integer]
    has_nan: NDArray[np.bool_]
    cells: Cells
    are_tags: bool
    """A row has a tag once or not at all, so one tag's answers are as independent as the rows."""
    differing: NDArray[np.integer] | None = None
    """The scored answers that the baseline gives otherwise."""
    entities: Cells | None = None
    """Counts of whole entities, whose classes are places in `entity_types`."""
    entity_types: Sequence[str] = ()

    @property
    def answered(self) -> NDArray[np.bool_]:
        return ~self.has_nan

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

    def positives(self) -> ClassTotals:
        cells = self.cells
        return ClassTotals(*(cells.by_row(each * (cells.classes == self.positive)) for each in cells.counts))

    def dot(self, coefficients: ClassTotals) -> Floats:
        cells = self.cells
        by_entry = [each[cells.classes] * counts for each, counts in zip(coefficients, cells.counts, strict=True)]
        return cells.by_row(np.sum(by_entry, axis=0))
