"""What a reader hands over: the file's columns, and blocks of cells that are not yet converted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets.interface import Column, Layout
from genscore.child.datasets.numerals import Mark
from genscore_schemas.options import Options

Cells: TypeAlias = "pa.Array | NDArray[Any]"
"""One column of a block. A numpy array of objects holds whatever JSON or a spreadsheet had in each cell."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read. One may be among both `numbers` and `texts`."""

    label: str
    numbers: Sequence[str]
    texts: Sequence[str]
    channels: int | None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.texts]))


@dataclass(frozen=True)
class Block:
    """One or more consecutive rows."""

    cells: "pa.RecordBatch | dict[str, NDArray[Any]]"
    locate: Callable[[int], str]
    share: float | None
    mark: Mark | None = None
    """The decimal mark of numbers that are written as text, where the file settles it."""
    points_may_group: bool = False
    """Whether 1.234 is as doubtful as 1,234 while there is no `mark`."""
    as_written: "Callable[[], pa.RecordBatch] | None" = None
    """For a reader that parsed numbers itself: the same cells as text."""


Chunk: TypeAlias = Callable[[], Block | None]


@dataclass(frozen=True)
class Contents:
    """An opened file that has at least one row."""

    format: str
    columns: Sequence[Column]
    chunks: Callable[[Wanted], Iterator[Chunk]]
    layout: Layout = "table"
    indexes: Sequence[str] = ()
    """The columns that the file itself declares to be an index."""
    class_folders: Sequence[str] | None = None
    """For a zip of images, the names of its class folders, sorted."""
    options: Options | None = None
    """The request's options, completed by the format's own naming conventions."""


def numbered(noun: str, numbers: Sequence[int]) -> Callable[[int], str]:
    """A `Block.locate` for rows that have these numbers."""
    return lambda row: f"{noun} {numbers[row]}"


def ready(block: Block) -> Chunk:
    """The chunk of a format that can only be decoded in order."""
    return lambda: block
