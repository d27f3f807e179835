"""Turn a model's outputs into a prediction for each row. Decoders keep no state, so any thread may call them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.errors import GenscoreError, listed, quoted

NO_ANSWER = -1


@dataclass(frozen=True)
class Predictions:
    values: NDArray[Any]
    """Class numbers, with NO_ANSWER where the scores hold a NaN; for regression, the predicted numbers."""
    scores: NDArray[Any] | None = None
    names: Sequence[str] | None = None
    """What the class numbers stand for in this batch alone, where the graph does not list its classes."""


@dataclass(frozen=True)
class Number:
    rule = "the number itself"

    def __call__(self, result: NDArray[Any], second: NDArray[Any] | None) -> Predictions:
        return Predictions(result[:, 0].astype(np.float64))


@dataclass(frozen=True)
class HighestScore:
    rule = "the class with the highest score"

    def __call__(self, result: NDArray[Any], second: NDArray[Any] | None) -> Predictions:
        # numpy's argmax is slow along a short axis.
        best = result[:, 1] > result[:, 0] if result.shape[1] == 2 else result.argmax(axis=1)
        return Predictions(_unless_nan(best, result), result)


@dataclass(frozen=True)
class Cut:
    threshold: float

    @property
    def rule(self) -> str:
        return f"the second class where its score is above {self.threshold:g}"

    def __call__(self, result: NDArray[Any], second: NDArray[Any] | None) -> Predictions:
        # Compared in the scores' own precision, in which 3 votes out of 10 are not above 0.3.
        return Predictions(_unless_nan(result[:, -1] > self.threshold, result))


@dataclass(frozen=True)
class Label:
    listed_classes: Sequence[str] | None
    rule = "the label that the model puts out"

    def __call__(self, result: NDArray[Any], second: NDArray[Any] | None) -> Predictions:
        names, codes = _distinct(result[:, 0])
        if self.listed_classes is None:
            return Predictions(_unless_nan(codes, second), names=names)
        return Predictions(_unless_nan(self._positions(names)[codes], second), second)

    def _positions(self, names: Sequence[str]) -> NDArray[np.int32]:
        classes = self.listed_classes or ()
        positions = {name: position for position, name in enumerate(classes)}
        if (strange := next((name for name in names if name not in positions), None)) is not None:
            raise GenscoreError(
                "class_mismatch",
                f"The model predicts {quoted(strange)}, which is not among its classes {listed(classes)}.",
                "List a label for every class in classes, or choose the scores with output.",
            )
        return np.array([positions[name] for name in names], np.int32)


Decoder = Number | HighestScore | Cut | Label


def in_top_k(predictions: Predictions, labels: NDArray[np.int32], k: int) -> NDArray[np.bool_]:
    """The prediction ranks first and ties go to the earlier class, so that the top 1 is the accuracy."""
    scores, predicted = predictions.scores, predictions.values
    assert scores is not None
    rows, classes = np.arange(len(labels)), np.arange(scores.shape[1])
    own = scores[rows, labels.clip(max=classes[-1])][:, None]
    ahead = (scores > own) | ((scores == own) & (classes < labels[:, None]))
    ahead[rows, predicted] = True
    ranked = (ahead.sum(axis=1) < k) & (labels <= classes[-1]) & (predicted != NO_ANSWER)
    return np.asarray(ranked | (predicted == labels))


def _distinct(labels: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    if labels.dtype.kind == "O":
        texts = labels.tolist()
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        return list(numbers), np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts))
    if labels.dtype.kind == "i" and labels.min() >= 0 and labels.max() < len(labels):  # counting beats sorting
        occurs = np.bincount(labels) > 0
        return list(map(str, np.flatnonzero(occurs).tolist())), (occurs.cumsum() - 1)[labels]
    values = np.unique(labels)
    names = [str(int(value)) if float(value).is_integer() else str(value) for value in values.tolist()]
    return names, np.searchsorted(values, labels)


def _unless_nan(classes: NDArray[Any], scores: NDArray[Any] | None) -> NDArray[np.int32]:
    classes = classes.astype(np.int32)
    if scores is not None and scores.dtype.kind == "f" and (nan := np.isnan(scores)).any():
        classes[nan.any(axis=1)] = NO_ANSWER
    return classes
