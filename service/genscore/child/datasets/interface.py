"""The one batch interface that every format offers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets.numerals import Mark
from genscore_schemas.finding import Finding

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


class Verbatim(Protocol):
    """One or more consecutive rows, with their cells as the file has them."""

    rows: int
    share: float | None
    mark: Mark | None
    """The decimal mark, where the file settles it."""

    def labels(self) -> Categories:
        """As in a `Batch`."""

    def text(self, column: Column) -> pa.Array:
        """A table's cells as strings that lose nothing: "" if it is empty, JSON for a list or a record."""

    def values(self, column: Column) -> NDArray[Any]:
        """As `[rows, *column.shape]`, in the type that these rows have."""


class Dataset(Protocol):
    """An opened file whose label column is found and whose other columns are sorted out."""

    @property
    def format(self) -> str: ...

    @property
    def layout(self) -> Layout: ...

    @property
    def columns(self) -> Sequence[Column]:
        """All of them, in the file's order."""

    @property
    def label(self) -> Column: ...

    @property
    def features(self) -> Sequence[Column]:
        """The `features` option; else all but the label, `ignore` and an index, in the file's order."""

    @property
    def slices(self) -> Sequence[Column]:
        """The `slice_by` columns. Like `group`, they stay among `features`: the model's width decides."""

    @property
    def group(self) -> Column | None: ...

    @property
    def unused(self) -> Sequence[str]:
        """The names of the columns that are neither the label nor among `features`."""

    @property
    def class_folders(self) -> Sequence[str] | None:
        """For a zip of images, the names of its class folders, sorted."""

    @property
    def notes(self) -> Sequence[str]:
        """Tidying that changed anything, a sentence each; complete once every batch is read."""

    @property
    def findings(self) -> Sequence[Finding]: ...

    def chunks(self, selection: Selection) -> Iterator[Callable[[], Batch | None]]:
        """The file in order, a few megabytes at a time, cut the same way on every machine.

        Iterating is cheap. Calling a chunk decodes it, and is safe on any thread; it gives None if it held no row.
        """

    def verbatim(self, columns: Sequence[Column]) -> Iterator[Verbatim]:
        """The file in order, with these columns and the label."""
