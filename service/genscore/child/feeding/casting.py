"""Cut a model's inputs from a block and cast them to its types, refusing any change beyond the rounding of decimals."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Column, Converter, cells
from genscore.child.datasets.blocks import Cells
from genscore.child.datasets.cells import CellError, first
from genscore.child.feeding.pixels import image_stack, placed_images
from genscore.contract.feeds import Pixels
from genscore.errors import blamed

_EXACT_IN_FLOAT64 = 2**53


@dataclass(frozen=True)
class Tensor:
    """An array to cut from each block.

    One column gives `[rows, *column.shape]`; several are flattened and joined into `[rows, width]`.
    """

    columns: tuple[Column, ...]
    dtype: np.dtype[Any]
    """Any numpy number or bool type, or `object` for Python strings."""
    pixels: Pixels | None = None
    """For one column of images, which then gives `[rows, *pixels.shape(column.shape)]`."""
    ragged: bool = False
    """For one column of lists, which then gives `[rows]` of objects: each a flat array of its own length."""
    missing_as: str = "NaN"
    """What the model gets for a missing number, as the note tells it."""


def to_array(converter: Converter, tensor: Tensor) -> NDArray[Any]:
    """C-contiguous."""
    column, *others = tensor.columns
    if tensor.ragged:
        return _ragged(converter, column, tensor.dtype)
    if tensor.pixels and tensor.pixels.is_for_boxes:
        return placed_images(converter, column, tensor.pixels)
    if column.holds == "images" and not others:
        return _images(converter, column, tensor)
    joined = _matrix(converter, tensor)
    if joined is None:
        parts = [_column(converter, each, tensor.dtype) for each in tensor.columns]
        joined = np.concatenate(parts, axis=1) if others else parts[0]
    if tensor.dtype.kind == "f" and joined.size and np.isnan(joined.min()):
        converter.file.notes.add(
            f"Missing numbers (empty cells, NA and the like) reach the model as {tensor.missing_as}."
        )
    return np.ascontiguousarray(joined if others else joined.reshape(len(joined), *column.shape))


def _matrix(converter: Converter, tensor: Tensor) -> NDArray[Any] | None:
    """The fast way, for a table whose columns are plain numbers; only doubtful columns are looked at singly."""
    table = converter.block.cells
    if isinstance(table, dict) or tensor.dtype.kind == "O" or any(column.shape for column in tensor.columns):
        return None
    table = table.select([column.name for column in tensor.columns])
    if not cells.MATRIX_TYPES.issuperset(table.schema.types):
        return None
    values = np.asarray(table.to_tensor(null_to_nan=True, row_major=False))
    with np.errstate(all="ignore"):
        result = values.astype(tensor.dtype, order="C")
        for index in _doubtful_columns(values, result):
            result[:, [index]] = _column(converter, tensor.columns[index], tensor.dtype, as_written=True)
    return result


def _doubtful_columns(values: NDArray[Any], result: NDArray[Any]) -> NDArray[np.intp]:
    """Those in which the cast may have done more than round decimals."""
    low, high = _safe_range(result.dtype)
    to_float = result.dtype.kind == "f"
    if low <= np.fmin.reduce(values, None) and np.fmax.reduce(values, None) <= high and to_float:
        return np.empty(0, np.intp)
    outside = (values < low) | (values > high)
    if not to_float:
        return np.flatnonzero((outside | (values != result)).any(axis=0))
    has_decimals = (np.abs(values - np.trunc(values)) > 0).any(axis=0)
    return np.flatnonzero((outside.any(axis=0) & ~has_decimals) | np.isinf(result).any(axis=0))


def _column(converter: Converter, column: Column, dtype: np.dtype[Any], as_written: bool = False) -> NDArray[Any]:
    """As `[rows, width]`."""
    with converter.flat_cells(column, as_written) as flat:
        values = _typed(converter, flat, column, dtype)
    rows = len(converter.block)
    return values.reshape(rows, len(values) // rows)


def _ragged(converter: Converter, column: Column, dtype: np.dtype[Any]) -> NDArray[np.object_]:
    with converter.ragged_cells(column) as (flat, lengths):
        values = _typed(converter, flat, column, dtype)
    ends = np.cumsum(lengths).tolist()
    return cells.objects([values[start:end] for start, end in pairwise([0, *ends])])


def _images(converter: Converter, column: Column, tensor: Tensor) -> NDArray[Any]:
    stack = image_stack(converter, column, tensor.pixels or Pixels(channels=column.shape[2]))
    with converter.located(column, lambda index: index // stack[0].size):
        return _cast(stack.reshape(-1), tensor.dtype).reshape(stack.shape)


def _typed(converter: Converter, flat: Cells, column: Column, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind != "O":
        return _cast(converter.numbers(flat, column), dtype)
    if not isinstance(flat, np.ndarray) and pa.types.is_timestamp(flat.type) and flat.type.tz not in (None, "UTC"):
        flat = flat.cast(pa.string())  # as local time with its offset, so that a midnight stays in its day
    text = cells.categories(flat)
    return np.take(cells.objects(text.values), text.codes)


def _safe_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Every integer in this range survives both float64 and `dtype`."""
    if dtype.kind == "f":
        bound = min(2 ** (np.finfo(dtype).nmant + 1), _EXACT_IN_FLOAT64 - 1)
        return -bound, bound
    low, high = _integer_range(dtype)
    return max(low, 1 - _EXACT_IN_FLOAT64), min(high, _EXACT_IN_FLOAT64 - 1)


def _integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`values` is flat; if it holds objects, they are integers and NaN."""
    widens = values.itemsize < dtype.itemsize and np.can_cast(values.dtype, dtype)
    if values.dtype == dtype or values.dtype.kind == "b" or widens:
        return values.astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        return _to_float(values, dtype) if dtype.kind == "f" else _to_integer(values, dtype)


def _to_float(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    result = values.astype(dtype)
    large = np.flatnonzero(np.abs(result) >= _safe_range(dtype)[1])
    if (index := first(np.isinf(result[large]) & (np.abs(values[large]) != np.inf))) is not None:
        raise CellError(
            int(large[index]),
            f"{values[large[index]]} is too large for the model's {dtype} input",
            "Correct the cell, or scale the column as in training.",
        )
    # Python compares an integer with a float exactly; numpy would round the integer first.
    if values.dtype.kind != "f" and (index := first(result[large].astype(object) != values[large])) is not None:
        at = int(large[index])
        raise CellError(
            at,
            f"the integer {values[at]} would become {int(result[at])} in the model's {dtype} input",
            f"If it is an identifier, leave it out with {blamed('ignore')}. If rounding is fine, "
            f"save the column as {dtype}.",
        )
    return result


def _to_integer(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    hint = "Correct the cell, or prepare the column as in training."
    if values.dtype.kind in "fO":
        if (index := first(values != values)) is not None:
            raise CellError(index, f"the value is missing, which the model's {dtype} input cannot express", hint)
        if values.dtype.kind == "f":
            values = values.astype(np.float64, copy=False)
            if (index := first(values != np.trunc(values))) is not None:
                raise CellError(index, f"{values[index]} is not a whole number, but the model takes {dtype}", hint)
    low, high = _integer_range(dtype)
    if (index := first((values < low) | (values >= high + 1))) is not None:
        raise CellError(index, f"{str(values[index]).removesuffix('.0')} does not fit the model's {dtype} input", hint)
    return values.astype(dtype)
