"""Match boxes with objects as pycocotools does, for many pictures and all IoUs at once."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.boxes import IOUS, MATCH, OBJECT, ByPicture
from genscore.metrics.class_rows import Cells, ClassTotals
from genscore.statistics.average_precision import FALSE_ALARM, HIT, IGNORED

MOST_BOXES_OF_A_CLASS = 100
"""In one picture. COCO's AP counts no more."""
_RECORDS_AT_ONCE = 2**16
_PAIRS_AT_ONCE = 2**18

Indices = NDArray[np.intp]


class Matched(NamedTuple):
    matches: ByPicture
    """Of the boxes that COCO counts."""
    cells: Cells
    """The hits, the objects and the boxes, among the boxes that reach the threshold, at the lowest IoU."""


class Pairs(NamedTuple):
    """Boxes and objects that overlap by at least the lowest IoU."""

    boxes: Indices
    objects: Indices
    ious: NDArray[np.float64]


def match(objects: ByPicture, boxes: ByPicture, class_count: int, threshold: float) -> Matched:
    """Both number their classes alike."""
    spans = _spans(objects.per_row + boxes.per_row, _RECORDS_AT_ONCE)
    parts = [_matched(objects[span], boxes[span], class_count, threshold) for span in spans]
    columns = zip(*((part.cells.per_row, part.cells.classes, *part.cells.counts) for part in parts), strict=True)
    per_row, classes, *counts = map(np.concatenate, columns)
    return Matched(ByPicture.joined([part.matches for part in parts]), Cells(per_row, classes, ClassTotals(*counts)))


def reach(boxes: NDArray[Any], threshold: float) -> NDArray[np.bool_]:
    return np.asarray(boxes["score"] >= np.float64(threshold))


def as_objects(boxes: ByPicture) -> ByPicture:
    objects = np.zeros(len(boxes.records), OBJECT)
    objects["class"], objects["bbox"] = boxes.records["class"], _bboxes(boxes.records)
    return ByPicture(boxes.per_row, objects)


def overlapping(objects: NDArray[Any], object_keys: NDArray[Any], boxes: NDArray[Any], box_keys: NDArray[Any]) -> Pairs:
    """Among those with equal keys. `object_keys` are sorted."""
    firsts = object_keys.searchsorted(box_keys)
    counts = object_keys.searchsorted(box_keys, "right") - firsts
    parts = []
    for span in _spans(counts, _PAIRS_AT_ONCE):
        own = counts[span]
        of_box = np.repeat(np.arange(span.start, span.stop), own)
        of_object = np.repeat(firsts[span] - (own.cumsum() - own), own) + np.arange(len(of_box))
        ious = _ious(_bboxes(boxes[of_box]), objects[of_object])
        near = ious >= IOUS[0]
        parts.append((of_box[near], of_object[near], ious[near]))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _matched(objects: ByPicture, boxes: ByPicture, class_count: int, threshold: float) -> Matched:
    """A key stands for one class in one picture."""
    object_keys = objects.rows().astype(np.int64) * class_count + objects.records["class"]
    order = object_keys.argsort(kind="stable")
    truth, object_keys = objects.records[order], object_keys[order]
    box_keys = boxes.rows().astype(np.int64) * class_count + boxes.records["class"]
    order = np.lexsort((-boxes.records["score"], box_keys))
    ranked, box_keys = boxes.records[order], box_keys[order]

    matches = np.empty(len(ranked), MATCH)
    matches["class"], matches["score"] = ranked["class"], ranked["score"]
    pairs = overlapping(truth, object_keys, ranked, box_keys)
    matches["outcomes"] = _outcomes(pairs, box_keys, truth["is_crowd"])

    is_confident, lowest = reach(ranked, threshold), matches["outcomes"][:, 0]
    hits, predicted = box_keys[is_confident & (lowest == HIT)], box_keys[is_confident & (lowest != IGNORED)]
    labelled = object_keys[~truth["is_crowd"]]
    keys = np.union1d(labelled, predicted)
    counts = (np.bincount(keys.searchsorted(each), minlength=len(keys)) for each in (hits, labelled, predicted))
    cells = Cells(
        np.bincount(keys // class_count, minlength=len(boxes.per_row)), keys % class_count, ClassTotals(*counts)
    )
    return Matched(ByPicture(boxes.per_row, matches).where(_ranks(box_keys) < MOST_BOXES_OF_A_CLASS), cells)


def _outcomes(pairs: Pairs, box_keys: NDArray[np.int64], is_crowd: NDArray[np.bool_]) -> NDArray[np.int8]:
    """As `[boxes, IoUs]`. By falling score, each box takes the free object that it overlaps most, or else a crowd.

    Boxes with different keys never want the same object, so in each turn one box of every key chooses.
    """
    outcomes = np.full((len(box_keys), len(IOUS)), FALSE_ALARM, np.int8)
    is_taken = np.zeros((len(is_crowd), len(IOUS)), bool)
    choosers, chooser_of_pair = np.unique_inverse(pairs.boxes)
    turns = _ranks(box_keys[choosers])[chooser_of_pair]
    # Of two objects that it overlaps equally, pycocotools takes the later.
    order = np.lexsort((-pairs.objects, -pairs.ious, is_crowd[pairs.objects], pairs.boxes, turns))
    for start, stop in pairwise(turns[order].searchsorted(np.arange(turns.max(initial=-1) + 2))):
        turn = order[start:stop]
        boxes, objects, ious = pairs.boxes[turn], pairs.objects[turn], pairs.ious[turn]
        is_open = (ious[:, None] >= IOUS) & ~is_taken[objects]
        firsts = np.flatnonzero(np.diff(boxes, prepend=-1))
        best = np.minimum.reduceat(np.where(is_open, np.arange(len(boxes))[:, None], len(boxes)), firsts)
        has_chosen = best < len(boxes)
        chosen, iou = best[has_chosen], np.nonzero(has_chosen)[1]
        on_a_crowd = is_crowd[objects[chosen]]
        outcomes[boxes[chosen], iou] = np.where(on_a_crowd, IGNORED, HIT)
        is_taken[objects[chosen], iou] = ~on_a_crowd
    return outcomes


def _bboxes(boxes: NDArray[Any]) -> NDArray[np.float64]:
    bboxes: NDArray[np.float64] = boxes["corners"].astype(np.float64)
    bboxes[:, 2:] -= bboxes[:, :2]
    return bboxes


@np.errstate(all="ignore")
def _ious(boxes: NDArray[np.float64], objects: NDArray[Any]) -> NDArray[np.float64]:
    """Of each box with its object. For a crowd it is the share of the box that lies on it."""
    others = objects["bbox"]
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], others[:, :2] + others[:, 2:])
    shared = (ends - np.maximum(boxes[:, :2], others[:, :2])).clip(min=0).prod(axis=1)
    areas = boxes[:, 2] * boxes[:, 3]
    return np.asarray(shared / np.where(objects["is_crowd"], areas, areas + others[:, 2] * others[:, 3] - shared))


def _ranks(keys: NDArray[np.int64]) -> Indices:
    """Of sorted keys: each one's place among its equals."""
    return np.arange(len(keys)) - keys.searchsorted(keys)


def _spans(sizes: NDArray[np.integer], most: int) -> Iterator[slice]:
    """Cut some items into at least one run, each of about `most` in size."""
    cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // most)) + 1
    return (slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(sizes)]))
