"""Turn a classifier's outputs into a class number for each row, or NO_ANSWER where its scores hold a NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.row_columns import NO_ANSWER
from genscore.errors import GenscoreError, blamed, listed, private, quoted


def by_highest_score(scores: NDArray[Any]) -> NDArray[np.int32]:
    # numpy's argmax is slow along a short axis.
    best = scores[:, 1] > scores[:, 0] if scores.shape[1] == 2 else scores.argmax(axis=1)
    return _unless_nan(best, scores)


def by_threshold(scores: NDArray[Any], threshold: float) -> NDArray[np.int32]:
    # Compared in the scores' own precision, in which 3 votes out of 10 are not above 0.3.
    return _unless_nan(scores[:, -1] > threshold, scores)


def by_label(labels: NDArray[Any], scores: NDArray[Any] | None, classes: Sequence[str] | None) -> Categories:
    """The labels that the model puts out, numbered by its `classes` if it lists them."""
    names, codes = _distinct(labels[:, 0])
    if classes is None:
        return Categories(_unless_nan(codes, scores), names)
    positions = {name: position for position, name in enumerate(classes)}
    if strange := [name for name in names if name not in positions]:
        raise GenscoreError(
            "class_mismatch",
            f"The model predicts {private(quoted(strange[0]))}, which is not among its classes {listed(classes)}.",
            f"List a label for every class in {blamed('classes')}, or choose the scores with {blamed('output')}.",
        )
    return Categories(_unless_nan(np.array([positions[name] for name in names])[codes], scores), classes)


def in_top_k(
    scores: NDArray[Any], predicted: NDArray[np.integer], labels: NDArray[np.int32], k: int
) -> NDArray[np.bool_]:
    """The prediction ranks first and ties go to the earlier class, so that the top 1 is the accuracy."""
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
