"""Hold text cells against the categories that the graph's encoders know.

An encoder learned a cell as pandas had read it, which is often not how the file spells it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets.numerals import MISSING

# What `str` makes of a missing value, or an imputer is told to look for.
_MISSING_CATEGORIES = {"", "nan", "NaN", "<NA>", "NaT", "None"}
_TRUTH_VALUES = {"true": True, "false": False}


@dataclass(frozen=True)
class Matched:
    cells: NDArray[Any]
    respelled: dict[str, str]
    """The category that each such text was read as."""
    unknown: Counter[str]
    """How often each text occurs that fits no category, or more than one."""


class Vocabulary:
    def __init__(self, categories: Sequence[str]) -> None:
        self._categories = set(categories)
        present = [category for category in categories if category not in _MISSING_CATEGORIES]
        self._missing = [category for category in categories if category in _MISSING_CATEGORIES]
        self._stripped = _grouped(categories, str.strip)
        # Only a column of nothing but numbers was read as numbers. In any other, 250.1 and 250.10 are two codes.
        were_values = all(map(_is_spelled_by_python, present))
        self._by_value = _grouped(present, _value) if were_values else {}

    def match(self, cells: NDArray[Any]) -> Matched:
        texts = cells.tolist()
        if self._categories.issuperset(texts):
            return Matched(cells, {}, Counter())
        counts = Counter(texts)
        candidates = {text: self._candidates(text) for text in counts if text not in self._categories}
        respelled = {text: fitting[0] for text, fitting in candidates.items() if len(fitting) == 1}
        unknown = Counter({text: counts[text] for text in candidates if text not in respelled})
        return Matched(np.array([respelled.get(text, text) for text in texts], object), respelled, unknown)

    def _candidates(self, text: str) -> list[str]:
        if fitting := self._stripped.get(text.strip()):
            return fitting
        if not text:
            return self._missing
        if text in MISSING:  # pandas reads a mark such as NA as NaN, and never as None
            return [category for category in self._missing if category != "None"]
        return self._by_value.get(_value(text), [])


def _grouped(categories: Sequence[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for category in categories:
        groups[key(category)].append(category)
    return dict(groups)


def _value(text: str) -> bool | int | float | None:
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return _TRUTH_VALUES.get(text.strip().lower())


def _is_spelled_by_python(category: str) -> bool:
    value = _value(category)
    return value is not None and str(value) == category
