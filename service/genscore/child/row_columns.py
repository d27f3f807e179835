"""A column of some rows, as numbers, as numbered texts or as Arrow's own array."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Categories

NO_ANSWER = -1
"""The code where there is no prediction, or no label to score."""

Columns = dict[str, Any]
"""By name: each an array with the rows on its first axis, `Categories`, or a `pyarrow.Array`."""


def sliced(values: Any, part: slice | NDArray[np.intp]) -> Any:
    return Categories(values.codes[part], values.values) if isinstance(values, Categories) else values[part]


def concatenated(parts: Sequence[Any]) -> Any:
    """A text that is in several parts keeps a code for each of them."""
    if isinstance(parts[0], pa.Array):
        return pa.concat_arrays(parts)
    if isinstance(parts[0], np.ndarray):
        widest = max(part.shape[1:2] for part in parts)
        return np.concatenate([padded(part, *widest) if widest else part for part in parts])
    codes: list[NDArray[np.int32]] = []
    texts: list[str] = []
    for part in map(_compact, parts):
        codes.append(np.add(part.codes, len(texts), dtype=np.int32))
        texts += part.values
    return Categories(np.concatenate(codes), texts)


def padded(codes: NDArray[Any], width: int) -> NDArray[Any]:
    """Rows of token labels are only as wide as the longest among them."""
    missing = width - codes.shape[1]
    return np.pad(codes, [(0, 0), (0, missing)], constant_values=NO_ANSWER) if missing else codes


def recoded(codes: NDArray[np.integer], new_codes: Sequence[int] | NDArray[np.integer]) -> NDArray[np.int32]:
    """`new_codes[codes]`, except that NO_ANSWER stays."""
    if np.array_equal(new_codes, range(len(new_codes))):
        return codes.astype(np.int32, copy=False)
    return np.asarray(np.append(new_codes, NO_ANSWER).astype(np.int32).take(codes))


def to_batch(columns: Columns) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(to_arrow, columns.values())), list(columns))


def to_arrow(values: Any) -> pa.Array:
    if isinstance(values, Categories):
        values = _compact(values)
        codes = values.codes.astype(np.int32, copy=False)
        unanswered = codes == NO_ANSWER
        indices = pa.array(codes, mask=unanswered if unanswered.any() else None)
        return pa.DictionaryArray.from_arrays(indices, pa.array(values.values, pa.string()), safe=False)
    if not isinstance(values, np.ndarray):
        return values
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), math.prod(values.shape[1:]))
    return pa.array(values, pa.string() if values.dtype.kind == "O" else None)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    if pa.types.is_fixed_size_list(array.type):
        return to_numpy(array.flatten()).reshape(len(array), -1)
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _compact(column: Categories) -> Categories:
    """Without the texts that no row has, where those would outnumber the rows."""
    return column if len(column.values) <= len(column.codes) else without_unused_texts(column)


def without_unused_texts(column: Categories) -> Categories:
    used = np.unique(column.codes[column.codes != NO_ANSWER])
    codes = np.where(column.codes == NO_ANSWER, NO_ANSWER, np.searchsorted(used, column.codes))
    return Categories(codes.astype(column.codes.dtype), [column.values[code] for code in used.tolist()])
