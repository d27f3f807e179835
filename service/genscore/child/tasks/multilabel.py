"""Any number of tags for each row, each with a score of its own."""

import json
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import NO_LABEL, Batch, Categories, Dataset
from genscore.child.row_columns import NO_ANSWER, Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import spelling_hashes
from genscore.child.tasks import decoding
from genscore.child.tasks.answer_runs import answer_runs, read_answers
from genscore.child.tasks.answers import (
    SeveralAnswers,
    answer_columns,
    answer_names,
    cell_column,
    has_label_array,
    is_a_tagger,
    label_shape,
)
from genscore.child.tasks.class_names import Naming, are_reordered, as_labels, name_classes
from genscore.child.tasks.classes import Classes, loose_key, positions
from genscore.child.tasks.classifier_outputs import default_threshold, threshold_doubts
from genscore.child.tasks.export_faults import margins_cut_at_half
from genscore.child.tasks.numbering import refuse_another_numbering
from genscore.child.tasks.scores import are_shares
from genscore.child.tasks.tag_lists import (
    are_tag_lists,
    as_indicators,
    has_flat_lists,
    refuse_repeating_lists,
    tag_codes,
    tag_pairs,
)
from genscore.child.tasks.task import Sample, answers_differ_in_kind, misfit, refuse_unanswered, shapes_differ
from genscore.contract.answer_columns import TAGS, packed_tags
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.gate.conditions import tolerance_required
from genscore.metrics.class_rows import Answered
from genscore.wording import counted
from genscore_schemas.options import Options

_MOST_TAGS_SHOWN = 100
_NO_AND_YES = spelling_hashes("01")
_CHOOSE = f"Choose the output that has a score for each tag, or leave {blamed('task')} and {blamed('labels')} out."
_ONE_CLASS = "This graph picks one class for each row, as CatBoost's export does even if it was trained on tags. "


