"""What a caller asks a dataset for, and the batches that it gets, whatever the format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.contract.pixels import Pixels

Layout = Literal["table", "arrays", "images"]
Holds = Literal["numbers", "text", "pictures"]

NO_LABEL = -1
"""Among several labels per row, the code of a place that is only padding."""


@dataclass(frozen=True)
class Column:
    """A table's column, a named array, or the images of a zip."""

    name: str
    shape: tuple[int, ...] = ()
    """Of the first row: () for a plain cell, (n,) for a list, (height, width, channels) for a picture as stored."""
    holds: Holds = "numbers"
    """By the column's type, or by its first rows in a format without types."""
    ragged: bool = False
    """Whether it holds lists, whose length the format does not fix."""
    categorical: bool = False
    """Whether it was saved as a pandas category."""
    class_names: tuple[str, ...] = ()
    """What its numbers 0, 1, 2 and so on stand for, if the file says so, as Hugging Face's `ClassLabel` does."""


@dataclass(frozen=True)
class Tensor:
    """An array to cut from each batch.

    One column gives `[rows, *column.shape]`; several are flattened and joined into `[rows, width]`.
    """

    columns: tuple[Column, ...]
    dtype: np.dtype[Any]
    """Any numpy number or bool type, or `object` for Python strings."""
    pixels: Pixels | None = None
    """For one column of pictures, which then gives `[rows, *pixels.shape(column.shape)]`."""
    ragged: bool = False
    """For one column of lists, which then gives `[rows]` of objects: each a flat array of its own length."""


@dataclass(frozen=True)
class Selection:
    """What to read from a dataset."""

    tensors: tuple[Tensor, ...]
    numeric_label: bool
    """Whether labels are numbers rather than classes."""
    annotations: tuple[Column, ...] = ()
    """The `slice_by` and `group` columns."""
    several_labels: bool = False
    """Whether labels come as `[rows, *Dataset.label_shape()]`, rather than one for each row."""
    named_labels: bool = False
    """Whether labels and a baseline's predictions come as the label's `class_names`, rather than as positions."""

    @property
    def pixels(self) -> Pixels | None:
        return next((tensor.pixels for tensor in self.tensors if tensor.pixels), None)


@dataclass(frozen=True)
class Categories:
    """A column as indices into its distinct values, which each batch numbers afresh.

    Text is as the file has it, a number is spelled with a decimal point, and an empty cell is "".
    """

    codes: NDArray[np.integer]
    values: Sequence[str]
    """Each occurs in the batch at least once."""


Values: TypeAlias = Categories | NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    """One or more consecutive rows."""

    tensors: tuple[NDArray[Any], ...]
    """C-contiguous, one for each `Selection.tensors`."""
    labels: Values
    """Never empty or NaN. One-hot labels arrive as their index. Lists of classes are padded with `NO_LABEL`."""
    annotations: tuple[Categories, ...]
    locate: Callable[[int], str]
    """Where a row of this batch is in the file, as its owner would look it up: "line 8"."""
    share: float | None
    """How much of the file is read once this batch is, from 0 to 1."""
    sources: NDArray[Any]
    """The number that `locate` gives each row; or, in a dataset of pictures, each one's path as a Python string."""
    ids: "pa.Array | None" = None
    """Text that is never empty, and is the same for 7 and 7.0. Like the next three, it is None without its column."""
    weights: NDArray[np.float64] | None = None
    baseline: Values | None = None
    """Another model's predictions, in the form of `labels`."""
    baseline_scores: NDArray[np.float64] | None = None
