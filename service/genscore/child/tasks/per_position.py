"""One class for each token or pixel of a row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.row_columns import NO_ANSWER, Columns, padded, recoded
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import spelling_hashes
from genscore.child.tasks import decoding
from genscore.child.tasks.answers import (
    SeveralAnswers,
    answer_columns,
    cell_column,
    has_label_array,
    label_shape,
)
from genscore.child.tasks.class_names import name_classes
from genscore.child.tasks.classes import Classes, loose_key, positions
from genscore.child.tasks.classifier_outputs import default_threshold, threshold_doubts
from genscore.child.tasks.task import Sample, misfit, shapes_differ
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.metrics.class_rows import Answered
from genscore_schemas.options import Options

_IGNORED = -2
"""The code of `ignore_label`. NO_ANSWER pads a row that is shorter than others."""


class PerPosition(SeveralAnswers):
    are_tags = False

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._classes = Classes(plan.classes, plan.class_origin)

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        return not options.labels and (has_label_array(dataset) or dataset.label.ragged)

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan | None:
        choice, scores = sample.choice, sample.second if sample.choice.is_label else sample.result
        has_positions = sample.is_per_token or max(sample.result.ndim, 0 if scores is None else scores.ndim) > 2
        if not has_positions and options.task is None:
            return None  # scores for each class, against one-hot labels
        class_axis = _class_axis(sample)
        threshold, rule = None, "at each position, the class with the highest score"
        if choice.is_label:
            rule = "at each position, the label that the model puts out"
        elif class_axis is None:
            threshold = default_threshold(sample) if options.threshold is None else options.threshold
            rule = f"at each position, the second class where its score is above {threshold:g}"
        if options.threshold is not None and threshold is None:
            raise misfit("threshold", f"{quoted(choice.output.name)} is not a single score for each position")
        own = _own_classes(sample, class_axis, options)
        classes, origin, note = name_classes(own, sample, options)
        return TaskPlan(
            name="per_position",
            prediction=rule,
            output=choice.output.name,
            reads_label=choice.is_label,
            scores_output=choice.second,
            threshold=threshold,
            own_classes=own,
            classes=classes,
            class_origin=origin,
            class_axis=class_axis,
            is_per_token=sample.is_per_token,
            gives_probabilities=choice.output.is_probability,
            notes=[note] if note else [],
            findings=[] if threshold is None else threshold_doubts(sample, threshold, options),
        )

    def read_labels(self, batch: Batch) -> NDArray[np.int32]:
        labels = batch.labels
        assert isinstance(labels, Categories)
        codes = [self._code(labels, value, batch) for value in labels.values]
        return recoded(labels.codes, codes).reshape(len(labels.codes), -1)

    def judge(self, results: Results, labels: NDArray[np.int32]) -> Columns:
        result = results[self.plan.output]
        predictions = self._predict(result, results.get(self.plan.scores_output or ""))
        is_nan = predictions == NO_ANSWER
        if self.plan.is_per_token:
            is_cut_off = _cut_off(result, self.plan.reads_label)
            predictions[is_cut_off] = NO_ANSWER
            width = max(labels.shape[1], predictions.shape[1])
            labels, predictions = padded(labels, width), padded(predictions, width)
            is_nan = np.pad(is_nan & ~is_cut_off, [(0, 0), (0, width - is_nan.shape[1])])
            _refuse_other_lengths(labels, result)
        elif labels.shape[1] < predictions.shape[1] or (labels[:, predictions.shape[1] :] != NO_ANSWER).any():
            raise _lengths_differ(labels.shape[1], predictions.shape[1])
        labels = labels[:, : predictions.shape[1]]
        classes, scored = self._classes.known, labels >= 0
        places = np.arange(len(labels))[:, None] * classes

        def count(codes: NDArray[np.int32], wanted: NDArray[np.bool_]) -> NDArray[np.intp]:
            return np.bincount((places + codes)[wanted], minlength=len(labels) * classes).reshape(-1, classes)

        hits = count(labels, scored & (labels == predictions))
        cells = cell_column(hits, count(labels, scored), count(predictions, scored & (predictions >= 0)))
        return answer_columns(labels, predictions, is_nan, spelling_hashes(self._classes.spellings)) | {
            "cells": cells,
            "by_position": np.full(len(labels), self._classes.has_positional_labels),
        }

    def outcomes(self, scored: ScoredRows, holdout: Answered | None) -> Answered:
        self._classes.has_positional_labels = bool(scored.numbers("by_position").any())
        self.notes += self._classes.notes
        return self._outcomes(scored, holdout, self._classes.names, self._classes.spellings)

    def _code(self, labels: Categories, value: str, batch: Batch) -> int:
        """A label that is no class is refused: one stray value in a mask would make its whole row wrong."""
        if loose_key(value) == loose_key(self.options.ignore_label):
            return _IGNORED
        if self._classes.find(value) is None:
            row = int(np.argwhere(labels.codes == labels.values.index(value))[0, 0])
            raise GenscoreError(
                "class_mismatch",
                f"The label {private(quoted(value))} in {batch.locate(row)} is none of the model's classes, "
                f"{listed(self._classes.names)}.",
                f"If it marks what is not to be scored, set {blamed('ignore_label')} to {private(quoted(value))}. "
                f"Otherwise set {blamed('classes')} to "
                "the label that each of the model's classes stands for. For a regressor, "
                f"set {blamed('task')}=regression.",
            )
        return int(self._classes.encode_labels([value])[0])

    def _predict(self, result: NDArray[Any], second: NDArray[Any] | None) -> NDArray[np.int32]:
        """As `[rows, positions]`."""
        plan = self.plan
        if plan.reads_label:
            flat = result.reshape(-1, 1)
            codes = np.full(len(flat), NO_ANSWER, np.int32)
            answered = flat[:, 0] != NO_ANSWER  # which marks a token that was cut off
            codes[answered] = decoding.by_label(flat[answered], None, plan.own_classes).codes
            if second is not None and second.dtype.kind == "f" and not plan.is_per_token:
                codes.reshape(len(result), -1)[np.isnan(second).reshape(len(result), -1).any(axis=1)] = NO_ANSWER
        elif plan.threshold is not None:
            codes = decoding.by_threshold(result.reshape(-1, 1), plan.threshold)
        else:
            assert plan.class_axis is not None
            best = result.argmax(axis=plan.class_axis, keepdims=True)  # a NaN counts as the highest
            is_nan = np.isnan(np.take_along_axis(result, best, plan.class_axis))
            codes = np.where(is_nan, NO_ANSWER, best).astype(np.int32)
        return codes.reshape(len(result), -1)


def _cut_off(result: NDArray[Any], are_labels: bool) -> NDArray[np.bool_]:
    """The words or tokens that lie past the model's limit. They count as wrong, but the model gave no NaN for them."""
    is_marked = result == (NO_ANSWER if are_labels else -np.inf)
    return np.asarray(is_marked.reshape(*result.shape[:2], -1).all(axis=2))


