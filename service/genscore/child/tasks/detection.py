"""Boxes around the objects in a picture. A picture is correct if it has no miss and no false alarm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.detection.classes import UNLISTED, ClassMatch, misnumbered
from genscore.child.detection.decoding import NMS_IOU
from genscore.child.detection.labels import objects_of
from genscore.child.detection.layouts import find_outputs
from genscore.child.feeding.fingerprints import Hashes, combined, fingerprints
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import spelling_hashes
from genscore.child.tasks.answers import answer_scores
from genscore.child.tasks.class_names import named_classes
from genscore.child.tasks.classes import is_number
from genscore.child.tasks.outputs import OutputChoice
from genscore.child.tasks.task import Sample, Task, misfit
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed
from genscore.findings import FindingKind
from genscore.gate.conditions import parse_conditions
from genscore.metrics.box_rows import Detected
from genscore.metrics.boxes import BOX, OBJECT, ByPicture
from genscore.metrics.class_rows import Cells
from genscore.metrics.matching import MOST_BOXES_OF_A_CLASS, as_objects, match, reach
from genscore.metrics.rows import Selection
from genscore.wording import counted
from genscore_schemas.options import Options

_THRESHOLD = 0.5
_OTHER_CLASSES = "(other)"


class Detection(Task[Detected]):
    """The scored rows keep the boxes under the model's own class numbers. They meet the objects in `outcomes`."""

    numeric_label = True

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        super().__init__(plan, options)
        self._threshold = _THRESHOLD if plan.threshold is None else plan.threshold
        self._classes = ClassMatch(plan.object_ids, plan.object_names, plan.own_classes, plan.class_count)

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        return dataset.label.holds == "objects"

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
        classes = ClassMatch(label.class_ids, label.class_names, names, count)
        classes.check()
        nms_iou = NMS_IOU if options.nms_iou is None else options.nms_iou
        return TaskPlan(
            name="detection",
            prediction=f"the boxes of the layout {head.layout}{f' after NMS at IoU {nms_iou:g}' * head.needs_nms}",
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
        is_box = results["scores"] > 0
        boxes = np.empty(np.count_nonzero(is_box), BOX)
        boxes["class"], boxes["score"], boxes["corners"] = (
            results[name][is_box] for name in ("classes", "scores", "corners")
        )
        return {
            "boxes": _packed(ByPicture(is_box.sum(axis=1), boxes)),
            "has_nan": results["has_nan"][:, 0],
            "objects": _packed(objects_of(labels)),
        }

    def outcomes(self, scored: ScoredRows, holdout: Detected | None) -> Detected:
        objects, own = _unpacked(scored, "objects", OBJECT), _unpacked(scored, "boxes", BOX)
        names = self._class_names()
        self._tell_of_boxes(objects, own)
        boxes = self._in_the_holdouts_classes(own)
        del own
        rows, has_nan = Detected.of(objects, boxes, names, self._threshold), scored.numbers("has_nan")
        rows = replace(
            rows,
            labels=_hashes(objects, self._classes.names or [*map(str, self._classes.ids)]),
            correct=rows.correct & ~has_nan,
            has_nan=has_nan,
            picture_hashes=scored.numbers("input_hash") if "input_hash" in scored else rows.picture_hashes,
        )
        self._tell_of_objects(rows)
        return rows

    def aligned(self, baseline: Detected, model: Detected) -> Detected:
        return replace(baseline, classes=model.classes, mean_over=model.mean_over, picture_hashes=model.picture_hashes)

    def changed(self, baseline: Detected, model: Detected) -> NDArray[np.bool_]:
        """Those that would be wrong if the baseline's boxes were the objects."""
        objects, boxes = as_objects(_with_an_area(baseline.confident)), _with_an_area(model.confident)
        cells = match(objects, boxes, len(model.classes), threshold=0).cells
        return np.asarray((_misses(cells) + _false_alarms(cells) > 0) | (baseline.has_nan != model.has_nan))

    def named_classes(self, rows: Detected) -> dict[str, int]:
        return named_classes(self.options, rows.classes)

    def tables(self, rows: Detected, baseline: Detected | None) -> dict[str, Any]:
        is_whole = rows.weights is None and rows.mean_over is None
        plain = rows if is_whole else replace(rows, weights=None, mean_over=None)
        aps = np.mean([each.coco for each in plain.averaged_precisions], axis=0).clip(max=1).tolist()
        scores = zip(answer_scores(rows), aps, strict=True)
        answers = [each.model_copy(update={"ap": ap if each.labelled else None, "iou": None}) for each, ap in scores]
        return {"answers": answers if answers[-1].predicted or self._classes.names else answers[:-1]}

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

    def _class_names(self) -> list[str]:
        """A holdout that lists none borrows the model's, unless a number in the request could then mean two classes."""
        classes = self._classes
        if classes.names:
            return list(classes.names)
        asked = [condition.class_label or "" for condition in parse_conditions(self.options.require)]
        own = classes.own_names or ()
        borrows = own and not classes.is_by_name and not any(map(is_number, [*own, *asked]))
        return [
            *(own[number] if borrows and number < len(own) else str(number) for number in classes.ids),
            _OTHER_CLASSES,
        ]

    def _positions(self, boxes: ByPicture) -> NDArray[np.int32]:
        numbers, codes = np.unique_inverse(boxes.records["class"])
        return self._classes.positions(numbers.tolist())[codes]

    def _in_the_holdouts_classes(self, boxes: ByPicture) -> ByPicture:
        positions = self._positions(boxes)
        kept = boxes.where(positions != UNLISTED)
        kept.records["class"] = positions[positions != UNLISTED]
        return kept

    def _tell_of_boxes(self, objects: ByPicture, boxes: ByPicture) -> None:
        if not len(boxes.records):
            message = (
                "The model gives no box for any picture. Quantising to 8 bits often does that, since a YOLO's scores "
                "share a tensor, and so a scale, with its pixel coordinates. Leave the last nodes in floating point."
            )
            self.findings.append(FindingKind.no_boxes.found(message))
        confident = boxes.where(reach(boxes.records, self._threshold))
        if self._classes.own_count is None:
            self._classes.check_numbers(np.unique(confident.records["class"]).tolist())
        positions, own_names = self._positions(confident), dict(enumerate(self._classes.own_names or ()))
        if len(unlisted := confident.records["class"][positions == UNLISTED]):
            names = dict.fromkeys(own_names.get(number, number) for number in np.unique(unlisted).tolist())
            self.notes.append(
                f"The holdout does not list the model's classes {listed(list(names), 5)}, "
                f"so their boxes were not scored. {len(unlisted):,} of them reach the threshold."
            )
        if doubt := misnumbered(objects, confident, positions):
            self.findings.append(FindingKind.classes_look_permuted.found(_misnumbered(*doubt)))

    def _tell_of_objects(self, rows: Detected) -> None:
        classes, labelled = self._classes, rows.cells.counts.labelled
        how = "as the only class of each" if classes.is_one_to_one else "by name" if classes.is_by_name else "by number"
        self.notes.append(f"The model's classes were matched with the holdout's {how}.")
        if unknown := [rows.classes[position] for position in classes.unknown() if rows.totals.labelled[position]]:
            message = (
                f"Some objects have a class that is none of the model's: {listed(unknown)}. They count as missed. "
                "If these are its classes under other names, list the names in its order with classes."
            )
            self.findings.append(FindingKind.unknown_labels.found(message))
        if labelled.max(initial=0) > MOST_BOXES_OF_A_CLASS:
            self.notes.append(
                f"Some pictures have more than {MOST_BOXES_OF_A_CLASS} objects of one class. COCO's AP counts only "
                "so many boxes, so no model can reach 1. Precision and recall count all."
            )


def _misnumbered(right: int, could_be: int) -> str:
    return (
        f"Of the boxes that lie on an object, {right:,} have its class, but {could_be:,} would if the model's classes "
        "stood for others. Its numbers may start at another class, or be COCO's 80 where the holdout has its 91 ids. "
        "List the holdout's name for each of them in classes."
    )


def _packed(values: ByPicture) -> pa.Array:
    """Each picture's records as bytes."""
    ends = np.append(0, values.counts.cumsum()) * values.records.itemsize
    buffers = [None, pa.py_buffer(ends.astype(np.int64)), pa.py_buffer(values.records.tobytes())]
    return pa.Array.from_buffers(pa.large_binary(), len(values.counts), buffers)


def _unpacked(scored: ScoredRows, name: str, record: np.dtype[Any]) -> ByPicture:
    counts, content = [], bytearray()
    for _, column in scored.arrays(name):
        for cell in column.to_pylist():
            counts.append(len(cell) // record.itemsize)
            content += cell
    return ByPicture(np.array(counts), np.frombuffer(content, record))


def _hashes(objects: ByPicture, names: Sequence[str]) -> Hashes:
    """Of each picture's objects to the nearest pixel, whatever their order and the file's format."""
    hashes, records = np.zeros(len(objects.counts), np.uint64), objects.records
    if len(records):
        places = fingerprints([records["bbox"].round(), records["is_crowd"]])
        np.add.at(hashes, objects.pictures(), combined(places, spelling_hashes(names)[records["class"]]))
    return hashes


def _with_an_area(boxes: ByPicture) -> ByPicture:
    """No box can match one that has none, not even its copy."""
    corners = boxes.records["corners"]
    return boxes.where(np.asarray((corners[:, 2:] > corners[:, :2]).all(axis=1)))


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
