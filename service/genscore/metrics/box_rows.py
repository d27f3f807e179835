"""The rows of a detector: pictures, each with its objects and with what became of its boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.class_rows import Answered, ClassTotals
from genscore.metrics.rows import ByRow, Selection
from genscore.statistics.average_precision import ObjectCounts, Precisions, RankedBoxes, average_precisions

IOUS = np.linspace(0.5, 0.95, 10)
EVERY_CLASS = -1
"""As the positive class, it pools the boxes of all."""

BOX = np.dtype([("class", "i4"), ("score", "f4"), ("corners", "f4", 4)])
"""Left, top, right and bottom, in the pixels of the picture's file."""
OBJECT = np.dtype([("class", "i4"), ("is_crowd", "?"), ("bbox", "f8", 4)])
"""Left, top, width and height, as COCO has them."""
MATCH = np.dtype([("class", "i4"), ("score", "f4"), ("outcomes", "i1", len(IOUS))])


@dataclass(frozen=True)
class ByPicture(ByRow):
    """Any number of records for each picture. A picture's records are together."""

    counts: NDArray[np.integer]
    records: NDArray[Any]

    def __getitem__(self, which: Selection) -> "ByPicture":
        counts, starts = self.counts[which], self._starts[which]
        if isinstance(which, slice):
            return ByPicture(counts, self.records[starts[0] : starts[-1] + counts[-1]])
        shifts = starts - (counts.cumsum() - counts)
        return ByPicture(counts, self.records[np.repeat(shifts, counts) + np.arange(counts.sum())])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.counts for part in parts]), np.concatenate([part.records for part in parts]))

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return self.counts.cumsum(dtype=np.int64) - self.counts

    def pictures(self) -> NDArray[np.int32]:
        """The picture of each record."""
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    def where(self, is_kept: NDArray[np.bool_]) -> "ByPicture":
        """A copy with only some of the records."""
        return ByPicture(np.bincount(self.pictures()[is_kept], minlength=len(self.counts)), self.records[is_kept])


@dataclass(frozen=True, kw_only=True)
class Detected(Answered):
    """Its cells count the objects, and the boxes that reach the threshold. A crowd and the boxes on it are in none."""

    matches: ByPicture
    """Of the boxes that COCO counts."""
    confident: ByPicture
    """The boxes that reach the threshold."""
    picture_hashes: NDArray[np.uint64]
    """They break ties in scores, which the order of a sorted file would break in favour of some pictures."""

    def positives(self) -> ClassTotals:
        if self.positive != EVERY_CLASS:
            return super().positives()
        return ClassTotals(*map(self.cells.by_row, self.cells.counts))

    @cached_property
    def averaged(self) -> NDArray[np.bool_]:
        """The classes that a mean is over."""
        has_objects = self.totals.labelled > 0
        return has_objects if self.mean_over is None else has_objects & np.isin(self._numbers, self.mean_over)

    @cached_property
    def averaged_precisions(self) -> list[Precisions]:
        return self.precisions(self.averaged)

    def precisions(self, is_wanted: NDArray[np.bool_]) -> list[Precisions]:
        """At each IoU, for some of the classes that have objects."""
        records, pictures = self.matches.records, self.matches.pictures()
        order = np.flatnonzero(is_wanted[records["class"]])
        order = order[np.lexsort((self.picture_hashes[pictures[order]], -records["score"][order], records["class"][order]))]
        boxes = RankedBoxes(pictures[order], records["class"][order], records["outcomes"][order].T)
        cells = self.cells
        objects = ObjectCounts(cells.rows(), cells.classes, cells.counts.labelled * is_wanted[cells.classes])
        weights = np.ones(len(self)) if self.weights is None else self.weights
        units = np.arange(len(self)) if self.groups is None else self.groups
        return list(average_precisions(boxes, objects, len(self.classes), weights, units))

    @property
    def _numbers(self) -> NDArray[np.intp]:
        return np.arange(len(self.classes))
