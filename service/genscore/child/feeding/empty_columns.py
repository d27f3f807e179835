"""Feature columns without a single value, which boosted trees and imputers would score without complaint."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.binding import Feed


class EmptyColumns:
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._suspects = {
            (tensor, position): column.name
            for tensor, feed in enumerate(feeds)
            if feed.tensor.dtype.kind == "f" and not any(column.shape for column in feed.tensor.columns)
            for position, column in enumerate(feed.tensor.columns)
        }

    @property
    def names(self) -> list[str]:
        return list(self._suspects.values())

    def see(self, tensors: Sequence[NDArray[Any]]) -> None:
        """A batch's first row usually clears every column, and nothing is left to look at after that."""
        for tensor, position in list(self._suspects):
            values = tensors[tensor].reshape(len(tensors[tensor]), -1)[:, position]
            if not (np.isnan(values[0]) and np.isnan(values).all()):
                del self._suspects[tensor, position]
