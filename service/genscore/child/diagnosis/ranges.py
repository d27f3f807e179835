"""Slices of a `slice_by` column that has too many values for a slice each."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.diagnosis.scales import as_months, as_numbers, round_cuts, spell_month, spell_number
from genscore.errors import GenscoreError, quoted

MOST_SLICES = 250
_FEWEST_RANGES, _MOST_RANGES = 4, 10
_ROWS_PER_RANGE = 250
_MOST_MONTHS = 36


def cut_into_ranges(column: str, cells: Categories) -> Categories:
    """Numbers as ranges of about equal rows, and dates as months or years, in their order. Missing cells come last."""
    texts = pa.array(cells.values, pa.large_string())
    numbers = as_numbers(texts)
    months = as_months(texts) if numbers is None else None
    if numbers is not None:
        codes, names = _ranges(numbers, cells.codes)
    elif months is not None:
        codes, names = _periods(months)
    if (numbers is None and months is None) or len(names) > MOST_SLICES:
        raise GenscoreError(
            "invalid_request",
            f"The slice_by column {quoted(column)} has more than {MOST_SLICES} distinct values, and they are not all "
            "numbers or all dates, which could be cut into ranges.",
            "Slice by a coarser column, or write dates as 2024-03-31. For ids of patients or devices, use group.",
        )
    if (codes == len(names)).any():
        names.append("")
    return Categories(codes.astype(np.int32)[cells.codes], names)


def _ranges(numbers: NDArray[np.float64], rows: NDArray[np.integer]) -> tuple[NDArray[np.intp], list[str]]:
    """`rows` holds each row's place in `numbers`."""
    count = int(np.clip(len(rows) // _ROWS_PER_RANGE, _FEWEST_RANGES, _MOST_RANGES))
    cuts = _cuts(numbers[rows], count)
    if len(cuts) + 1 < _FEWEST_RANGES:  # a few values hold nearly all rows, so part the values evenly instead
        cuts = _cuts(np.unique(numbers), _FEWEST_RANGES)
    spelled = list(map(spell_number, cuts))
    names = ["any number"]
    if cuts:
        between = [f"{low} to < {high}" for low, high in pairwise(spelled)]
        names = [f"< {spelled[0]}", *between, f">= {spelled[-1]}"]
    return np.where(np.isnan(numbers), len(names), np.searchsorted(cuts, numbers, side="right")), names


def _cuts(numbers: NDArray[np.float64], ranges: int) -> list[float]:
    return round_cuts(numbers, [step / ranges for step in range(1, ranges)], slack=0.15 / ranges)


def _periods(months: NDArray[np.float64]) -> tuple[NDArray[np.intp], list[str]]:
    known = np.unique(months[~np.isnan(months)])
    if len(known) <= _MOST_MONTHS:
        return np.searchsorted(known, months), list(map(spell_month, known))  # NaN sorts last
    years = np.unique(known // 12)
    return np.searchsorted(years, months // 12), [f"{year:04.0f}" for year in years]
