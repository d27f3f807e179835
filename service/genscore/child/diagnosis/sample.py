"""Read the holdout once more, and keep only the sampled rows of each plain column."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from operator import call

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import Categories, Column, Converter, Dataset, Values, Wanted
from genscore.child.datasets.cells import CellError
from genscore.child.runtime.streams import Workers
from genscore.errors import GenscoreError

LONGEST_VALUE = 100
"""A longer text is no category that anybody would filter by, and would only take memory."""


def read_sample(
    dataset: Dataset, columns: Sequence[Column], rows: NDArray[np.integer], workers: Workers
) -> dict[str, pa.Array]:
    """The cells of `rows`, which are in rising order: as numbers, or as text where some cell is no number."""
    numbers = [column.name for column in columns if column.holds == "numbers"]
    texts = [column.name for column in (*columns, dataset.label) if column.name not in numbers]
    chunks = dataset.chunks(Wanted(dataset.label.name, numbers, texts), partial(_numbers_or_text, columns))
    parts: dict[str, list[pa.Array]] = defaultdict(list)
    start = 0
    for chunk in filter(None, workers.in_order(call, chunks, ahead=1)):
        first = next(iter(chunk.values()))
        end = start + len(first.codes if isinstance(first, Categories) else first)
        wanted = rows[np.searchsorted(rows, start) : np.searchsorted(rows, end)] - start
        for name, values in chunk.items():
            parts[name].append(_taken(values, wanted))
        start = end
    joined = {name: _joined(arrays) for name, arrays in parts.items()}
    return {name: cells for name, cells in joined.items() if len(cells) == len(rows)}  # or a chunk could not read it


def _numbers_or_text(columns: Sequence[Column], converter: Converter) -> dict[str, Values]:
    """No cell is refused. A column that is neither, such as one of records, is left out."""
    found: dict[str, Values] = {}
    for column in columns:
        with suppress(GenscoreError), converter.flat_cells(column) as flat:
            try:
                found[column.name] = converter.numbers(flat, column).astype(np.float64, copy=False)
            except CellError:
                found[column.name] = converter.categories(flat)
    return found


def _taken(values: Values, rows: NDArray[np.integer]) -> pa.Array:
    if not isinstance(values, Categories):
        return pa.array(values[rows])
    texts = (values.values[code].strip() for code in values.codes[rows].tolist())
    return pa.array([text if len(text) <= LONGEST_VALUE else None for text in texts], pa.string())


def _joined(arrays: Sequence[pa.Array]) -> pa.Array:
    if len({array.type for array in arrays}) > 1:
        arrays = [array if array.type == pa.string() else _as_text(array) for array in arrays]
    return pa.concat_arrays(arrays)


def _as_text(numbers: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_nan(numbers), "", pc.cast(numbers, pa.string()))
