"""A column as a few bins, and the conditions on it that the search tries."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.diagnosis.ranges import as_months, as_numbers, round_cuts, spell_month, spell_number

FEWEST_ROWS = 20
"""Of a slice, in the half that is searched."""
LONGEST_VALUE = 100
"""A longer text is no category that anybody would filter by, and would only take memory."""
_MOST_CATEGORIES = 250
_MOST_EXACT_VALUES = 64
_QUANTILES = (0.01, *(step / 40 for step in range(1, 40)), 0.99)
_PLAIN_WORD = re.compile(r"[\w.-]+")


@dataclass(frozen=True)
class Condition:
    """It holds for the bins from `start` up to, and without, `stop`."""

    start: int
    stop: int
    words: str
    low: float = -math.inf
    high: float | None = None
    """It holds for the numbers or months from `low` up to, and without, `high`."""
    equals: float | str | None = None
    """Or it holds for this one value. A missing one is NaN, or an empty text."""


@dataclass(frozen=True)
class Scale:
    """How a column's texts become numbers."""

    parse: Callable[[pa.Array], NDArray[np.float64] | None]
    sample: pa.Array
    """Cells that it can parse. With dates, they settle whether the day or the month comes first."""

    def read(self, cells: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Each cell's number, and whether it is one or is missing. Any other text gives NaN too."""
        if cells.type != pa.string():
            return cells.to_numpy(), np.ones(len(cells), bool)
        encoded = cells.fill_null("?").dictionary_encode()
        values, is_readable = self._parsed(encoded.dictionary)
        codes = encoded.indices.to_numpy()
        return values[codes], is_readable[codes]

    def _parsed(self, texts: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The sample had no other text, so there is little of it, and halving finds it."""
        values = self.parse(pa.concat_arrays([texts, self._anchors]))
        if values is not None:
            return values[: len(texts)], np.ones(len(texts), bool)
        if len(texts) == 1:
            return np.array([np.nan]), np.array([False])
        first, second = self._parsed(texts[: len(texts) // 2]), self._parsed(texts[len(texts) // 2 :])
        return np.append(first[0], second[0]), np.append(first[1], second[1])

    @cached_property
    def _anchors(self) -> pa.Array:
        return self.sample.unique() if self.parse is as_months else pa.array([], pa.string())


@dataclass(frozen=True)
class Binned:
    name: str
    codes: NDArray[np.int16]
    """Each sampled row's bin."""
    bins: int
    conditions: list[Condition]
    simple: int
    """How many of them, the first ones, have one comparison. Only these are paired with another column's."""
    scale: Scale | None = None
    """For a column of numbers or dates."""

    @cached_property
    def ends(self) -> NDArray[np.intp]:
        """The starts and the stops of the conditions."""
        return np.array([(each.start, each.stop) for each in self.conditions], np.intp).T

    def holds(self, condition: Condition) -> NDArray[np.bool_]:
        return (self.codes >= condition.start) & (self.codes < condition.stop)

    def matches(self, condition: Condition, cells: pa.Array) -> NDArray[np.bool_]:
        """As `holds`, for the cells of any rows. They may have values that no sampled row has."""
        if self.scale is None:
            return np.asarray(pc.equal(cells, condition.equals).fill_null(False))
        values, is_readable = self.scale.read(cells)
        if isinstance(condition.equals, float):
            return is_readable & (np.isnan(values) if math.isnan(condition.equals) else values == condition.equals)
        return (values >= condition.low) & (condition.high is None or values < condition.high)


def binned(name: str, cells: pa.Array) -> Binned | None:
    """None for a column that no condition can part, such as a constant or one of free text."""
    heading = _spell_text(name[:LONGEST_VALUE])
    numbers, months = _scales(cells)
    if numbers is not None:
        column = replace(_numbers(name, heading, numbers), scale=Scale(as_numbers, cells))
    elif months is not None and (cuts := _month_cuts(months)):
        column = _ordered(name, heading, months, cuts, lambda month: f"{spell_month(month)}-01")
        column = replace(column, scale=Scale(as_months, cells))
    else:
        column = _categories(name, heading, cells)
    return column if column.simple and np.ptp(column.codes) else None


def _scales(cells: pa.Array) -> tuple[NDArray[np.float64] | None, NDArray[np.float64] | None]:
    if cells.type != pa.string():
        return cells.to_numpy(), None
    if cells.null_count:  # texts that were too long to keep
        return None, None
    numbers = as_numbers(cells)
    return numbers, as_months(cells) if numbers is None else None


def _numbers(name: str, heading: str, numbers: NDArray[np.float64]) -> Binned:
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) <= _MOST_EXACT_VALUES:
        return _ordered(name, heading, numbers, distinct[1:].tolist(), spell_number, exact=distinct.tolist())
    return _ordered(name, heading, numbers, round_cuts(numbers, _QUANTILES, slack=0.003), spell_number)


def _month_cuts(months: NDArray[np.float64]) -> list[float]:
    distinct = np.unique(months[~np.isnan(months)])
    step = -(-len(distinct) // _MOST_EXACT_VALUES) or 1
    return [float(month) for month in distinct[step::step]]


def _ordered(
    name: str,
    heading: str,
    values: NDArray[np.float64],
    cuts: Sequence[float],
    spell: Callable[[float], str],
    exact: Sequence[float] = (),
) -> Binned:
    """Each cut begins a bin, and missing values get the last. With `exact`, each bin holds that one value."""
    missing = len(cuts) + 1
    codes = np.where(np.isnan(values), missing, np.searchsorted(cuts, values, side="right"))
    edges = [(position + 1, cut, spell(cut)) for position, cut in enumerate(cuts)]
    # Among equal conditions the search keeps the first, and `flag = 1` reads better than `flag >= 1`.
    simple = [
        Condition(code, code + 1, f"{heading} = {spell(value)}", equals=value) for code, value in enumerate(exact)
    ]
    simple += [Condition(0, edge, f"{heading} < {words}", high=cut) for edge, cut, words in edges]
    simple += [Condition(edge, missing, f"{heading} >= {words}", low=cut) for edge, cut, words in edges]
    simple.append(Condition(missing, missing + 1, f"{heading} is missing", equals=math.nan))
    between = [
        Condition(start, stop, f"{heading} >= {above} and {heading} < {below}", low, high)
        for (start, low, above), (stop, high, below) in combinations(edges, 2)
    ]
    return Binned(name, codes.astype(np.int16), missing + 1, [*simple, *between], len(simple))


def _categories(name: str, heading: str, cells: pa.Array) -> Binned:
    """A bin for each common value. The others share the last one, which no condition names."""
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary
    codes = encoded.indices.fill_null(len(texts)).to_numpy()
    rows = np.bincount(codes, minlength=len(texts) + 1)[:-1]
    common = [code for code in np.argsort(-rows, kind="stable")[:_MOST_CATEGORIES] if rows[code] >= FEWEST_ROWS]
    bin_of = np.full(len(texts) + 1, len(common), np.int16)
    bin_of[common] = np.arange(len(common))
    conditions = []
    for position, code in enumerate(common):
        text = texts[code].as_py()
        words = f"{heading} = {_spell_text(text)}" if text else f"{heading} is missing"
        conditions.append(Condition(position, position + 1, words, equals=text))
    return Binned(name, bin_of[codes], len(common) + 1, conditions, len(conditions))


def _spell_text(text: str) -> str:
    return text if _PLAIN_WORD.fullmatch(text) else json.dumps(text, ensure_ascii=False)
