"""Scored rows: the columns that scoring keeps for each row, in an Arrow stream on disk.

Classes, slices and groups are kept as text, so that the files of several children can be read as one. They are read
back a column at a time, which keeps memory low however many columns there are.
"""

import json
import mmap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Categories

NO_ANSWER = -1
"""The code of a row without a prediction."""

Values = NDArray[Any] | Categories
Columns = dict[str, Values]


def slice_column(name: str) -> str:
    return f"slice {name}"


def sliced(values: Values, part: slice) -> Values:
    return Categories(values.codes[part], values.values) if isinstance(values, Categories) else values[part]


def concatenated(parts: Sequence[Any]) -> Values:
    """A text that is in several parts keeps a code for each of them."""
    if not isinstance(parts[0], Categories):
        return np.concatenate(parts)
    codes: list[NDArray[np.int32]] = []
    texts: list[str] = []
    for part in map(_compact, parts):
        codes.append(np.add(part.codes, len(texts), dtype=np.int32))
        texts += part.values
    return Categories(np.concatenate(codes), texts)


def to_arrow(values: Values) -> pa.Array:
    if not isinstance(values, Categories):
        return pa.array(values)
    values = _compact(values)
    codes = values.codes.astype(np.int32, copy=False)
    unanswered = codes == NO_ANSWER
    texts = pa.array(values.values, pa.string())
    return pa.DictionaryArray.from_arrays(codes, texts, mask=unanswered if unanswered.any() else None, safe=False)


class RowWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stream: pa.RecordBatchStreamWriter | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        self._stream = self._stream or pa.ipc.new_stream(self._file, batch.schema)
        self._stream.write_batch(batch)
        self._no_rows = batch.slice(0, 0)

    def finish(self, counts: Counter[str], notes: Sequence[str]) -> None:
        """End the file with what scoring saw beside the rows."""
        assert self._stream
        self._stream.write_batch(self._no_rows, {"counts": json.dumps(counts), "notes": json.dumps(notes)})
        self._stream.close()


class ScoredRows:
    """One stage's rows, from its files in their order."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.rows = 0
        self.counts: Counter[str] = Counter()
        notes: set[str] = set()
        for batch, metadata in self._read():
            self.rows += len(batch)
            self.columns: list[str] = batch.schema.names
            if metadata:
                self.counts.update(json.loads(metadata["counts"]))
                notes.update(json.loads(metadata["notes"]))
        self.notes = sorted(notes)

    def blocks(self, name: str) -> Iterator[tuple[slice, NDArray[Any]]]:
        """A column of numbers in parts, each with its place among the rows."""
        for place, array in self._arrays(name):
            yield place, array.to_numpy(zero_copy_only=False)

    def numbers(self, name: str) -> NDArray[Any]:
        _, first = next(self.blocks(name))
        column = np.empty((self.rows, *first.shape[1:]), first.dtype)
        for place, block in self.blocks(name):
            column[place] = block
        return column

    def categories(self, name: str) -> Categories:
        """A column of text, with one code for each distinct text."""
        codes = np.empty(self.rows, np.int32)
        known: dict[str, int] = {}
        for place, array in self._arrays(name):
            renumbered = [known.setdefault(text, len(known)) for text in array.dictionary.to_pylist()]
            indices = array.indices.fill_null(NO_ANSWER) if array.null_count else array.indices
            codes[place] = recoded(indices.to_numpy(), renumbered)
        return Categories(codes, list(known))

    def _arrays(self, name: str) -> Iterator[tuple[slice, pa.Array]]:
        start = 0
        for batch, _ in self._read():
            if len(batch):
                yield slice(start, start + len(batch)), batch[name]
            start += len(batch)

    def _read(self) -> Iterator[tuple[pa.RecordBatch, Any]]:
        for path in self._paths:
            with path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            for batch, metadata in pa.ipc.open_stream(pa.py_buffer(mapped)).iter_batches_with_custom_metadata():
                yield batch, metadata
                mapped.madvise(mmap.MADV_DONTNEED)  # or the pages that were read would count as memory in use


def recoded(codes: NDArray[np.integer], new_codes: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int32]:
    """`new_codes[codes]`, except that NO_ANSWER stays."""
    return np.asarray(np.append(new_codes, NO_ANSWER).astype(np.int32)[codes])


def _compact(column: Categories) -> Categories:
    """Without the texts that no row has, where those would outnumber the rows."""
    if len(column.values) <= len(column.codes):
        return column
    used = np.unique(column.codes[column.codes != NO_ANSWER])
    codes = np.where(column.codes == NO_ANSWER, NO_ANSWER, np.searchsorted(used, column.codes))
    return Categories(codes, [column.values[code] for code in used.tolist()])