class Multilabel(SeveralAnswers):
    numeric_label = are_tags = True

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._tags = Classes(plan.classes, plan.class_origin)

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        has_tags = has_label_array(dataset) or not dataset.labels
        return bool(options.labels) or dataset.label.ragged or (is_a_tagger(model) and has_tags)

    @classmethod
    def reads_numbers(cls, dataset: Dataset) -> bool:
        return not (has_flat_lists(dataset) and (dataset.label.ragged or dataset.label.holds == "text"))

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan | None:
        choice, result, shape = sample.choice, sample.result, label_shape(sample)
        lists_tags = result.ndim == 2 and are_tag_lists(
            sample.dataset, sample.batch, result.shape[1], options.ignore_label
        )
        if options.task is None and _is_for_one_class(sample, lists_tags, options):
            return None
        if lists_tags and options.task is None:
            refuse_repeating_lists(sample.batch, options.ignore_label)
        if choice.output.from_regressor and options.task is None and options.threshold is None:
            raise tolerance_required("The model is a regressor.")
        if not lists_tags and (result.ndim > 2 or result.shape[1:] != (shape or (1,))):
            raise shapes_differ(choice.output.name, result, shape, _ONE_CLASS if _picks_one_class(sample) else "")
        if result.dtype.kind == "O" or (choice.is_label and not np.isin(result, (0, 1)).all()):
            raise misfit("task=multilabel", f"{quoted(choice.output.name)} holds neither scores nor 0 and 1", _CHOOSE)
        threshold = options.threshold
        if threshold is None:
            threshold = 0.5 if choice.is_label else default_threshold(sample)
        elif choice.is_label:
            raise misfit("threshold", f"the output {quoted(choice.output.name)} holds decisions, not scores")
        naming = _listed_tags(sample, options) if lists_tags else Naming(_tags(sample, options), "named")
        is_said_to_tag = options.task or options.threshold is not None or is_a_tagger(sample.model)
        scores_apart = choice.is_label or (choice.output.is_probability and not choice.output.is_softmax)
        return TaskPlan(
            name="multilabel",
            prediction=f"each tag whose score is above {threshold:g}",
            output=choice.output.name,
            threshold=threshold,
            classes=naming.classes,
            class_origin=naming.origin,
            lists_tags=lists_tags,
            tag_names=_own_names(sample.dataset, naming.classes) if lists_tags else {},
            may_be_one_class=len(sample.dataset.labels) > 1 and not is_said_to_tag and not scores_apart,
            gives_probabilities=choice.output.is_probability or are_shares(result),
            notes=[naming.note] if naming.note else [],
            findings=[*threshold_doubts(sample, threshold, options), *margins_cut_at_half(sample)],
        )

    def read_labels(self, batch: Batch) -> NDArray[np.integer]:
        if self.plan.lists_tags:
            return tag_codes(batch, self._tags, self.plan.tag_names, self.options.ignore_label)
        ignored = loose_key(self.options.ignore_label)
        labels = _numbers(batch, len(self.plan.classes))
        is_ignored = labels == (np.nan if isinstance(ignored, str) else float(ignored))
        for row, tag in np.argwhere((labels != 0) & (labels != 1) & ~is_ignored):
            raise GenscoreError(
                "class_mismatch",
                f"The label of the tag {quoted(self.plan.classes[tag])} in {batch.locate(row)} is "
                f"{private(format(labels[row, tag], 'g'))}, but it must be 0 or 1.",
                f"If these are quantities, set {blamed('task')}=regression. If that value marks an unknown, "
                f"set {blamed('ignore_label')} to it.",
            )
        return np.where(is_ignored, NO_ANSWER, labels).astype(np.int8)

    def judge(self, results: Results, labels: NDArray[np.integer]) -> Columns:
        if self.plan.lists_tags:
            labels = as_indicators(labels, len(self.plan.classes))
        predictions = self._predict(results)
        return self._judged(labels, predictions) | self._compared_columns(labels, predictions)

    def answers(self, results: Results) -> Columns:
        return answer_runs(self._predict(results), classes=2)

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        own, others = self.plan.classes, as_labels(baseline.plan.classes, baseline.plan, self.plan)
        if len(own) != len(others):
            raise answers_differ_in_kind(counted(len(own), "tag"), f"{len(others):,}")
        if list(map(loose_key, own)) != list(map(loose_key, others)):
            raise answers_differ_in_kind(f"the tags {listed(own)}", listed(others))
        refuse_unanswered(
            np.concatenate([(read_answers(answers, place) < 0).any(axis=1) for place in answers.places()])
        )
        return scored.with_columns(
            lambda place: self._judged(read_answers(answers, place), read_answers(scored, place))
        )

    def _predict(self, results: Results) -> NDArray[np.int32]:
        assert self.plan.threshold is not None
        scores = results[self.plan.output]
        return decoding.by_threshold(scores.reshape(-1, 1), self.plan.threshold).reshape(len(scores), -1)

    def _judged(self, labels: NDArray[np.integer], predictions: NDArray[np.int32]) -> Columns:
        labelled, predicted = labels == 1, (predictions == 1) & (labels != NO_ANSWER)
        columns = answer_columns(labels, predictions, predictions == NO_ANSWER, _NO_AND_YES)
        columns["cells"] = cell_column(labelled & predicted, labelled, predicted)
        if len(self.plan.classes) <= _MOST_TAGS_SHOWN:
            columns["tag_bits"] = packed_tags(labels, predictions)
        if self.plan.may_be_one_class:
            columns |= {"one_label": labelled.sum(axis=1) == 1, "one_prediction": predicted.sum(axis=1) == 1}
        if self.plan.lists_tags and not self.options.classes:
            columns["pairs"] = tag_pairs(labelled, predicted)
            columns["by_position"] = np.full(len(labels), self._tags.has_positional_labels)
        return columns

    def outcomes(self, scored: ScoredRows, holdout: Answered | None) -> Answered:
        tags = self.plan.classes
        # Where every row gets one tag too, both readings find the same rows right.
        if "one_label" in scored and scored.numbers("one_label").all() and not scored.numbers("one_prediction").all():
            raise GenscoreError(
                "invalid_request",
                f"Every row has a 1 in exactly one of the columns in {blamed('labels')}, so they may be one class in "
                "one-hot form, and not separate tags.",
                f"Set {blamed('task')}=classification to predict the class with the highest score, "
                "or task=multilabel to decide on each tag alone.",
            )
        if "pairs" in scored and (tags == positions(len(tags)) or scored.numbers("by_position").any()):
            refuse_another_numbering(scored, tags, positions(len(tags)))
        return self._outcomes(scored, holdout, tags, range(len(tags)))

    def each_answer(self, scored: ScoredRows, rows: Answered, place: slice) -> Columns:
        if "tag_bits" not in scored:
            return {}
        bits = scored.block("tag_bits", place)
        column = pa.Array.from_buffers(pa.binary(bits.shape[1]), len(bits), [None, pa.py_buffer(bits)])
        return {TAGS + json.dumps(self.plan.classes): column}


