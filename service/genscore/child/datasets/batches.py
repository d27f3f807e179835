"""Turn a block of raw cells into the batch that a selection asks for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import cells, checks, numerals
from genscore.child.datasets.blocks import Block, Cells, Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Batch, Categories, Column, Selection, Tensor
from genscore.errors import quoted

# Arrow joins these into one matrix without loss, as long as the values are below 2**53.
_MATRIX_TYPES = frozenset(
    {pa.float32(), pa.float64(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32()}
)


def wanted(selection: Selection, label: Column) -> Wanted:
    numbers: list[Column] = []
    texts = list(selection.annotations)
    for tensor in selection.tensors:
        (texts if tensor.dtype.kind == "O" else numbers).extend(tensor.columns)
    (numbers if selection.numeric_label else texts).append(label)
    channels = next((tensor.channels for tensor in selection.tensors if tensor.channels), None)
    return Wanted(label.name, [column.name for column in numbers], [column.name for column in texts], channels)


def to_batch(file: DatasetFile, block: Block, selection: Selection, label: Column, columns: Wanted) -> Batch:
    written = _written_numbers(block, columns)
    block = replace(block, mark=block.mark or numerals.settled_mark(written))
    if block.mark == ",":
        file.notes.add("Numbers were read with a decimal comma.")
    if separator := numerals.thousands_separator(written, block.mark):
        file.notes.add(f"Numbers were read with {separator!r} as a thousands separator.")
    converter = Converter(file, block)
    # Labels come first: a row of units or totals is best explained by its missing label.
    answers = converter.labels(label, selection.numeric_label)
    return Batch(
        tensors=tuple(converter.tensor(tensor) for tensor in selection.tensors),
        labels=answers,
        annotations=tuple(converter.annotation(column) for column in selection.annotations),
        locate=block.locate,
        share=block.share,
    )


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

    def labels(self, column: Column, numeric: bool) -> Categories | NDArray[np.float64]:
        with self.flat_cells(column) as flat:
            if math.prod(column.shape) != 1:
                self.file.notes.add(f"The one-hot labels in {quoted(column.name)} were read as class indices.")
                return checks.from_one_hot(cells.numbers(flat, self.block), math.prod(column.shape), numeric)
            if numeric:
                return checks.targets(cells.numbers(flat, self.block))
            return checks.classes(self._with_points(cells.categories(flat)))

    def annotation(self, column: Column) -> Categories:
        with self.flat_cells(column) as flat:
            return self._with_points(cells.categories(flat))

    def tensor(self, tensor: Tensor) -> NDArray[Any]:
        if tensor.channels:
            (images,) = tensor.columns
            tensor = replace(tensor, columns=(Column(images.name, (*images.shape[:2], tensor.channels)),))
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
        values = np.asarray(table.to_tensor(null_to_nan=True))
        with np.errstate(all="ignore"):
            result = values.astype(tensor.dtype, copy=not values.flags.writeable)
            for index in _doubtful_columns(values, result):
                result[:, [index]] = self._column(tensor.columns[index], tensor.dtype, as_written=True)
        return result

    def _column(self, column: Column, dtype: np.dtype[Any], as_written: bool = False) -> NDArray[Any]:
        """As `[rows, width]`."""
        values: NDArray[Any]
        with self.flat_cells(column, as_written) as flat:
            if dtype.kind == "O":
                text = cells.categories(flat)
                values = cells.objects(text.values)[text.codes]
            else:
                values = checks.cast(cells.numbers(flat, self.block), dtype)
        return values.reshape(len(self.block.cells[column.name]), math.prod(column.shape))

    def _with_points(self, text: Categories) -> Categories:
        if self.block.mark != ",":
            return text
        return cells.merged(text.codes, [numerals.respelled(value, ",") or value for value in text.values])

    @contextmanager
    def flat_cells(self, column: Column, as_written: bool = False) -> Iterator[Cells]:
        """The column's flat cells. A complaint about one of them becomes a refusal that says where it is."""
        table = self.block.as_written() if as_written and self.block.as_written else self.block.cells
        try:
            yield cells.flattened(table[column.name], column)
        except cells.CellError as error:
            place = self.block.locate(error.index // max(math.prod(column.shape), 1))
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
    low, high = checks.safe_range(result.dtype)
    to_float = result.dtype.kind == "f"
    if low <= np.fmin.reduce(values, None) and np.fmax.reduce(values, None) <= high and to_float:
        return np.empty(0, np.intp)
    outside = (values < low) | (values > high)
    if not to_float:
        return np.flatnonzero((outside | (values != result)).any(axis=0))
    has_decimals = (np.abs(values - np.trunc(values)) > 0).any(axis=0)
    return np.flatnonzero((outside.any(axis=0) & ~has_decimals) | np.isinf(result).any(axis=0))
