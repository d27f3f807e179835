"""Rows and correct rows for each value of a column, such as those of `slice_by` and `group`."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.diagnosis.ranges import MOST_SLICES, cut_into_ranges
from genscore.child.row_columns import recoded
from genscore.child.scored_rows import ScoredRows, slice_column
from genscore.child.tasks.classes import loose_key
from genscore.contract.measurement import Count, SliceCount

_STEP = 2**16
"""Rows at a time, which keeps the temporary arrays in the processor's cache."""


def read_groups(rows: ScoredRows) -> NDArray[np.int32] | None:
    """Each row's group. Loose matching can only merge groups, which widens the interval: the safe side."""
    if "group" not in rows:
        return None
    return _merged(rows.categories("group"), loose_key).codes.astype(np.int32, copy=False)


def read_slices(rows: ScoredRows, columns: Sequence[str]) -> dict[str, Categories]:
    """Each row's slice in each column, with the values in the order in which a report lists them."""
    slices = {}
    for column in columns:
        cells = _merged(rows.categories(slice_column(column)), str.strip)
        slices[column] = cut_into_ranges(column, cells) if len(cells.values) > MOST_SLICES else _sorted(cells)
    return slices


def slices_of(slices: Mapping[str, Categories], rows: NDArray[np.bool_]) -> dict[str, Categories]:
    """The slices of some rows, without those that none of them is in."""
    kept = {}
    for column, cells in slices.items():
        used, codes = np.unique(cells.codes[rows], return_inverse=True)
        kept[column] = Categories(codes, [cells.values[code] for code in used.tolist()])
    return kept


def count_slices(
    slices: Mapping[str, Categories], correct: NDArray[np.bool_], groups: NDArray[np.int32] | None
) -> list[SliceCount]:
    counts = []
    for column, cells in slices.items():
        for value, count in zip(
            cells.values, counts_by_code(cells.codes, len(cells.values), correct, groups), strict=True
        ):
            counts.append(SliceCount(column=column, value=value, **dict(count)))
    return counts


def _sorted(cells: Categories) -> Categories:
    in_order = sorted(cells.values, key=_numbers_first)
    return Categories(recoded(cells.codes, list(map(in_order.index, cells.values))), in_order)


def _merged(cells: Categories, key: Callable[[str], Hashable]) -> Categories:
    """With one code for all values that have the same key."""
    known: dict[Hashable, int] = {}
    codes = [known.setdefault(key(value), len(known)) for value in cells.values]
    return Categories(recoded(cells.codes, codes), list(map(str, known)))


def _numbers_first(value: str) -> tuple[float, str]:
    return (int(value) if value.isdecimal() and len(value) < 20 else np.inf), value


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
