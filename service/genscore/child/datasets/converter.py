"""Turn the raw cells of a block into numbers, text or pixels, and say where a cell is that cannot be used."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import casting, cells, lists, numerals
from genscore.child.datasets.blocks import Block, Cells, Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Categories, Column, Tensor, Values
from genscore.child.datasets.pictures import Pictures, paths
from genscore.errors import quoted

# Arrow joins these into one matrix without loss, as long as the values are below 2**53.
_MATRIX_TYPES = frozenset(
    {pa.float32(), pa.float64(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32()}
)


def with_decimal_mark(file: DatasetFile, block: Block, columns: Wanted) -> Block:
    """The block with its decimal mark settled by its own numbers, unless the reader has settled it."""
    written = _written_numbers(block, columns)
    mark = block.mark or numerals.settled_mark(written)
    if mark == ",":
        file.notes.add("Numbers were read with a decimal comma.")
    if separator := numerals.thousands_separator(written, mark):
        file.notes.add(f"Numbers were read with {separator!r} as a thousands separator.")
    return replace(block, mark=mark)


def _written_numbers(block: Block, columns: Wanted) -> list[pa.Array]:
    """The numeric columns that hold text."""
    names = columns.numbers
    if not isinstance(block.cells, dict):
        schema = block.cells.schema
        texts = {name for name, kind in zip(schema.names, schema.types, strict=True) if kind not in _MATRIX_TYPES}
        names = [name for name in names if name in texts]
    written = (cells.written_text(block.cells[name]) for name in names)
    return [text for text in written if text is not None]


@dataclass(frozen=True)
class Converter:
    file: DatasetFile
    block: Block
    pictures: Pictures

    def annotation(self, column: Column) -> Categories:
        with self.flat_cells(column) as flat:
            return self.categories(flat)

    def numbers_or_text(self, column: Column) -> Values:
        with self.flat_cells(column) as flat:
            with suppress(cells.CellError):
                return self.numbers(flat, column).astype(np.float64, copy=False)
            return self.categories(flat)

    def tensor(self, tensor: Tensor) -> NDArray[Any]:
        if tensor.ragged:
            return self._ragged(tensor.columns[0], tensor.dtype)
        if len(tensor.columns) == 1 and tensor.columns[0].holds == "pictures":
            return self._pictures(tensor.columns[0], tensor)
        joined = self._matrix(tensor)
        if joined is None:
            parts = [self._column(column, tensor.dtype) for column in tensor.columns]
            joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        if tensor.dtype.kind == "f" and joined.size and np.isnan(joined.min()):
            self.file.notes.add("Missing numbers (empty cells, NA and the like) reach the model as NaN.")
        if len(tensor.columns) == 1:
            joined = joined.reshape(len(joined), *tensor.columns[0].shape)
        return np.ascontiguousarray(joined)

    def _matrix(self, tensor: Tensor) -> NDArray[Any] | None:
        """The fast way, for a table whose columns are plain numbers; only doubtful columns are looked at singly."""
        if isinstance(self.block.cells, dict) or tensor.dtype.kind == "O" or any(c.shape for c in tensor.columns):
            return None
        table = self.block.cells.select([column.name for column in tensor.columns])
        if not _MATRIX_TYPES.issuperset(table.schema.types):
            return None
        values = np.asarray(table.to_tensor(null_to_nan=True, row_major=False))
        with np.errstate(all="ignore"):
            result = values.astype(tensor.dtype, order="C")
            for index in _doubtful_columns(values, result):
                result[:, [index]] = self._column(tensor.columns[index], tensor.dtype, as_written=True)
        return result

    def _column(self, column: Column, dtype: np.dtype[Any], as_written: bool = False) -> NDArray[Any]:
        """As `[rows, width]`."""
        with self.flat_cells(column, as_written) as flat:
            values = self._typed(flat, column, dtype)
        return values.reshape(len(self.block), len(values) // len(self.block))

    def _ragged(self, column: Column, dtype: np.dtype[Any]) -> NDArray[np.object_]:
        with self.ragged_cells(column) as (flat, lengths):
            values = self._typed(flat, column, dtype)
        ends = np.cumsum(lengths).tolist()
        return cells.objects([values[start:end] for start, end in pairwise([0, *ends])])

    def _pictures(self, column: Column, tensor: Tensor) -> NDArray[Any]:
        stack = self.pictures.stack(column, self.block, tensor.pixels or self.pictures.by_the_options(column))
        with self.located(column, lambda index: index // stack[0].size):
            return casting.cast(stack.reshape(-1), tensor.dtype).reshape(stack.shape)

    def _typed(self, flat: Cells, column: Column, dtype: np.dtype[Any]) -> NDArray[Any]:
        if dtype.kind != "O":
            return casting.cast(self.numbers(flat, column), dtype)
        text = cells.categories(flat)
        return np.take(cells.objects(text.values), text.codes)

    def numbers(self, flat: Cells, column: Column) -> NDArray[Any]:
        """Flat cells as numbers. A program wrote those in a list, so the file's decimal mark does not apply there."""
        if column.ragged:
            return cells.numbers(flat, mark=None, points_may_group=False)
        return cells.numbers(flat, self.block.mark, self.block.points_may_group)

    def categories(self, flat: Cells) -> Categories:
        """Flat cells as text, in which a decimal comma has become a point."""
        text = cells.categories(flat)
        if self.block.mark != ",":
            return text
        return cells.merged(text.codes, [numerals.respelled(value, ",") or value for value in text.values])

    @contextmanager
    def flat_cells(self, column: Column, as_written: bool = False) -> Iterator[Cells]:
        """All values of a column whose rows have one shape, for use within `located`. Pictures give their paths."""
        if column.holds == "pictures":
            with self.located(column):
                yield paths(self.block, column)
            return
        table = self.block.as_written() if as_written and self.block.as_written else self.block.cells
        with self.located(column):
            unpacked = lists.unpacked(table[column.name], column)
        with self.located(column, lambda index: index // max(math.prod(column.shape), 1)):
            yield lists.flattened(unpacked, column.shape)

    @contextmanager
    def ragged_cells(self, column: Column) -> Iterator[tuple[Cells, NDArray[np.int64]]]:
        """All values of a column of lists, and how many each row has, for use within `located`."""
        with self.located(column):
            unpacked = lists.unpacked(self.block.cells[column.name], column)
            lengths = lists.lengths(unpacked)
            if (row := cells.first(lengths < 0)) is not None:
                raise cells.CellError(row, "it holds no list", "Give the row its list, or remove the row.")
        with self.located(column, lambda index: int(np.searchsorted(np.cumsum(lengths), index, "right"))):
            yield lists.joined(unpacked), lengths

    @contextmanager
    def located(self, column: Column, row_of: Callable[[int], int] = int) -> Iterator[None]:
        """Turn a complaint about one of the column's values into a refusal that says where it is."""
        try:
            yield
        except cells.CellError as error:
            place = self.block.locate(row_of(error.index))
            predicate = f"cannot be used at {place}, column {quoted(column.name)}: {error.reason}"
            raise self.file.refusal(predicate, error.hint, error.code) from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
            raise self.file.refusal(
                f"has values of a kind that cannot be used in column {quoted(column.name)}",
                "Save the column as numbers or text, or leave it out with ignore.",
                "input_mismatch",
            ) from None


def _doubtful_columns(values: NDArray[Any], result: NDArray[Any]) -> NDArray[np.intp]:
    """Those in which the cast may have done more than round decimals."""
    low, high = casting.safe_range(result.dtype)
    to_float = result.dtype.kind == "f"
    if low <= np.fmin.reduce(values, None) and np.fmax.reduce(values, None) <= high and to_float:
        return np.empty(0, np.intp)
    outside = (values < low) | (values > high)
    if not to_float:
        return np.flatnonzero((outside | (values != result)).any(axis=0))
    has_decimals = (np.abs(values - np.trunc(values)) > 0).any(axis=0)
    return np.flatnonzero((outside.any(axis=0) & ~has_decimals) | np.isinf(result).any(axis=0))
