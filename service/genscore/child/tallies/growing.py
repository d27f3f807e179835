"""An array that is appended to."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class GrowingArray:
    """Grows in place, where joining a list of arrays at the end would need twice the memory."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._bytes = np.dtype(dtype), bytearray()

    def extend(self, values: NDArray[Any]) -> None:
        self._bytes += np.ascontiguousarray(values, self._dtype).data

    def values(self) -> NDArray[Any]:
        """A writable view; nothing can be appended while it lives."""
        return np.frombuffer(self._bytes, self._dtype)
