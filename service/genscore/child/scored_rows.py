"""Scored rows: the columns that scoring keeps for each row, in an Arrow stream on disk.

Classes, slices and groups are kept as text, so that the files of several shards can be read as one. They are read
back a column at a time, which keeps memory low however many columns there are.
"""

import json
import mmap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.row_columns import NO_ANSWER, Columns, recoded, to_batch, to_numpy
from genscore.contract.plan import TaskPlan


def slice_column(name: str) -> str:
    return f"slice:{name}"


class RowWriter:
    def __init__(self, file: BinaryIO | pa.NativeFile) -> None:
        self._file = file
        self._stream: pa.RecordBatchStreamWriter | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        self._stream = self._stream or pa.ipc.new_stream(self._file, batch.schema)
        self._stream.write_batch(batch)
        self._no_rows = batch.slice(0, 0)

    def finish(self, counts: Counter[str], notes: Sequence[str]) -> None:
        """End the file with what scoring saw beside the rows. A shard past the last row leaves its file empty."""
        if self._stream:
            self._stream.write_batch(self._no_rows, {"counts": json.dumps(counts), "notes": json.dumps(notes)})
            self._stream.close()


class ScoredRows:
    """One stage's rows, from its files in their order."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._maps = [_mapped(path) for path in paths if path.stat().st_size]
        self._batches: list[pa.RecordBatch] = []
        self._kept: NDArray[np.bool_] | None = None
        self._chunked: dict[str, pa.ChunkedArray] = {}
        self.labeller: TaskPlan | None = None
        """For a task whose labels cannot name their classes: the plan of the baseline that gave them."""
        self.counts: Counter[str] = Counter()
        notes: set[str] = set()
        for mapped in self._maps:
            for batch, metadata in pa.ipc.open_stream(pa.py_buffer(mapped)).iter_batches_with_custom_metadata():
                if metadata:
                    self.counts.update(json.loads(metadata["counts"]))
                    notes.update(json.loads(metadata["notes"]))
                else:
                    self._batches.append(batch)
                self._release(mapped)
        self.notes = sorted(notes)

    @classmethod
    def in_memory(cls, columns: Columns) -> "ScoredRows":
        rows = cls([])
        rows._batches.append(to_batch(columns))
        return rows

    def only(self, kept: NDArray[np.bool_]) -> Self:
        rows = copy(self)
        rows._kept, rows._chunked = kept, {}
        return rows

    def with_columns(self, make: Callable[[slice], Columns]) -> "ScoredRows":
        """With further columns, which are made for one block of rows at a time, and kept in memory."""
        rows, start = copy(self), 0
        rows._batches, rows._chunked = [], {}
        for batch in self._batches:
            columns = make(slice(start, start + len(batch)))
            rows._batches.append(to_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | columns))
            start += len(batch)
        return rows

    def __len__(self) -> int:
        return sum(map(len, self._batches)) if self._kept is None else int(np.count_nonzero(self._kept))

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @property
    def names(self) -> list[str]:
        return list(self._batches[0].schema.names)

    @property
    def slice_names(self) -> list[str]:
        return [name for name in self.names if name.startswith(slice_column(""))]

    @property
    def has_slices(self) -> bool:
        return bool(self.slice_names)

    def arrays(self, name: str) -> Iterator[tuple[slice, pa.Array]]:
        """A column in parts, each with its place among the rows."""
        start = read = 0
        for batch in self._batches:
            array = batch[name] if self._kept is None else batch[name].filter(self._kept[read : read + len(batch)])
            if len(array):
                yield slice(start, start + len(array)), array
            start, read = start + len(array), read + len(batch)
            self._release(*self._maps)

    def places(self) -> Iterator[slice]:
        """Where its blocks lie, each of which was small enough to be scored at once."""
        return (place for place, _ in self.arrays(self.names[0]))

    def blocks(self, name: str) -> Iterator[tuple[slice, NDArray[Any]]]:
        """As `arrays`, for a column of numbers."""
        return ((place, to_numpy(array)) for place, array in self.arrays(name))

    def numbers(self, name: str) -> NDArray[Any]:
        first = to_numpy(self._batches[0][name])
        column = np.empty((len(self), *first.shape[1:]), first.dtype)
        for place, block in self.blocks(name):
            column[place] = block
        return column

    def categories(self, name: str) -> Categories:
        """A column of text, with one code for each distinct text."""
        codes = np.empty(len(self), np.int32)
        known: dict[str, int] = {}
        for place, array in self.arrays(name):
            renumbered = [known.setdefault(text, len(known)) for text in array.dictionary.to_pylist()]
            indices = array.indices.fill_null(NO_ANSWER) if array.null_count else array.indices
            codes[place] = recoded(to_numpy(indices), renumbered)
        return Categories(codes, list(known))

    def part(self, name: str, place: slice) -> pa.ChunkedArray:
        """Some rows of a column, as they were written."""
        self._release(*self._maps)
        if name not in self._chunked:
            self._chunked[name] = pa.chunked_array([array for _, array in self.arrays(name)])
        return self._chunked[name][place]

    def block(self, name: str, place: slice) -> NDArray[Any]:
        """As `part`, for a column of numbers."""
        return to_numpy(self.part(name, place).combine_chunks())

    @staticmethod
    def _release(*maps: mmap.mmap) -> None:
        """Pages that have been read would count as memory in use. They come back if they are read again."""
        for mapped in maps:
            mapped.madvise(mmap.MADV_DONTNEED)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
