"""What the tasks with several answers for each row share. Rows keep counts, so a mask costs little more than a tag."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Categories, Dataset
from genscore.child.feeding.fingerprints import Hashes, combined
from genscore.child.row_columns import Columns, to_numpy
from genscore.child.runtime.model import Model
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.answer_runs import UNSCORED, aligned_answers, answer_runs, read_answers, renumbered
from genscore.child.tasks.class_names import averaged_classes, named_classes, with_classes_of
from genscore.child.tasks.task import Sample, Task
from genscore.errors import GenscoreError, blamed
from genscore.findings import FindingKind
from genscore.metrics.class_rows import Answered, Cells, ClassTotals
from genscore.metrics.rows import Selection
from genscore.wording import counted
from genscore_schemas.metrics import AnswerScore

_FEW_EMPTY_ROWS = 0.01


def has_label_array(dataset: Dataset) -> bool:
    return len(dataset.labels) > 1 or math.prod(dataset.label.shape) > 1


def is_a_tagger(model: Model) -> bool:
    return model.problem_type == "multi_label_classification"


def label_shape(sample: Sample) -> tuple[int, ...]:
    """Of one row; without labels, that of the output. Axes of size 1 are dropped, as they are from outputs."""
    labels = sample.result if sample.batch.labels is None else sample.batch.labels
    labels = labels.codes if isinstance(labels, Categories) else labels
    return tuple(size for size in labels.shape[1:] if size != 1)


def answer_names(sample: Sample, count: int) -> list[str]:
    """A name for each tag or target: its column's, or else the model's own, or else its position."""
    if len(sample.dataset.labels) == count:
        return [column.name for column in sample.dataset.labels]
    if len(sample.model.class_names or ()) == count:
        return list(sample.model.class_names or ())
    return [str(position) for position in range(count)]


def answer_columns(
    labels: NDArray[np.integer], predictions: NDArray[np.integer], is_nan: NDArray[np.bool_], class_hashes: Hashes
) -> Columns:
    """The columns that all these tasks keep, from classes as `[rows, answers]`. A negative label is not scored."""
    scored = labels >= 0
    places = np.arange(1, labels.shape[1] + 1, dtype=np.uint64)
    factors = combined(places, places) | np.uint64(1)
    hashes = np.append(class_hashes, np.uint64(0))

    def row_hashes(classes: NDArray[np.integer]) -> Hashes:
        return np.asarray(hashes[np.where(scored, classes, -1)] @ factors)

    return {
        "label": row_hashes(labels),
        "prediction": row_hashes(predictions),
        "has_nan": (scored & is_nan).any(axis=1),
        "scored": scored.sum(axis=1, dtype=np.int32),
        "right": (scored & (labels == predictions)).sum(axis=1, dtype=np.int32),
    }


def cell_column(hits: NDArray[np.generic], labelled: NDArray[np.generic], predicted: NDArray[np.generic]) -> pa.Array:
    """From counts as `[rows, classes]`: for each row, (class, hits, labelled, predicted) of the classes that occur."""
    rows, classes = np.nonzero(np.logical_or(labelled, predicted))
    cells = np.column_stack([classes, *(counts[rows, classes] for counts in (hits, labelled, predicted))])
    ends = 4 * np.searchsorted(rows, np.arange(len(hits) + 1))
    return pa.ListArray.from_arrays(ends.astype(np.int32), cells.astype(np.int32).ravel())


class SeveralAnswers(Task[Answered]):
    """A row is correct if every scored answer is."""

    are_tags: ClassVar[bool]

    @staticmethod
    def has_several_labels(dataset: Dataset) -> bool:
        return True

    def aligned(self, baseline: Answered, model: Answered) -> Answered:
        alike, codes = with_classes_of(model, baseline, labels_are_classes=False)
        if (baseline.labels != model.labels if self.are_tags else baseline.scored != model.scored).any():
            raise GenscoreError(
                "class_mismatch",
                "The model and the baseline read the labels differently, so they would be held to other answers.",
                "They need the same tags, or masks of one size. "
                f"If only one has do_reduce_labels, set {blamed('ignore_label')} to 0.",
            )
        return replace(alike, cells=replace(baseline.cells, classes=_smallest(codes)[baseline.cells.classes]))

    def compared(self, model: Answered, baseline: Answered, scored: ScoredRows, others: ScoredRows | None) -> Answered:
        assert others is not None, "baseline_column is not for these tasks"
        if self.options.labels_from:
            return replace(model, differing=model.scored - model.right)
        codes = np.arange(2) if self.are_tags else with_classes_of(model, baseline, labels_are_classes=False)[1]
        differing = np.empty(len(model), np.int32)
        for place in scored.places():
            own, other = aligned_answers(read_answers(scored, place), read_answers(others, place))
            differing[place] = np.count_nonzero(own != renumbered(other, codes), axis=1)
        return replace(model, differing=differing)

    def named_classes(self, rows: Answered) -> dict[str, int]:
        return named_classes(self.options, rows.classes, self._positions)

    @property
    def _positions(self) -> Sequence[Hashable]:
        """By which a condition may call the classes, where the labels are positions and so no model can move them."""
        return () if self.plan.lists_tags else range(len(self.plan.classes))

    def tables(self, rows: Answered, baseline: Answered | None) -> dict[str, Any]:
        return {"answers": answer_scores(rows)}

    def shown(self, rows: Answered, which: Selection) -> Columns:
        right, scored = rows.right[which], rows.scored[which]
        return {"answer_share": pa.array(right / scored.clip(min=1), mask=scored == 0)}

    def severity(self, rows: Answered, which: Selection) -> NDArray[np.floating]:
        return 1 - rows.right[which] / rows.scored[which]

    def _compared_columns(self, labels: NDArray[np.integer], predictions: NDArray[np.integer]) -> Columns:
        is_needed = self.plan.is_compared and not self.options.labels_from  # without labels, `answers` has kept them
        return answer_runs(np.where(labels >= 0, predictions, UNSCORED), len(self.plan.classes)) if is_needed else {}

    def _outcomes(
        self, scored: ScoredRows, holdout: Answered | None, names: Sequence[str], spellings: Sequence[Hashable]
    ) -> Answered:
        answers, right = scored.numbers("scored"), scored.numbers("right")
        self._tell_of_empty_rows(answers, is_holdout=holdout is None)
        return Answered(
            labels=scored.numbers("label"),
            predictions=scored.numbers("prediction"),
            correct=right == answers,
            classes=names,
            spellings=spellings,
            known=len(names),
            averaged=averaged_classes(self.options, names, self._positions),
            scored=answers,
            right=right,
            has_nan=scored.numbers("has_nan"),
            cells=read_cells(scored, "cells"),
            are_tags=self.are_tags,
        )

    def _tell_of_empty_rows(self, scored: NDArray[np.int32], is_holdout: bool) -> None:
        empty = int(np.count_nonzero(scored == 0))
        if empty == len(scored):
            detail = f"Every label is {self.options.ignore_label}, the ignore_label, so there is nothing to score."
            raise GenscoreError(
                "label_missing", detail, f"Check the labels, or set {blamed('ignore_label')} to another value."
            )
        message = (
            f"In {counted(empty, 'row')} every label is ignored. With no answer wrong, they count as correct rows, "
            "but not in the metrics of answers."
        )
        if is_holdout and empty > _FEW_EMPTY_ROWS * len(scored):  # they say nothing of how a baseline is read
            self.findings.append(FindingKind.rows_without_answers.found(f"{message} Remove them."))
        elif empty:
            self.notes.append(message)


def read_cells(scored: ScoredRows, name: str) -> Cells:
    per_row, blocks = np.empty(len(scored), np.int32), []
    for place, column in scored.arrays(name):
        per_row[place] = np.diff(to_numpy(column.offsets)) // 4
        blocks.append(list(map(_smallest, to_numpy(column.flatten()).reshape(-1, 4).T)))
    classes, *counts = map(np.concatenate, zip(*blocks, strict=True))
    return Cells(per_row, classes, ClassTotals(*counts))


def _smallest(values: NDArray[np.integer]) -> NDArray[np.integer]:
    """In the smallest type that holds them, which makes a cell 4 bytes for up to 256 tags."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def answer_scores(rows: Answered) -> list[AnswerScore]:
    plain = replace(rows, weights=None, groups=None)  # it counts answers, whatever their rows' weights
    return list(map(_answer_score, plain.classes, plain.class_sizes.rows, *plain.totals))


def _answer_score(label: str, rows: int, hits: int, labelled: int, predicted: int) -> AnswerScore:
    either = labelled + predicted
    return AnswerScore(
        label=label,
        rows=rows,
        correct=hits,
        labelled=labelled,
        predicted=predicted,
        precision=hits / predicted if predicted else None,
        recall=hits / labelled if labelled else None,
        f1=2 * hits / either if either else None,
        iou=hits / (either - hits) if either else None,
    )
