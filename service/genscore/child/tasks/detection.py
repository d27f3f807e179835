"""Boxes around the objects in a picture. A picture is correct if it has no miss and no false alarm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.datasets.objects import are_among
from genscore.child.detection.columns import boxes_of, object_hashes, packed, unpacked
from genscore.child.detection.decoding import NMS_IOU
from genscore.child.detection.labels import objects_of
from genscore.child.detection.layouts import find_outputs
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.answers import answer_scores
from genscore.child.tasks.box_classes import UNLISTED, ClassMatch
from genscore.child.tasks.box_findings import class_findings, class_notes, no_boxes
from genscore.child.tasks.class_names import averaged_classes, named_classes
from genscore.child.tasks.outputs import OutputChoice
from genscore.child.tasks.task import Sample, Task, misfit, refuse_unanswered
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed
from genscore.gate.conditions import parse_conditions
from genscore.metrics.box_rows import Detected
from genscore.metrics.boxes import BOX, OBJECT, ByPicture
from genscore.metrics.class_rows import Cells
from genscore.metrics.matching import as_objects, match, reach
from genscore.metrics.rows import Selection
from genscore.wording import counted
from genscore_schemas.options import Options

_THRESHOLD = 0.5


class Detection(Task[Detected]):
    """The scored rows keep the boxes under the model's own class numbers. They meet the objects in `outcomes`."""

    numeric_label = True

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._threshold = _THRESHOLD if plan.threshold is None else plan.threshold

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        return are_among(dataset.columns)

    @staticmethod
    def has_several_labels(dataset: Dataset) -> bool:
        return True

    @staticmethod
    def choose_outputs(model: Model, options: Options) -> OutputChoice:
        first = find_outputs(model, options).names[0]
        output = next(output for output in model.outputs if output.name == first)
        return OutputChoice(output, False, None, None, ends_in_probabilities=True, ends_in_softmax=False)

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        head, label = sample.feeding.head, sample.dataset.label
        assert head
        threshold = _THRESHOLD if options.threshold is None else options.threshold
        if not 0 <= threshold <= 1:
            raise misfit("threshold", "a box's score lies between 0 and 1", "Set it to such a score, as in 0.25.")
        names = options.classes or sample.model.class_names
        if names and head.class_count not in (None, len(names)):
            source = blamed("classes") if options.classes else sample.model.class_names_source
            raise GenscoreError(
                "class_mismatch",
                f"In the layout {head.layout} the model scores {counted(head.class_count or 0, 'class', 'classes')}, "
                f"but there are {len(names):,} names in {source}.",
                f"Give {blamed('classes')} one name for each, or correct {blamed('detector')}.",
            )
        count = len(names) if names else head.class_count
        if not options.labels_from:
            ClassMatch(label.class_ids, label.class_names, names, count).check()
        nms_iou = NMS_IOU if options.nms_iou is None else options.nms_iou
        nms = f" after NMS at IoU {nms_iou:g}" if head.needs_nms else ""
        return TaskPlan(
            name="detection",
            prediction=f"the boxes of the layout {head.layout}{nms}",
            output=head.outputs[0],
            threshold=threshold,
            gives_probabilities=True,
            own_classes=names,
            classes=names or [],
            class_origin="described" if names else "unlisted",
            class_count=count,
            object_ids=list(label.class_ids),
            object_names=list(label.class_names),
        )

    def judge(self, results: Results, labels: NDArray[np.float64]) -> Columns:
        boxes, objects = boxes_of(results), objects_of(labels)
        return {"boxes": packed(boxes), "has_nan": results["has_nan"][:, 0], "objects": packed(objects)}

    def answers(self, results: Results) -> Columns:
        return {"boxes": packed(boxes_of(results)), "has_nan": results["has_nan"][:, 0]}

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        """The objects keep the baseline's class numbers."""
        refuse_unanswered(answers.numbers("has_nan"))
        theirs = unpacked(answers, "boxes", BOX)
        objects, boxes = _comparable(baseline._confident(theirs), unpacked(scored, "boxes", BOX), theirs)
        labelled = scored.with_columns(lambda place: {"objects": packed(objects[place]), "boxes": packed(boxes[place])})
        labelled.labeller = baseline.plan
        return labelled

    def outcomes(self, scored: ScoredRows, holdout: Detected | None) -> Detected:
        objects, classes = self._objects(scored)
        boxes = unpacked(scored, "boxes", BOX)
        if not len(boxes.records):
            self.findings.append(no_boxes())
        confident = self._confident(boxes)
        if classes.own_count is None and len(classes.ids) == 1 and not boxes.records["class"].any():
            classes = replace(classes, own_count=1)  # it gives no class but the first, at any score
        if classes.own_count is None:
            classes.check_numbers(np.unique(confident.records["class"]).tolist())
        boxes.records["class"] = classes.positions(boxes.records["class"])
        boxes = boxes.where(boxes.records["class"] != UNLISTED)

        asked = [condition.class_label or "" for condition in parse_conditions(self.options.require)]
        names = classes.shown_names([*asked, *(self.options.mean_over or ())])
        rows, has_nan = Detected.of(objects, boxes, names, self._threshold), scored.numbers("has_nan")
        self.findings += class_findings(classes, rows, objects, confident)
        self.notes += class_notes(classes, rows, confident)
        return replace(
            rows,
            labels=object_hashes(objects, classes.names or [*map(str, classes.ids)]),
            correct=rows.correct & ~has_nan,
            known=len(classes.ids),
            averaged=averaged_classes(self.options, names) if holdout is None else None,
            has_nan=has_nan,
            picture_hashes=scored.numbers("input_hash") if "input_hash" in scored else rows.picture_hashes,
        )

    def aligned(self, baseline: Detected, model: Detected) -> Detected:
        return replace(baseline, classes=model.classes, averaged=model.averaged, picture_hashes=model.picture_hashes)

    def changed(self, baseline: Detected, model: Detected) -> NDArray[np.bool_]:
        """Those that would be wrong if the baseline's boxes were the objects."""
        objects, boxes = _comparable(baseline.confident, model.confident, baseline.confident)
        cells = match(objects, boxes, len(model.classes), threshold=0).cells
        return np.asarray((_misses(cells) + _false_alarms(cells) > 0) | (baseline.has_nan != model.has_nan))

    def named_classes(self, rows: Detected) -> dict[str, int]:
        return named_classes(self.options, rows.classes)

    def tables(self, rows: Detected, baseline: Detected | None) -> dict[str, Any]:
        is_whole = rows.weights is None and rows.averaged is None
        plain = rows if is_whole else replace(rows, weights=None, averaged=None)
        aps = np.mean([each.coco for each in plain.averaged_precisions], axis=0).clip(max=1).tolist()
        scores = zip(answer_scores(rows), aps, strict=True)
        answers = [each.model_copy(update={"ap": ap if each.labelled else None, "iou": None}) for each, ap in scores]
        return {"answers": [*answers[: rows.known], *(each for each in answers[rows.known :] if each.predicted)]}

    def strata(self, rows: Detected) -> NDArray[np.integer]:
        """A picture's first class, by which many holdouts are sorted. 0 for one without objects."""
        cells, strata = rows.cells, np.zeros(len(rows), np.int64)
        has_objects = cells.counts.labelled > 0
        pictures, firsts = np.unique(cells.rows()[has_objects], return_index=True)
        strata[pictures] = cells.classes[has_objects][firsts] + 1
        return strata

    def sort_keys(self, rows: Detected) -> list[NDArray[Any]]:
        return [rows.cells.by_row(rows.cells.counts.labelled)]

    def shown(self, rows: Detected, which: Selection) -> Columns:
        pictures = np.arange(len(rows))[which]
        cells = rows.cells[pictures]
        hits, labelled, predicted = cells.counts
        kinds = {"found": hits, "missed": labelled - hits, "falsely found": predicted - hits}
        told = zip(*(_in_words(cells, counts, rows.classes) for counts in kinds.values()), strict=True)
        predictions = [
            "; ".join(f"{kind} {words}" for kind, words in zip(kinds, each, strict=True) if words) for each in told
        ]
        return {
            "label": pa.array([words or "nothing" for words in _in_words(cells, labelled, rows.classes)], pa.string()),
            "prediction": pa.array([words or "nothing" for words in predictions], pa.string()),
        }

    def each_answer(self, scored: ScoredRows, rows: Detected, place: slice) -> Columns:
        cells = rows.cells[place]
        return {"misses": _misses(cells), "false_alarms": _false_alarms(cells)}

    def severity(self, rows: Detected, which: Selection) -> NDArray[np.floating]:
        return (rows.scored[which] - rows.right[which]).astype(float)

    def _objects(self, scored: ScoredRows) -> tuple[ByPicture, ClassMatch]:
        """Their classes are positions among those of the holdout, or of the baseline that stands for it."""
        objects, plan = unpacked(scored, "objects", OBJECT), self.plan
        if scored.labeller is None:
            return objects, ClassMatch(plan.object_ids, plan.object_names, plan.own_classes, plan.class_count)
        numbers = objects.records["class"]
        classes = ClassMatch.with_baseline(plan, scored.labeller, np.unique(numbers).tolist())
        classes.check()
        objects.records["class"] = np.searchsorted(classes.ids, numbers)
        return objects, classes

    def _confident(self, boxes: ByPicture) -> ByPicture:
        return boxes.where(reach(boxes.records, self._threshold))


