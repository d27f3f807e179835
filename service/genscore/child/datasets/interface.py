"""A dataset's columns, and the forms in which their values arrive, whatever the format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Holds = Literal["numbers", "text", "objects", "images"]
"""The first two, a picture's `objects.Objects`, or a key of `media.MEDIA`."""

NO_LABEL = -1
"""Among several labels per row, the code of a place that is only padding."""


@dataclass(frozen=True)
class Column:
    """A table's column, a named array, or the images of a zip."""

    name: str
    shape: tuple[int, ...] = ()
    """Of the first row: () for a plain cell, (n,) for a list, (height, width, channels) for an image."""
    holds: Holds = "numbers"
    """By the column's type, or by its first rows in a format without types."""
    ragged: bool = False
    """Whether it holds lists, whose length the format does not fix."""
    categorical: bool = False
    """Whether it was saved as a pandas category."""
    class_names: tuple[str, ...] = ()
    """What its numbers 0, 1, 2 and so on stand for, if the file says so, as Hugging Face's `ClassLabel` does."""
    class_ids: tuple[int, ...] = ()
    """For objects: the number by which the file knows each class."""
    notation: str = ""
    """For numbers that are written as text: the currency sign of its first cells, or `numerals.TRUTH_LETTERS`."""
    upright: bool = False
    """Whether its pictures are stored in a layout of `datasets`, which applies their EXIF orientation."""
    is_partition: bool = False
    """Whether its values are in the names of folders, such as `year=2024`, so that it has no place among the others."""

    @property
    def is_media(self) -> bool:
        """Whether each cell is a file, or the path of one."""
        return self.holds not in ("numbers", "text", "objects")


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
    """C-contiguous, one for each array that was asked for."""
    labels: Values | None
    """Never empty or NaN. One-hot labels arrive as their index. Lists of classes are padded with `NO_LABEL`.

    None where a baseline is to give them.
    """
    annotations: tuple[Categories, ...]
    """The `slice_by` and `group` columns."""
    locate: Callable[[int], str]
    """Where a row of this batch is in the file, as its owner would look it up: "line 8"."""
    share: float | None
    """How much of the file is read once this batch is, from 0 to 1."""
    sources: NDArray[Any]
    """The number that `locate` gives each row; in a table of several parts, its number among all rows;
    in a dataset of images, each one's path as a Python string.
    """
    ids: "pa.Array | None" = None
    """Text that is never empty, and is the same for 7 and 7.0. Like the next four, it is None without its column."""
    queries: "pa.Array | None" = None
    """In the same form."""
    weights: NDArray[np.float64] | None = None
    baseline: Values | None = None
    """Another model's predictions, in the form of `labels`."""
    baseline_scores: NDArray[np.float64] | None = None
