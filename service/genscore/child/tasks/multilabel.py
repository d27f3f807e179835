"""Any number of tags for each row, each with a score of its own."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.row_columns import NO_ANSWER, Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import spelling_hashes
from genscore.child.tasks import decoding
from genscore.child.tasks.answers import (
    SeveralAnswers,
    answer_columns,
    answer_names,
    cell_column,
    has_label_array,
    label_shape,
)
from genscore.child.tasks.class_names import are_reordered, name_classes
from genscore.child.tasks.classes import loose_key, positions
from genscore.child.tasks.classifier_outputs import default_threshold, threshold_doubts
from genscore.child.tasks.scores import are_shares
from genscore.child.tasks.task import Sample, misfit, shapes_differ
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.gate.conditions import tolerance_required
from genscore.metrics.class_rows import Answered
from genscore_schemas.options import Options

_NO_AND_YES = spelling_hashes("01")
_CHOOSE = f"Choose the output that has a score for each tag, or leave {blamed('task')} and {blamed('labels')} out."


class Multilabel(SeveralAnswers):
    numeric_label = are_tags = True

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        is_a_tagger = model.problem_type == "multi_label_classification"
        return bool(options.labels) or (is_a_tagger and has_label_array(dataset))

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        choice, result, shape = sample.choice, sample.result, label_shape(sample.batch)
        if choice.output.from_regressor and options.task is None and options.threshold is None:
            raise tolerance_required("The model is a regressor.")
        if result.ndim > 2 or result.shape[1:] != (shape or (1,)):
            raise shapes_differ(choice.output.name, result, shape)
        if result.dtype.kind == "O" or (choice.is_label and not np.isin(result, (0, 1)).all()):
            raise misfit("task=multilabel", f"{quoted(choice.output.name)} holds neither scores nor 0 and 1", _CHOOSE)
        threshold = options.threshold
        if threshold is None:
            threshold = 0.5 if choice.is_label else default_threshold(sample)
        elif choice.is_label:
            raise misfit("threshold", f"the output {quoted(choice.output.name)} holds decisions, not scores")
        return TaskPlan(
            name="multilabel",
            prediction=f"each tag whose score is above {threshold:g}",
            output=choice.output.name,
            threshold=threshold,
            classes=_tags(sample, options),
            class_origin="named",
            gives_probabilities=choice.output.is_probability or are_shares(result),
            findings=threshold_doubts(sample, threshold, options),
        )

    def read_labels(self, batch: Batch) -> NDArray[np.int8]:
        assert not isinstance(batch.labels, Categories)
        labels = batch.labels.reshape(len(batch.labels), -1)
        ignored = loose_key(self.options.ignore_label)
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

    def judge(self, results: Results, labels: NDArray[np.int8]) -> Columns:
        assert self.plan.threshold is not None
        scores = results[self.plan.output]
        predictions = decoding.by_threshold(scores.reshape(-1, 1), self.plan.threshold).reshape(labels.shape)
        labelled, predicted = labels == 1, (predictions == 1) & (labels != NO_ANSWER)
        cells = cell_column(labelled & predicted, labelled, predicted)
        return answer_columns(labels, predictions, predictions == NO_ANSWER, _NO_AND_YES) | {"cells": cells}

    def outcomes(self, scored: ScoredRows, holdout: Answered | None) -> Answered:
        return self._outcomes(scored, holdout, self.plan.classes, range(len(self.plan.classes)))


def _tags(sample: Sample, options: Options) -> list[str]:
    count = sample.result.shape[1]
    if options.classes:
        return name_classes(positions(count), sample, options).classes
    tags, own = answer_names(sample, count), sample.model.class_names or []
    if are_reordered(tags, own):
        raise GenscoreError(
            "class_mismatch",
            f"The model's tags are {listed(own)}, and {blamed('labels')} puts them in another order.",
            "List the label columns in the model's order.",
        )
    return tags


TASK = Multilabel
