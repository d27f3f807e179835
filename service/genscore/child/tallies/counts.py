"""Rows and correct rows for each value of a column."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.tallies.growing import GrowingArray
from genscore.contract.measurement import Count


class CountsByValue:
    def __init__(self, grouped: bool) -> None:
        self._counts = np.zeros(0, np.int64)
        self._codes = GrowingArray(np.int32) if grouped else None

    def add(self, codes: NDArray[np.int32], correct: NDArray[np.bool_]) -> None:
        self._counts = added_counts(self._counts, 2 * codes + correct)
        if self._codes:
            self._codes.extend(codes)

    def counts(self, values: int, groups: NDArray[np.int32] | None) -> list[Count]:
        """A count for each of the codes below `values`. `groups` holds every row's group."""
        wrong_and_right = np.pad(self._counts, (0, 2 * values - len(self._counts))).reshape(values, 2).tolist()
        effective: list[float | None] = [None] * values
        if self._codes and groups is not None:
            effective = [size or None for size in effective_sizes(self._codes.values(), groups, values)]
        return [
            Count(rows=wrong + right, correct=right, effective_rows=size)
            for (wrong, right), size in zip(wrong_and_right, effective, strict=True)
        ]


def added_counts(counts: NDArray[np.int64], codes: NDArray[np.integer]) -> NDArray[np.int64]:
    total = np.bincount(codes, minlength=len(counts))
    total[: len(counts)] += counts
    return total


def effective_size(groups: NDArray[np.int32]) -> float:
    """How many independent rows these are worth to Hoeffding's inequality: n² / Σ (rows in a group)²."""
    return float(len(groups) ** 2 / np.square(np.bincount(groups), dtype=np.float64).sum())


def effective_sizes(codes: NDArray[np.int32], groups: NDArray[np.int32], values: int) -> list[float]:
    """`effective_size` of the rows with each code; 0 for a code without rows."""
    cells, sizes = np.unique(codes.astype(np.int64) << 32 | groups, return_counts=True)
    rows, squares = (np.bincount(cells >> 32, weights, values) for weights in (sizes, np.square(sizes, dtype=float)))
    return [float(size) for size in np.square(rows) / squares.clip(min=1)]
