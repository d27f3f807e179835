"""What a reader hands over: the file's columns, and blocks of cells that are not yet converted."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets.archives import Folder
from genscore.child.datasets.file import DataOptions
from genscore.child.datasets.interface import Column
from genscore.child.datasets.numerals import Mark
from genscore.errors import private, quoted

Cells: TypeAlias = "pa.Array | NDArray[Any]"
"""One column of a block. A numpy array of objects holds whatever JSON or a spreadsheet had in each cell."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read. One may be among both `numbers` and `texts`."""

    label: str
    """Without labels, any column that is wanted."""
    numbers: Sequence[str]
    texts: Sequence[str]
    start: int = 0
    stop: int | None = None
    """The rows that matter. A reader may pass over those before them, but must still count them.

    With a `stop` of 0, the first chunk is only counted, to estimate the rows of the file.
    """

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.texts]))


@dataclass(frozen=True)
class Block:
    """One or more consecutive rows."""

    cells: "pa.RecordBatch | dict[str, NDArray[Any]]"
    noun: str
    """What the file's owner calls a row: a line, a record, an image."""
    places: NDArray[Any]
    """The number or name by which that owner would look up each row."""
    share: float
    mark: Mark | None = None
    """The decimal mark of numbers that are written as text, where the file settles it."""
    points_may_group: bool = False
    """Whether 1.234 is as doubtful as 1,234 while there is no `mark`."""
    as_written: "Callable[[], pa.RecordBatch] | None" = None
    """For a reader that parsed numbers itself: the same cells as text."""
    last_row: Sequence[str] = ()
    """In the last block of a text file or a sheet: all cells of its last row, whether they are read or not."""
    described: Callable[[int], str] | None = None
    """For a table in several parts, whose places count through them all: where the row of a place is."""

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: slice) -> "Block":
        if isinstance(self.cells, dict):
            cells = {name: column[rows] for name, column in self.cells.items()}
        else:
            cells = self.cells[rows]
        whole = self.as_written
        return replace(self, cells=cells, places=self.places[rows], as_written=whole and (lambda: whole()[rows]))

    def locate(self, row: int) -> str:
        """For a refusal."""
        place = self.places[row]
        if self.described:
            return self.described(place)
        return f"{self.noun} {private(quoted(place)) if isinstance(place, str) else place}"


@dataclass(frozen=True)
class Chunk:
    """A part of a file that is not yet decoded."""

    decode: Callable[[], Block | None]
    """Safe on any thread. It gives None for a part without rows."""
    count: Callable[[], int]
    """The number of rows, found more cheaply than by decoding."""
    share: float


@dataclass(frozen=True)
class Contents:
    """An opened file that has at least one row."""

    format: str
    columns: Sequence[Column]
    chunks: Callable[[Wanted], Iterator[Chunk]]
    rows: int | None = None
    """If it is known without reading them."""
    samples: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The first cells of the columns that hold text or media."""
    indexes: Sequence[str] = ()
    """The columns that the file itself declares to be an index."""
    class_folders: Sequence[str] | None = None
    """For a zip of images, the names of its class folders, sorted."""
    folder: Folder | None = None
    """For a table in a zip of images, where its paths lead."""
    options: DataOptions | None = None
    """The request's options, completed by the format's own naming conventions."""
    found_under: Sequence[str] = ()
    """The names of the folders, file, sheet or array that the rows are in, of which one may be their split's."""
    types: Mapping[str, str] = field(default_factory=dict)
    """In a format that declares them: what each column holds, in words that are alike for types that are read alike."""
    omitted_keys: Collection[str] = ()
    """The columns that some of the first JSON records have no key for."""


def counted(first: int, rows: int) -> NDArray[np.int64]:
    """The `places` of rows that are numbered without a gap."""
    return np.arange(first, first + rows, dtype=np.int64)


def ready(block: Block) -> Chunk:
    """The chunk of a format that can only be decoded in order."""
    return Chunk(lambda: block, block.__len__, block.share)


def passed_over(rows: int) -> Chunk:
    """The chunk that stands for rows before `Wanted.start`."""
    return Chunk(lambda: None, lambda: rows, share=0)
