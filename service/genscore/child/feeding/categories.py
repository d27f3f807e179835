"""Hold text cells against the categories that the graph's encoders know.

An encoder learned a cell as pandas had read it, which is often not how the file spells it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets.names import loose
from genscore.child.datasets.numerals import MISSING, respelled

# What `str` makes of a missing value, or an imputer is told to look for.
_MISSING_CATEGORIES = {"", "nan", "NaN", "<NA>", "NaT", "None"}
_TRUTH_VALUES = {"true": True, "false": False, "t": True, "f": False}
_MILLISECONDS = re.compile(r"[0-9]{12,13}")
"""Since 1970, which is how pandas writes a time to JSON."""
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Matched:
    cells: NDArray[Any]
    respelled: dict[str, str]
    """The category that each such text was read as."""
    unknown: Counter[str]
    """How often each text occurs that fits no category, or more than one."""
    misspelt: list[str]
    """Those of them that differ from a category only in letter case or in the marks around it."""


class Vocabulary:
    def __init__(self, categories: Sequence[str]) -> None:
        self._categories = set(categories)
        present = [category for category in categories if category not in _MISSING_CATEGORIES]
        self._missing = [category for category in categories if category in _MISSING_CATEGORIES]
        self._bare = set(map(_bare, present)) - {""}
        self._stripped = _grouped(categories, str.strip)
        # Only a column of nothing but numbers was read as numbers. In any other, 250.1 and 250.10 are two codes.
        were_values = all(map(_is_spelled_by_python, present))
        self._by_value = _grouped(present, _value) if were_values else {}
        self._by_moment = _grouped(present, _moment) if all(map(_is_a_time, present)) else {}

    def match(self, cells: NDArray[Any]) -> Matched:
        texts = cells.tolist()
        if self._categories.issuperset(texts):
            return Matched(cells, {}, Counter(), [])
        counts = Counter(texts)
        candidates = {text: self._candidates(text) for text in counts if text not in self._categories}
        spelled = {text: fitting[0] for text, fitting in candidates.items() if len(fitting) == 1}
        unknown = Counter({text: counts[text] for text in candidates if text not in spelled})
        misspelt = [text for text in unknown if _bare(text) in self._bare]
        return Matched(np.array([spelled.get(text, text) for text in texts], object), spelled, unknown, misspelt)

    def _candidates(self, text: str) -> list[str]:
        if fitting := self._stripped.get(text.strip()):
            return fitting
        if not text:
            return self._missing
        if text in MISSING:  # pandas reads a mark such as NA as NaN, and never as None
            return [category for category in self._missing if category != "None"]
        if with_a_point := not respelled(text, ".") and respelled(text, ","):
            text = with_a_point
        return self._by_value.get(_value(text)) or self._by_moment.get(_moment(text), [])


def _grouped(categories: Sequence[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for category in categories:
        groups[key(category)].append(category)
    return dict(groups)


def _bare(text: str) -> str:
    return loose(text).strip(" .,;:'\"*")


def _value(text: str) -> bool | int | float | None:
    for parse in (int, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return _TRUTH_VALUES.get(text.strip().lower())


def _moment(text: str) -> datetime | None:
    """Equal for a day and its midnight, however they are written. A time without a zone is taken for UTC."""
    if _MILLISECONDS.fullmatch(text):
        return datetime.fromtimestamp(int(text) / 1000, UTC)
    try:
        moment = datetime.fromisoformat(text.strip()) if _DAY.match(text) else None
    except ValueError:
        return None
    if moment and (moment.tzinfo is None or moment.time() == time.min):  # a midnight is its day in any zone
        return moment.replace(tzinfo=UTC)
    return moment


def _is_a_time(category: str) -> bool:
    return bool(_DAY.match(category) and _moment(category))


def _is_spelled_by_python(category: str) -> bool:
    value = _value(category)
    return value is not None and str(value) == category
