"""The rows of a detector: pictures, each with its objects and with what became of its boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.boxes import ByPicture
from genscore.metrics.class_rows import Answered, ClassTotals
from genscore.metrics.matching import match, reach
from genscore.metrics.rows import Sizes
from genscore.statistics.average_precision import ObjectCounts, Precisions, RankedBoxes, average_precisions

EVERY_CLASS = -1
"""As the positive class, it pools the boxes of all."""


@dataclass(frozen=True, kw_only=True)
class Detected(Answered):
    """Its cells count the objects, and the boxes that reach the threshold. A crowd and the boxes on it are in none."""

    matches: ByPicture
    """Of the boxes that COCO counts."""
    confident: ByPicture
    """The boxes that reach the threshold."""
    picture_hashes: NDArray[np.uint64]
    """They break ties in scores, which the order of a sorted file would break in favour of some pictures."""

    @classmethod
    def of(cls, objects: ByPicture, boxes: ByPicture, classes: Sequence[str], threshold: float = 0.5) -> Self:
        """Both number their classes by their places in `classes`. Ties go to the earlier picture."""
        matches, cells = match(objects, boxes, len(classes), threshold)
        hits, labelled, predicted = (cells.by_row(each).astype(np.uint64) for each in cells.counts)
        return cls(
            labels=labelled,
            predictions=predicted,
            correct=(hits == labelled) & (hits == predicted),
            positive=EVERY_CLASS,
            classes=classes,
            known=len(classes),
            scored=labelled + predicted - hits,
            right=hits,
            has_nan=np.zeros(len(hits), bool),
            cells=cells,
            are_tags=False,
            matches=matches,
            confident=boxes.where(reach(boxes.records, threshold)),
            picture_hashes=np.arange(len(hits), dtype=np.uint64),
        )

    def positives(self) -> ClassTotals:
        if self.positive != EVERY_CLASS:
            return super().positives()
        return ClassTotals(*map(self.cells.by_row, self.cells.counts))

    def positive_size(self) -> Sizes:
        if self.positive != EVERY_CLASS:
            return super().positive_size()
        return self.size_of(self.positives().labelled > 0)

    @property
    def is_in_the_mean(self) -> NDArray[np.bool_]:
        return self.is_averaged & (self.totals.labelled > 0)

    @cached_property
    def averaged_precisions(self) -> list[Precisions]:
        return self.precisions(self.is_in_the_mean)

    def precisions(self, is_wanted: NDArray[np.bool_]) -> list[Precisions]:
        """At each IoU, for some of the classes that have objects."""
        records, pictures = self.matches.records, self.matches.rows()
        order = np.flatnonzero(is_wanted[records["class"]])
        order = order[
            np.lexsort((self.picture_hashes[pictures[order]], -records["score"][order], records["class"][order]))
        ]
        boxes = RankedBoxes(pictures[order], records["class"][order], records["outcomes"][order].T)
        cells = self.cells
        objects = ObjectCounts(cells.rows(), cells.classes, cells.counts.labelled * is_wanted[cells.classes])
        weights = np.ones(len(self)) if self.weights is None else self.weights
        units = np.arange(len(self)) if self.groups is None else self.groups
        return list(average_precisions(boxes, objects, len(self.classes), weights, units))
