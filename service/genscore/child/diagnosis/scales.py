"""Read texts as numbers or as months, and choose round numbers to cut them at."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets.numerals import MISSING

_YEAR_FIRST = r"^(?P<year>\d{4})[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?)(?:[T ].*)?)?$"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})(?:[T ,].*)?$"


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
    year, *readings = parts
    # Whether the day or the month comes first is known only if the other reading gives a 13th month.
    months = [month for month in readings if not ((month < 1) | (month > 12)).any()]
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
