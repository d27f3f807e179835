"""What a task makes of its scored rows, for the tallies to count. Every array has one entry for each row."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore_schemas.metrics import ScoreScale


@dataclass(frozen=True)
class Scores:
    """A classifier's scores. Higher means likelier, and a row without a score has NaN."""

    scale: ScoreScale
    """The logits of three or more classes have been through a softmax, and so are probabilities."""
    positive: NDArray[np.floating] | None
    """For the positive class; for two classes without one, for the second."""
    of_label: NDArray[np.floating] | None = None
    """For three or more classes: the probability of the row's label, and 0 for a label that is no class."""
    of_class: Callable[[int], NDArray[np.floating]] | None = None
    """For 3 to 100 classes: reads one class's scores."""
    of_prediction: NDArray[np.floating] | None = None
    """For three or more classes."""


class AnswerCells(NamedTuple):
    """An entry for each tag or class that occurs in a row, as a label or a prediction. Rows are in order."""

    row: NDArray[np.intp]
    """Counted from the holdout's first."""
    answer: NDArray[np.int32]
    """A position in `Outcomes.class_names`."""
    hits: NDArray[np.int32]
    labelled: NDArray[np.int32]
    predicted: NDArray[np.int32]


@dataclass(frozen=True)
class Answers:
    """Several tags, tokens or pixels for each row."""

    scored: NDArray[np.int32]
    right: NDArray[np.int32]
    cells: Callable[[], Iterator[AnswerCells]]
    """Reads the cells, a block of whole rows at a time."""


@dataclass(frozen=True)
class Outcomes:
    """A baseline's classes are numbered like the model's, and those that only it knows come last."""

    labels: NDArray[Any]
    predictions: NDArray[Any]
    """With `labels`: positions in `class_names`, or numbers as `[rows]` or `[rows, targets]`.

    With `answers`, both are hashes of all the row's scored answers.
    """
    correct: NDArray[np.bool_]
    answered: NDArray[np.bool_]
    class_names: Sequence[str] | None = None
    """None for regression."""
    class_spellings: Sequence[Hashable] = ()
    """How the dataset's labels would name each class, by which two models' classes are matched."""
    own_classes: int = 0
    """How many of `class_names`, from the first, the model lists; 0 if it lists none."""
    positive_class: int | None = None
    scores: Scores | None = None
    in_top_k: NDArray[np.bool_] | None = None
    tolerance: float | None = None
    """For regression: the one in force, whether or not the request gave it."""
    target_names: Sequence[str] | None = None
    answers: Answers | None = None
