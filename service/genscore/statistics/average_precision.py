"""COCO's average precision, and a bound on its mean over classes with the image as the unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore.statistics.approximate import DeltaMethod
from genscore.statistics.estimates import HIGH, Estimate, Guard, Shortage, Side
from genscore_schemas.options import Method

Floats = NDArray[np.float64]

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
FEWEST_IMAGES_PER_CLASS = 5
_RECALLS = np.linspace(0, 1, 101)
_ROUNDING = 1e-9


class RankedBoxes(NamedTuple):
    """Sorted by class, and within a class by falling score."""

    images: NDArray[np.integer]
    classes: NDArray[np.integer]
    outcomes: NDArray[np.int8]
    """As `[IoUs, boxes]`."""


class ObjectCounts(NamedTuple):
    """How many objects of a class an image has."""

    images: NDArray[np.integer]
    classes: NDArray[np.integer]
    counts: NDArray[np.integer]


class Precisions(NamedTuple):
    """At one IoU."""

    coco: Floats
    """Each class's AP."""
    fair: Floats
    """The same without COCO's upward bias: the precision at a hit is that of the other units' boxes."""
    influences: Floats
    """How fast the sum of all classes' APs changes with each image's weight."""


def average_precisions(
    boxes: RankedBoxes, objects: ObjectCounts, class_count: int, weights: Floats, units: NDArray[np.integer]
) -> Iterator[Precisions]:
    """For each IoU. `weights` and `units` have an entry for each image, and every box's class has objects."""
    totals = np.bincount(objects.classes, objects.counts * weights[objects.images], class_count)
    totals[totals == 0] = 1
    class_edges = np.searchsorted(boxes.classes, np.arange(class_count + 1))
    within_units = _WithinUnits(boxes.classes.astype(np.int64) * len(units) + units[boxes.images])
    box_weights = weights[boxes.images]
    for outcomes in boxes.outcomes:
        is_hit, counts = outcomes == HIT, outcomes != IGNORED
        hits = np.flatnonzero(is_hit)
        classes, hit_weights, counted_weights = boxes.classes[hits], box_weights[hits], box_weights * counts
        hit_edges = np.searchsorted(classes, np.arange(class_count + 1))
        ranks = _sums_between(counted_weights, class_edges[classes], hits + 1)
        found = _sums_between(hit_weights, hit_edges[classes], np.arange(len(hits)) + 1)
        precisions = found / ranks
        points = _recall_points(found / totals[classes], classes)

        other_ranks = ranks - within_units.running(counted_weights, hits)
        other_found = found - within_units.running(box_weights * is_hit, hits)
        fair = np.divide(other_found, other_ranks, out=precisions.copy(), where=other_ranks > _ROUNDING * ranks)

        # A box lowers the precision at every later hit of its class, and a hit also raises it.
        shares = hit_weights / totals[classes]
        losses = _sums_between(shares * precisions / ranks, is_hit.cumsum() - is_hit, hit_edges[1:][boxes.classes])
        gains = _sums_between(shares / ranks, np.arange(len(hits)), hit_edges[1:][classes])
        plain = np.bincount(classes, shares * precisions, class_count)
        influences = np.zeros(len(weights))
        influences += np.bincount(boxes.images[hits], gains + precisions / totals[classes], len(weights))
        influences -= np.bincount(boxes.images, losses * counts, len(weights))
        influences -= np.bincount(objects.images, objects.counts * (plain / totals)[objects.classes], len(weights))

        coco = np.bincount(classes, points * _envelope(precisions, classes), class_count)
        yield Precisions(coco.astype(float), np.bincount(classes, points * fair, class_count).astype(float), influences)


class _WithinUnits:
    """Running sums over the boxes that share a class and a unit, and so a key."""

    def __init__(self, keys: NDArray[np.int64]) -> None:
        self._order = keys.argsort(kind="stable")
        in_order = keys[self._order]
        self._starts = in_order.searchsorted(in_order)
        self._places = np.empty_like(self._order)
        self._places[self._order] = np.arange(len(keys))

    def running(self, values: Floats, boxes: NDArray[np.intp]) -> Floats:
        places = self._places[boxes]
        return _sums_between(values[self._order], self._starts[places], places + 1)


def _sums_between(values: Floats, starts: NDArray[Any], stops: NDArray[Any]) -> Floats:
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    return np.asarray(sums[stops] - sums[starts])


def _recall_points(recalls: Floats, classes: NDArray[np.integer]) -> Floats:
    """The share of COCO's 101 recalls that each hit is the first to reach."""
    reached = _RECALLS.searchsorted(np.where(recalls > 1 - _ROUNDING, 1, recalls), "right")
    is_first = np.diff(classes, prepend=-1) != 0
    return np.where(is_first, reached, np.diff(reached, prepend=0)) / len(_RECALLS)


def _envelope(precisions: Floats, classes: NDArray[np.integer]) -> Floats:
    """The best precision from each hit to the end of its class. Each class is set below all that come before it."""
    return np.asarray(np.maximum.accumulate((precisions - 2 * classes)[::-1])[::-1] + 2 * classes)


def recall_step(classes: int, ious: int) -> float:
    """COCO's 101 recalls make each AP a staircase, which no influence shows."""
    return float(0.01 / np.sqrt(classes * ious))


@dataclass(frozen=True)
class MapBound(Estimate):
    """The delta method's bound, from COCO's figure or the fair one, whichever is further out, and a `step` beyond."""

    guarantee = "approximate"
    spread: DeltaMethod
    rows: float
    bias: float
    """COCO's figure less the fair one."""
    step: float
    images_per_class: float
    """The harmonic mean over the classes."""

    @property
    def value(self) -> float:
        return self.spread.value

    def shortage(self, method: Method) -> Shortage | None:
        return self._shortage(method, 1)

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        return None if self.shortage(method) else self.spread.guard(limit, side, risk, method)

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        lowest, highest = self.spread.lowest, self.spread.highest
        if self._shortage(method, scale):
            return highest if side == HIGH else lowest
        widening = self.step + max(0.0, -side * self.bias) / scale
        return min(highest, max(lowest, self.spread.bound(side, risk, method, scale) + side * widening))

    def _shortage(self, method: Method, scale: float) -> Shortage | None:
        is_short = self.images_per_class * scale < FEWEST_IMAGES_PER_CLASS - _ROUNDING
        of_classes = Shortage("images_per_class", FEWEST_IMAGES_PER_CLASS) if is_short else None
        return self.spread.support.shortage(method, scale) or of_classes
