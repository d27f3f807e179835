"""Rows and correct rows for each value of a column."""

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import Count

_STEP = 2**16
"""Rows at a time, which keeps the temporary arrays in the processor's cache."""


def counts_by_code(
    codes: NDArray[np.integer], values: int, correct: NDArray[np.bool_], groups: NDArray[np.int32] | None
) -> list[Count]:
    """A count for each of the codes below `values`. `groups` holds every row's group."""
    cells = np.zeros(2 * values, np.int64)
    for start in range(0, len(codes), _STEP):
        part = slice(start, start + _STEP)
        cells += np.bincount(2 * codes[part].astype(np.intp) + correct[part], minlength=len(cells))
    wrong_and_right = cells.reshape(values, 2).tolist()
    effective = [0.0] * values if groups is None else _effective_sizes(codes, groups, values)
    return [
        Count(rows=wrong + right, correct=right, effective_rows=size or None)
        for (wrong, right), size in zip(wrong_and_right, effective, strict=True)
    ]


def effective_size(groups: NDArray[np.int32]) -> float:
    """How many independent rows these are worth to Hoeffding's inequality: n² / Σ (rows in a group)²."""
    return float(len(groups) ** 2 / np.square(np.bincount(groups), dtype=np.float64).sum())


def _effective_sizes(codes: NDArray[np.integer], groups: NDArray[np.int32], values: int) -> list[float]:
    """`effective_size` of the rows with each code; 0 for a code without rows."""
    cells, sizes = np.unique(codes.astype(np.int64) << 32 | groups, return_counts=True)
    rows, squares = (np.bincount(cells >> 32, weights, values) for weights in (sizes, np.square(sizes, dtype=float)))
    return [float(size) for size in np.square(rows) / squares.clip(min=1)]
