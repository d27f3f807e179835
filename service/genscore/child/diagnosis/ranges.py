"""Cut numbers and dates into ranges at round values, as for a `slice_by` column with too many values."""

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.datasets.numerals import MISSING
from genscore.errors import GenscoreError, blamed, quoted

MOST_SLICES = 250
_FEWEST_RANGES, _MOST_RANGES = 4, 10
_ROWS_PER_RANGE = 250
_MOST_MONTHS = 36
_YEAR_FIRST = r"^(?P<year>\d{4})[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?)(?:[T ].*)?)?$"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})(?:[T ,].*)?$"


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
            f"The {blamed('slice_by')} column {quoted(column)} has more than {MOST_SLICES} distinct values, "
            "and they are not all "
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


def as_numbers(texts: pa.Array) -> NDArray[np.float64] | None:
    """NaN for a missing cell; None unless all others are numbers."""
    try:
        return _floats(_present(texts))
    except pa.ArrowInvalid:
        return None


def as_months(texts: pa.Array) -> NDArray[np.float64] | None:
    """Each date as `12 * year + month - 1`, and NaN for a missing cell; None unless all others are dates."""
    present = _present(texts)
    parts = _matched(present, _YEAR_FIRST, ("year", "month"))
    parts = parts or _matched(present, _YEAR_LAST, ("year", "first", "second"))
    if parts is None:
        return None
    year, *candidates = parts
    # Whether the day or the month comes first is known only if the other order gives a 13th month.
    months = [month for month in candidates if not ((month < 1) | (month > 12)).any()]
    return 12 * year + months[0] - 1 if len(months) == 1 else None


def spell_month(month: float) -> str:
    year, index = divmod(int(month), 12)
    return f"{year:04}-{index + 1:02}"


def spell_number(number: float) -> str:
    """The shortest text for it. A float32's 0.1 is not spelled 0.10000000149."""
    if number.is_integer() and abs(number) < 1e16:
        return str(int(number))
    is_float32 = abs(number) < 1e38 and float(np.float32(number)) == number
    return str(np.float32(number)) if is_float32 else repr(number)


def round_cuts(numbers: NDArray[np.float64], shares: Sequence[float], slack: float) -> list[float]:
    """A cut near each of those quantiles: the roundest number within `slack` of it. Each has values on both sides."""
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if not len(ordered):
        return []
    cuts = set()
    for share in shares:
        low, high = (float(ordered[int((share + side * slack) * (len(ordered) - 1))]) for side in (-1, 1))
        if high == ordered[0]:  # so many rows have the lowest value that only a cut above it parts anything
            above = ordered[np.searchsorted(ordered, high, side="right") :]
            high = float(above[0]) if len(above) else high
        if high > ordered[0]:
            cuts.add(_roundest(low, high))
    # Cuts with no value between them would make an empty range.
    by_rows_below = {int(np.searchsorted(ordered, cut)): cut for cut in sorted(cuts)}
    return [cut for rows_below, cut in by_rows_below.items() if rows_below]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`; or `high`, if the two are equal."""
    if low < 0 <= high:
        return 0.0
    largest = Decimal(max(abs(low), abs(high))).adjusted()
    for exponent in range(largest, largest - 17, -1):
        step = Decimal(10) ** exponent
        candidate = float(math.floor(Decimal(repr(high)) / step) * step)
        if candidate > low:
            return candidate
    return high


def _present(texts: pa.Array) -> pa.Array:
    """Without spaces around them, and null where a text stands for a missing value."""
    trimmed = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.is_in(trimmed, pa.array(MISSING)), None, trimmed)


def _matched(texts: pa.Array, pattern: str, fields: Sequence[str]) -> list[NDArray[np.float64]] | None:
    parts = pc.extract_regex(texts, pattern)
    if parts.null_count > texts.null_count:
        return None
    return [_floats(pc.struct_field(parts, name)) for name in fields]


def _floats(texts: pa.Array) -> NDArray[np.float64]:
    return np.asarray(pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False))
