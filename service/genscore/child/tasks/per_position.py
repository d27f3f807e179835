"""One class for each token or pixel of a row."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.feeding.shapes import spelled
from genscore.child.graph.companions import PREPROCESSOR_CONFIG, Settings
from genscore.child.row_columns import NO_ANSWER, Columns, padded, recoded
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import REAL_TOKENS, Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import spelling_hashes
from genscore.child.tasks import decoding
from genscore.child.tasks.answer_runs import UNSCORED, aligned_answers, answer_runs, read_answers, renumbered
from genscore.child.tasks.answers import (
    SeveralAnswers,
    answer_columns,
    cell_column,
    has_label_array,
    is_a_tagger,
    read_cells,
)
from genscore.child.tasks.class_axis import find_class_axis
from genscore.child.tasks.class_names import are_the_same_classes, as_labels, class_number, name_classes
from genscore.child.tasks.classes import Classes, loose_key, positions
from genscore.child.tasks.classifier_outputs import default_threshold, threshold_doubts
from genscore.child.tasks.enlarging import enlarged_strips
from genscore.child.tasks.numbering import MOST_PAIRS_IN_A_ROW, pair_column, refuse_another_numbering
from genscore.child.tasks.task import Sample, answers_differ_in_kind, misfit, refuse_unanswered
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.gate.conditions import parse_conditions
from genscore.gate.grammar import refusal
from genscore.metrics.class_rows import Answered
from genscore.metrics.entities import OUTSIDE, are_entity_tags, count_entities, types_of
from genscore.metrics.metric import Metric
from genscore_schemas.options import Options

_DROPPED_BY_REDUCING = (0, 255)


class _MaskSettings(Settings):
    do_reduce_labels: bool = False
    reduce_labels: bool = False
    """Its name in older files."""


class PerPosition(SeveralAnswers):
    are_tags = False

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._classes = Classes(plan.classes, plan.class_origin)
        self._first_number = int(plan.reduces_labels and not options.classes)
        """What the labels call the first class, if they are numbers."""

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        has_lists = has_label_array(dataset) or dataset.label.ragged or not dataset.labels
        return not options.labels and not is_a_tagger(model) and has_lists

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan | None:
        choice, scores = sample.choice, sample.second if sample.choice.is_label else sample.result
        has_positions = sample.is_per_token or max(sample.result.ndim, 0 if scores is None else scores.ndim) > 2
        if sample.batch.labels is None:  # a detector's or a generator's output has several axes too
            has_positions = sample.is_per_token or (
                sample.result.ndim == 4 and _has_an_axis_of_classes(sample, options)
            )
        if not has_positions and options.task is None:
            return None  # scores for each class, against one-hot labels
        class_axis, enlarged_to = find_class_axis(sample, options)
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
        notes = [note] if note else []
        if enlarged_to:
            notes.append(f"The scores were enlarged to the masks' size, {spelled(enlarged_to)} (bilinear).")
        if reduces_labels := _reduces_labels(sample):
            counting = "" if options.classes else ", and their classes count from 1"
            notes.append(f"As {PREPROCESSOR_CONFIG} says, the masks' 0 and 255 are not scored{counting}.")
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
            enlarged_to=enlarged_to,
            reduces_labels=reduces_labels,
            entity_tags=_entity_tags(classes, sample),
            notes=notes,
            findings=[] if threshold is None else threshold_doubts(sample, threshold, options),
        )

    def read_labels(self, batch: Batch) -> NDArray[np.int32]:
        labels = batch.labels
        assert isinstance(labels, Categories)
        codes = [self._code(labels, value, batch) for value in labels.values]
        return recoded(labels.codes, codes).reshape(len(labels.codes), -1)

    def judge(self, results: Results, labels: NDArray[np.int32]) -> Columns:
        predictions, is_nan = self._answered(results)
        if self.plan.is_per_token:
            width = max(labels.shape[1], predictions.shape[1])
            labels, predictions = padded(labels, width), padded(predictions, width)
            is_nan = np.pad(is_nan, [(0, 0), (0, width - is_nan.shape[1])])
            _refuse_other_lengths(labels, results[self.plan.output])
        elif labels.shape[1] < predictions.shape[1] or (labels[:, predictions.shape[1] :] != NO_ANSWER).any():
            raise _lengths_differ(labels.shape[1], predictions.shape[1])
        labels = labels[:, : predictions.shape[1]]
        columns = self._judged(labels, predictions, is_nan) | self._compared_columns(labels, predictions)
        if not self.options.classes:
            columns["pairs"] = _pairs(labels, predictions)
        return columns

    def answers(self, results: Results) -> Columns:
        predictions, is_nan = self._answered(results)
        is_real = results.get(REAL_TOKENS)
        if is_real is not None and is_real.shape == predictions.shape:
            predictions, is_nan = np.where(is_real, predictions, UNSCORED), is_nan & is_real
        counts = np.count_nonzero(predictions != UNSCORED, axis=1)
        return answer_runs(predictions, len(self.plan.classes)) | {"answers": counts, "gives_nan": is_nan.any(axis=1)}

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        refuse_unanswered(answers.numbers("gives_nan"))
        own, others = scored.numbers("answers"), answers.numbers("answers")
        for row in np.flatnonzero(own != others)[:1]:
            raise answers_differ_in_kind(f"{private(own[row])} answers, as in row {row + 1:,}", private(others[row]))
        codes = list(map(self._code_of_an_answer, as_labels(baseline._classes.names, baseline.plan, self.plan)))

        def judged(place: slice) -> Columns:
            labels, predictions = aligned_answers(read_answers(answers, place), read_answers(scored, place))
            columns = self._judged(renumbered(labels, codes), predictions, np.zeros(labels.shape, bool))
            return columns | {"has_nan": scored.block("gives_nan", place)}

        return scored.with_columns(judged)

    def _code_of_an_answer(self, name: str) -> int:
        code = self._classes.find(name)
        if code is None:
            raise answers_differ_in_kind(f"the classes {listed(self._classes.names)}", f"also {quoted(name)}")
        return code

    def _answered(self, results: Results) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """The predictions, and which are missing for a NaN. A tagger leaves what is cut off outside any entity."""
        result, tags = results[self.plan.output], self.plan.entity_tags
        predictions = self._predict(result, results.get(self.plan.scores_output or ""))
        is_nan = predictions == NO_ANSWER
        if self.plan.is_per_token:
            is_cut_off = _cut_off(result, self.plan.reads_label)
            predictions[is_cut_off] = tags.index(OUTSIDE) if tags else NO_ANSWER
            is_nan &= ~is_cut_off
        return predictions, is_nan

    def _judged(self, labels: NDArray[np.int32], predictions: NDArray[np.int32], is_nan: NDArray[np.bool_]) -> Columns:
        classes, scored = self._classes.known, labels >= 0
        places = np.arange(len(labels))[:, None] * classes

        def count(codes: NDArray[np.int32], wanted: NDArray[np.bool_]) -> NDArray[np.intp]:
            return np.bincount((places + codes)[wanted], minlength=len(labels) * classes).reshape(-1, classes)

        hits = count(labels, scored & (labels == predictions))
        cells = cell_column(hits, count(labels, scored), count(predictions, scored & (predictions >= 0)))
        columns = answer_columns(labels, predictions, is_nan, spelling_hashes(self._spellings)) | {
            "cells": cells,
            "by_position": np.full(len(labels), self._classes.has_positional_labels),
            "has_ignored": (labels == UNSCORED).any(axis=1),
        }
        if self.plan.entity_tags:
            columns["entities"] = cell_column(*count_entities(self.plan.entity_tags, labels, predictions))
        return columns

    def outcomes(self, scored: ScoredRows, holdout: Answered | None) -> Answered:
        self._classes.has_positional_labels = bool(scored.numbers("by_position").any())
        self.notes += self._classes.notes
        rows = self._outcomes(scored, holdout, self._classes.names, self._spellings)
        if holdout is None:
            self._refuse_an_ignored_object(scored, rows)
        if "pairs" in scored and not any(isinstance(each, str) for each in rows.spellings):
            refuse_another_numbering(scored, rows.classes, list(map(str, rows.spellings)))
        if tags := self.plan.entity_tags:
            rows = replace(rows, entities=read_cells(scored, "entities"), entity_types=types_of(tags))
        return rows

    def aligned(self, baseline: Answered, model: Answered) -> Answered:
        """A type of entity is known by its name, so the baseline only lacks those that it never predicts."""
        lacking = [name for name in model.entity_types if name not in baseline.entity_types]
        return replace(super().aligned(baseline, model), entity_types=[*baseline.entity_types, *lacking])

    def named_metrics(self, rows: Answered) -> list[Metric[Answered]]:
        metrics = []
        for each in parse_conditions(self.options.require) if rows.entity_types else ():
            if each.class_label and each.metric.parameter:
                number = class_number(each.class_label, rows.entity_types, partial(refusal, each.name))
                metrics.append(each.metric.given(rows.entity_types[number], each.key))
        return metrics

    @property
    def _positions(self) -> Sequence[Hashable]:
        return self._classes.spellings

    @property
    def _spellings(self) -> list[Hashable]:
        if self._first_number:
            return [Decimal(code + self._first_number) for code in range(self._classes.known)]
        return self._classes.spellings

    def _refuse_an_ignored_object(self, scored: ScoredRows, rows: Answered) -> None:
        """With the white of a black and white mask ignored, a model that finds nothing would be perfect."""
        ignored = loose_key(self.options.ignore_label)
        if isinstance(ignored, str) or ignored < 0 or self._classes.known != 2:
            return
        if np.count_nonzero(rows.totals.labelled) == 1 and scored.numbers("has_ignored").any():
            raise GenscoreError(
                "class_mismatch",
                f"With {blamed('ignore_label')} at {ignored}, every label that is left is of one class, "
                "and the model has two.",
                f"If {ignored} marks the other class, as in a black and white mask, leave ignore_label out, and set "
                f"{blamed('classes')} to the two labels in the model's order, such as 0 and 255.",
            )

    def _code(self, labels: Categories, value: str, batch: Batch) -> int:
        """A label that is no class is refused: one stray value in a mask would make its whole row wrong."""
        key = loose_key(value)
        is_dropped = self.plan.reduces_labels and key in _DROPPED_BY_REDUCING
        if is_dropped or key == loose_key(self.options.ignore_label):
            return UNSCORED
        reduced = str(key - self._first_number) if self._first_number and not isinstance(key, str) else value
        if self._classes.find(reduced) is None:
            row = int(np.argwhere(labels.codes == labels.values.index(value))[0, 0])
            raise GenscoreError(
                "class_mismatch",
                f"The label {private(quoted(value))} in {batch.locate(row)} is none of the model's classes, "
                f"{listed(self._classes.names)}.",
                self._advice_on(value, labels.values),
            )
        return int(self._classes.encode_labels([reduced])[0])

    def _advice_on(self, stray: str, values: Sequence[str]) -> str:
        shown, classes = private(quoted(stray)), blamed("classes")
        if self._classes.known == 2 and set(map(loose_key, values)) <= {0, loose_key(stray)} and stray.isdecimal():
            return f"If it marks the second class, as in a black and white mask, set {classes} to '0' and {shown}."
        return (
            f"If it marks what is not to be scored, set {blamed('ignore_label')} to {shown}. "
            f"Otherwise set {classes} to the label that each of the model's classes stands for. "
            f"For a regressor, set {blamed('task')}=regression."
        )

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
        elif plan.enlarged_to:
            pictures = result[..., None] if plan.class_axis is None else np.moveaxis(result, plan.class_axis, -1)
            strips = (strip for scores in pictures for strip in enlarged_strips(scores, *plan.enlarged_to))
            codes = np.concatenate([self._decide(strip, -1) for strip in strips])
        else:
            codes = self._decide(result, plan.class_axis)
        return codes.reshape(len(result), -1)

    def _decide(self, scores: NDArray[Any], class_axis: int | None) -> NDArray[np.int32]:
        if self.plan.threshold is not None:
            return decoding.by_threshold(scores.reshape(-1, 1), self.plan.threshold)
        assert class_axis is not None
        best = scores.argmax(axis=class_axis, keepdims=True)  # a NaN counts as the highest
        is_nan = np.isnan(np.take_along_axis(scores, best, class_axis))
        return np.where(is_nan, NO_ANSWER, best).astype(np.int32)


def _pairs(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> pa.Array:
    """Of a long row, only positions from all over it."""
    count = labels.shape[1]
    if count > MOST_PAIRS_IN_A_ROW:
        kept = np.random.default_rng(0).choice(count, MOST_PAIRS_IN_A_ROW, replace=False)
        labels, predictions = labels[:, kept], predictions[:, kept]
    answered = (labels >= 0) & (predictions >= 0)
    return pair_column(len(labels), np.nonzero(answered)[0], labels[answered], predictions[answered])


def _has_an_axis_of_classes(sample: Sample, options: Options) -> bool:
    return len(options.classes or sample.model.class_names or ()) in sample.result.shape[1::2]


def _entity_tags(classes: list[str], sample: Sample) -> list[str] | None:
    """Where the model's names are not the dataset's, the labels are positions in both, and the dataset's hold."""
    stored = list(sample.dataset.label.class_names)
    names = stored if len(stored) == len(classes) and not are_the_same_classes(stored, classes) else classes
    return names if are_entity_tags(names) else None


def _reduces_labels(sample: Sample) -> bool:
    """Arrays are taken to be prepared already, and so are their labels."""
    settings = sample.model.companions.read(PREPROCESSOR_CONFIG, _MaskSettings)
    has_masks = sample.dataset.image is not None and bool(sample.dataset.labels)
    return has_masks and (settings.do_reduce_labels or settings.reduce_labels)


def _cut_off(result: NDArray[Any], are_labels: bool) -> NDArray[np.bool_]:
    """The words or tokens that lie past the model's limit. They count as wrong, but the model gave no NaN for them."""
    is_marked = result == (NO_ANSWER if are_labels else -np.inf)
    return np.asarray(is_marked.reshape(*result.shape[:2], -1).all(axis=2))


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
        f"A row has {labels:,} labels, but the model gives {private(f'{answers:,}')} answers for it.",
        f"Give one label for each token or pixel, and {blamed('ignore_label')} where there is none. "
        "For tags of words, give the text as a list of words.",
    )


TASK = PerPosition
