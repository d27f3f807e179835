"""Read some columns of a dataset once more, for some of its rows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from operator import call

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import Categories, Column, Dataset, Values
from genscore.child.diagnosis.bins import LONGEST_VALUE
from genscore.child.runtime.streams import Workers

_MOST_CELLS = 4_000_000
_SEED = 0


def drawn_rows(rows: int, columns: int, most: int) -> NDArray[np.integer]:
    """A random sample, in order, whose cells fit in memory."""
    size = min(rows, most, _MOST_CELLS // columns)
    return np.sort(np.random.default_rng(_SEED).choice(rows, size, replace=False, shuffle=False))


def read_sample(
    dataset: Dataset, columns: Sequence[Column], rows: NDArray[np.integer], workers: Workers, every: int = 1
) -> dict[str, pa.Array]:
    """The cells of `rows`, which rise: as numbers, or as text where some cell is no number.

    With `every`, only one in so many of the file's chunks is decoded, and the rows are counted within those.
    """
    parts: dict[str, list[pa.Array]] = defaultdict(list)
    start = 0
    for chunk in filter(None, workers.in_order(call, islice(dataset.typed(columns), every // 2, None, every), ahead=1)):
        first = next(iter(chunk.values()))
        end = start + len(first.codes if isinstance(first, Categories) else first)
        wanted = rows[np.searchsorted(rows, start) : np.searchsorted(rows, end)] - start
        for name, values in chunk.items():
            parts[name].append(_taken(values, wanted))
        start = end
    found = {name: joined(arrays) for name, arrays in parts.items()}
    expected = np.searchsorted(rows, start)
    return {name: cells for name, cells in found.items() if len(cells) == expected}  # or a chunk could not read it


def _taken(values: Values, rows: NDArray[np.integer]) -> pa.Array:
    if not isinstance(values, Categories):
        return pa.array(values[rows])
    used, codes = np.unique_inverse(values.codes[rows])
    texts = (values.values[code].strip() for code in used.tolist())
    return pa.array([text if len(text) <= LONGEST_VALUE else None for text in texts], pa.string()).take(codes)


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    if len({array.type for array in arrays}) > 1:
        arrays = [array if array.type == pa.string() else _as_text(array) for array in arrays]
    return pa.concat_arrays(arrays)


def _as_text(numbers: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_nan(numbers), "", pc.cast(numbers, pa.string()))