def _class_axis(sample: Sample) -> int | None:
    """The axis of the output, rows included, that holds the classes; None if it gives one value for each position."""
    result, labels = sample.result, label_shape(sample.batch)
    shape, name = result.shape[1:], sample.choice.output.name
    if sample.is_per_token and len(labels) <= 1:
        return 2 if result.ndim == 3 else None
    if shape == labels:
        _refuse_one_hot(sample.batch)
        return None
    axes = [axis for axis, rest in ((1, shape[1:]), (len(shape), shape[:-1])) if rest == labels]
    if not axes or not labels or sample.choice.is_label:
        raise shapes_differ(name, result, labels)
    if len(axes) > 1:
        raise GenscoreError(
            "input_mismatch",
            f"For each row, the output {quoted(name)} has the shape {list(shape)} and the labels {list(labels)}, "
            "so either its first axis or its last could hold the classes.",
            "Export the model with an ArgMax over its classes, or pad the rows to another length.",
        )
    return axes[0]


def _refuse_one_hot(batch: Batch) -> None:
    """Read as a yes or no for each class at each position, they would make any model look nearly always right."""
    labels, shape = batch.labels, label_shape(batch)
    assert isinstance(labels, Categories)
    is_one = np.array([loose_key(value) == 1 for value in labels.values])[labels.codes].reshape(-1, *shape)
    for axis in (-1, 1) if len(shape) > 1 else ():
        ones = is_one.sum(axis=axis)
        if ones.max() == 1 and (len(shape) > 2 or ones.mean() > 0.25):  # padding may be all zeros
            raise GenscoreError(
                "input_mismatch",
                f"The labels have the shape {list(shape)} of the model's scores, and are one-hot.",
                f"Give the class of each token or pixel, as labels.argmax(axis={axis}) does.",
            )


def _own_classes(sample: Sample, class_axis: int | None, options: Options) -> list[str]:
    choice, result, scores = sample.choice, sample.result, sample.second
    if not choice.is_label:
        return positions(2 if class_axis is None else result.shape[class_axis])
    if choice.classes:
        return choice.classes
    if scores is not None and scores.ndim > result.ndim:
        return positions(scores.size // result.size)
    if names := options.classes or sample.model.class_names:
        return positions(len(names))
    raise GenscoreError(
        "class_mismatch",
        f"The output {quoted(choice.output.name)} holds labels, and the model does not say how many classes it has.",
        f"List them in {blamed('classes')}.",
    )


def _refuse_other_lengths(labels: NDArray[np.int32], scores: NDArray[Any]) -> None:
    """Labels of words would line up with no sentence's tokens. Past its row's end, a position's scores are all 0."""
    if scores.ndim < 3:
        return
    ends = np.arange(1, labels.shape[1] + 1)
    positions_given = (scores.any(axis=2) * ends[: scores.shape[1]]).max(axis=1)
    labels_given, last_scored = ((wanted * ends).max(axis=1) for wanted in (labels != NO_ANSWER, labels >= 0))
    for row in np.flatnonzero((labels_given < positions_given) | (last_scored > positions_given)):
        raise _lengths_differ(labels_given[row], positions_given[row])


def _lengths_differ(labels: int, answers: int) -> GenscoreError:
    return GenscoreError(
        "input_mismatch",
        f"A row has {labels:,} labels, but the model gives {answers:,} answers for it.",
        f"Give one label for each token or pixel, and {blamed('ignore_label')} where there is none. "
        "For tags of words, give the text as a list of words.",
    )


TASK = PerPosition
