"""What a caller asks a dataset for, and the batches that it gets, whatever the format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Layout = Literal["table", "arrays", "images"]


@dataclass(frozen=True)
class Column:
    """A table's column, a named array, or the images of a zip."""

    name: str
    shape: tuple[int, ...] = ()
    """Of one row: () for a plain cell, (n,) for a list, (height, width, channels) for an image."""


@dataclass(frozen=True)
class Tensor:
    """An array to cut from each batch.

    One column gives `[rows, *column.shape]`; several are flattened and joined into `[rows, width]`.
    """

    columns: tuple[Column, ...]
    dtype: np.dtype[Any]
    """Any numpy number or bool type, or `object` for Python strings."""
    channels: int | None = None
    """For image files: convert each to this many channels."""


@dataclass(frozen=True)
class Selection:
    """What to read from a dataset."""

    tensors: tuple[Tensor, ...]
    numeric_label: bool
    """True for regression."""
    annotations: tuple[Column, ...] = ()
    """The `slice_by` and `group` columns."""


@dataclass(frozen=True)
class Categories:
    """A column as indices into its distinct values, which each batch numbers afresh.

    Text is as the file has it, a number is spelled with a decimal point, and an empty cell is "".
    """

    codes: NDArray[np.integer]
    values: Sequence[str]
    """Each occurs in the batch at least once."""


@dataclass(frozen=True)
class Batch:
    """One or more consecutive rows."""

    tensors: tuple[NDArray[Any], ...]
    """C-contiguous, one for each `Selection.tensors`."""
    labels: Categories | NDArray[np.float64]
    """Never empty or NaN. One-hot labels arrive as their index."""
    annotations: tuple[Categories, ...]
    locate: Callable[[int], str]
    """Where a row of this batch is in the file, as its owner would look it up: "line 8"."""
    share: float | None
    """How much of the file is read once this batch is, from 0 to 1."""
