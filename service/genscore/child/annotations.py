"""Number the values of the `slice_by` and `group` columns across a whole dataset."""

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories, Column
from genscore.child.tasks.classes import loose_key
from genscore.errors import GenscoreError, quoted

MOST_SLICES = 250


class Annotation:
    def __init__(self, column: Column, key: Callable[[str], Hashable], most: int | None) -> None:
        self.column = column
        self.codes: dict[Hashable, int] = {}
        self._key, self._most = key, most

    @classmethod
    def for_slices(cls, column: Column) -> "Annotation":
        return cls(column, str.strip, MOST_SLICES)

    @classmethod
    def for_groups(cls, column: Column) -> "Annotation":
        """Loose matching can only merge groups, which widens the interval: the safe side."""
        return cls(column, loose_key, None)

    def encode(self, cells: Categories) -> NDArray[np.int32]:
        codes = [self.codes.setdefault(self._key(value), len(self.codes)) for value in cells.values]
        if self._most and len(self.codes) > self._most:
            raise GenscoreError(
                "invalid_request",
                f"The slice_by column {quoted(self.column.name)} has more than {self._most} distinct values, "
                "which is the limit.",
                "Slice by a coarser column, such as ranges of this one. For ids of patients or devices, use group.",
            )
        return np.array(codes, np.int32).take(cells.codes)
