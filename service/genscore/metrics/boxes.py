"""Boxes, objects and matches as records, of which each picture has any number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.rows import ByRow, Selection

IOUS = np.linspace(0.5, 0.95, 10)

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
    def of(cls, pictures: Sequence[Sequence[tuple[Any, ...]]], record: np.dtype[Any]) -> Self:
        return cls(np.array(list(map(len, pictures))), np.array(list(chain(*pictures)), record))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.counts for part in parts]), np.concatenate([part.records for part in parts]))

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.counts, dtype=np.int64) - self.counts

    def pictures(self) -> NDArray[np.int32]:
        """The picture of each record."""
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    def where(self, is_kept: NDArray[np.bool_]) -> "ByPicture":
        """A copy with only some of the records."""
        return ByPicture(np.bincount(self.pictures()[is_kept], minlength=len(self.counts)), self.records[is_kept])