def _comparable(confident: ByPicture, boxes: ByPicture, baseline: ByPicture) -> tuple[ByPicture, ByPicture]:
    """The baseline's confident boxes as objects, and the model's boxes.

    No box can match one without an area, not even its copy. So those are left out where the baseline gives one too.
    """
    is_excused = baseline.by_row(~_have_an_area(baseline)) > 0
    objects = as_objects(confident.where(_have_an_area(confident)))
    return objects, boxes.where(_have_an_area(boxes) | ~is_excused[boxes.rows()])


def _have_an_area(boxes: ByPicture) -> NDArray[np.bool_]:
    corners = boxes.records["corners"]
    return np.asarray((corners[:, 2:] > corners[:, :2]).all(axis=1))


def _misses(cells: Cells) -> NDArray[np.int64]:
    return cells.by_row(cells.counts.labelled - cells.counts.hits).astype(np.int64)


def _false_alarms(cells: Cells) -> NDArray[np.int64]:
    return cells.by_row(cells.counts.predicted - cells.counts.hits).astype(np.int64)


def _in_words(cells: Cells, counts: NDArray[np.integer], classes: Sequence[str]) -> Iterator[str]:
    """For each picture, as in "2 person, 1 dog"."""
    entries = zip(counts.tolist(), cells.classes.tolist(), strict=True)
    for length in cells.per_row.tolist():
        yield ", ".join(f"{count} {classes[number]}" for count, number in islice(entries, length) if count)


TASK = Detection