def _picks_one_class(sample: Sample) -> bool:
    return sample.choice.is_label and sample.result.shape[1:] == (1,)


def _is_for_one_class(sample: Sample, lists_tags: bool, options: Options) -> bool:
    """Whether a request that names no task is a classifier's, with its labels in lists or in one-hot form."""
    labels = sample.batch.labels
    if options.labels:
        is_one_hot = isinstance(labels, np.ndarray) and labels.ndim == 2 and (labels.sum(axis=1) == 1).all()
        return len(options.labels) > 1 and _picks_one_class(sample) and bool(is_one_hot)
    if is_a_tagger(sample.model):
        return False
    has_one_each = isinstance(labels, Categories) and labels.codes.shape[1] == 1 and (labels.codes >= 0).all()
    return not lists_tags or bool(has_one_each)


def _numbers(batch: Batch, tags: int) -> NDArray[np.floating]:
    """As `[rows, tags]`. Lists come as text, because they might have named the tags."""
    labels = batch.labels
    if not isinstance(labels, Categories):
        assert labels is not None
        return labels.reshape(len(labels), -1)
    keys = list(map(loose_key, labels.values))
    numbers = np.array([*(np.nan if isinstance(key, str) else float(key) for key in keys), np.nan])
    lengths = np.count_nonzero(labels.codes != NO_LABEL, axis=1)
    for row in np.flatnonzero(lengths != tags).tolist():
        raise GenscoreError(
            "input_mismatch",
            f"The label in {batch.locate(row)} is a list of {lengths[row]:,}, but the model has {tags:,} tags.",
            "Give each row a 0 or 1 for every tag, or give each row the names of its own tags.",
        )
    return np.asarray(numbers[labels.codes])


def _listed_tags(sample: Sample, options: Options) -> Naming:
    """Numbers in a list are positions among the tags, whoever names those."""
    naming = name_classes(positions(sample.result.shape[1]), sample, options)
    names = list(sample.dataset.label.class_names)
    if naming.origin in ("indices", "numbered") and len(names) == len(naming.classes):
        return Naming(names, "described", "The tags are named by the dataset.")
    return naming._replace(origin="described")


def _own_names(dataset: Dataset, tags: list[str]) -> dict[str, str]:
    """Once any name is shared, positions could contradict it, so all are matched by name."""
    names = dataset.label.class_names
    is_shared = not set(map(loose_key, names)).isdisjoint(map(loose_key, tags))
    return dict(zip(positions(len(names)), names, strict=True)) if is_shared else {}


def _tags(sample: Sample, options: Options) -> list[str]:
    count = sample.result.shape[1]
    tags, own = answer_names(sample, count), options.classes or sample.model.class_names or []
    if len(sample.dataset.labels) == count and are_reordered(tags, own):
        raise GenscoreError(
            "class_mismatch",
            f"The model's tags are {listed(own)}, and {blamed('labels')} puts them in another order.",
            "List the label columns in the model's order.",
        )
    return name_classes(positions(count), sample, options).classes if options.classes else tags


TASK = Multilabel
