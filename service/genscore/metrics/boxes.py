"""Boxes, objects and matches as records, of which each picture has any number."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.rows import Entries, Selection

IOUS = np.linspace(0.5, 0.95, 10)

BOX = np.dtype([("class", "i4"), ("score", "f4"), ("corners", "f4", 4)])
"""Left, top, right and bottom, in the pixels of the picture's file."""
OBJECT = np.dtype([("class", "i4"), ("is_crowd", "?"), ("bbox", "f8", 4)])
"""Left, top, width and height, as COCO has them."""
MATCH = np.dtype([("class", "i4"), ("score", "f4"), ("outcomes", "i1", len(IOUS))])


@dataclass(frozen=True)
class ByPicture(Entries):
    records: NDArray[Any]

    def __getitem__(self, which: Selection) -> "ByPicture":
        return ByPicture(self.per_row[which], self.records[self.of_rows(which)])

    @classmethod
    def of(cls, pictures: Sequence[Sequence[tuple[Any, ...]]], record: np.dtype[Any]) -> Self:
        return cls(np.array(list(map(len, pictures))), np.array(list(chain(*pictures)), record))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.concatenate([part.per_row for part in parts]), np.concatenate([part.records for part in parts]))

    def where(self, is_kept: NDArray[np.bool_]) -> "ByPicture":
        """A copy with only some of the records."""
        return ByPicture(np.bincount(self.rows()[is_kept], minlength=len(self.per_row)), self.records[is_kept])
