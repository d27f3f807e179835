"""What there is to tell of a detector's boxes, beside the metrics."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from genscore.child.tasks.box_classes import UNLISTED, ClassMatch
from genscore.errors import listed
from genscore.findings import FindingKind
from genscore.metrics.box_rows import Detected
from genscore.metrics.boxes import ByPicture
from genscore.metrics.matching import MOST_BOXES_OF_A_CLASS, overlapping
from genscore_schemas.finding import Finding

_FEWEST_BOXES_GAINED = 10
_LEAST_GAIN = 1.25
_LEAST_SHARE_RIGHT = 0.6
"""Under the other numbering. A model that guesses its classes does poorly under any."""


def no_boxes() -> Finding:
    return FindingKind.no_boxes.found(
        "The model gives no box for any picture. Quantising to 8 bits often does that, since a YOLO's scores "
        "share a tensor, and so a scale, with its pixel coordinates. Leave the last nodes in floating point."
    )


def class_findings(classes: ClassMatch, rows: Detected, objects: ByPicture, confident: ByPicture) -> Iterator[Finding]:
    """`confident` has the boxes that reach the threshold, under the model's own numbers."""
    if unknown := [rows.classes[position] for position in classes.unknown() if rows.totals.labelled[position]]:
        yield FindingKind.unknown_labels.found(
            f"Some objects have a class that is none of the model's: {listed(unknown)}. They count as missed. "
            "If these are its classes under other names, list the names in its order with classes."
        )
    on_objects, right, could_be = _right_classes(classes, objects, confident)
    if could_be >= max(right + _FEWEST_BOXES_GAINED, _LEAST_GAIN * right, _LEAST_SHARE_RIGHT * on_objects):
        yield FindingKind.classes_look_permuted.found(
            f"Of the {on_objects:,} boxes that lie on an object, {right:,} have its class, but {could_be:,} would if "
            "the model's classes stood for others. Its numbers may start at another class, or be COCO's 80 in the "
            f"place of its 91 ids. List {classes.whose}'s name for each of them in classes."
        )


def class_notes(classes: ClassMatch, rows: Detected, confident: ByPicture) -> Iterator[str]:
    how = "by name" if classes.is_by_name else "by number"
    yield f"The model's classes were matched with {classes.whose}'s {'one to one' if classes.is_one_to_one else how}."
    numbers = confident.records["class"]
    if len(unlisted := numbers[classes.positions(numbers) == UNLISTED]):
        own_names = dict(enumerate(classes.own_names or ()))
        names = dict.fromkeys(own_names.get(number, number) for number in np.unique(unlisted).tolist())
        yield (
            f"The holdout does not list the model's classes {listed(list(names), 5)}, so their boxes were not scored. "
            f"{len(unlisted):,} of them reach the threshold."
        )
    if rows.cells.counts.labelled.max(initial=0) > MOST_BOXES_OF_A_CLASS:
        yield (
            f"Some pictures have more than {MOST_BOXES_OF_A_CLASS} objects of one class. COCO's AP counts only "
            "so many boxes, so no model can reach 1. Precision and recall count all."
        )


def _right_classes(classes: ClassMatch, objects: ByPicture, boxes: ByPicture) -> tuple[int, int, int]:
    """The boxes that lie on an object, those that have its class, and those that would under the best numbering."""
    pairs = overlapping(objects.records, objects.rows(), boxes.records, boxes.rows())
    order = np.lexsort((-pairs.ious, pairs.boxes))
    nearest = order[np.unique(pairs.boxes[order], return_index=True)[1]]
    numbers, labels = boxes.records["class"][pairs.boxes[nearest]], objects.records["class"][pairs.objects[nearest]]
    could_be, numbers_taken, labels_taken = 0, set(), set()
    for (number, label), count in Counter(zip(numbers.tolist(), labels.tolist(), strict=True)).most_common():
        if number not in numbers_taken and label not in labels_taken:
            could_be += count
            numbers_taken.add(number)
            labels_taken.add(label)
    return len(nearest), int(np.count_nonzero(classes.positions(numbers) == labels)), could_be
