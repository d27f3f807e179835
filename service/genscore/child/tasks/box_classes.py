"""Which of the holdout's classes each of a detector's stands for: by name if both have names, or else by number."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import loose
from genscore.child.tasks.classes import is_number
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, listed, private

UNLISTED = -1
"""A class of the model that the holdout's list lacks, so that nobody has looked for its objects."""

_COCO_IDS = frozenset(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
_DARKNET_SPELLINGS = {"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch", "tvmonitor": "tv"}
"""Many models that were trained on COCO, such as RT-DETR, have Pascal VOC's words for these classes."""
_OTHER_CLASSES = "(other)"
_MOST_NAMES_IN_A_HINT = 100


@dataclass(frozen=True)
class ClassMatch:
    ids: Sequence[int]
    names: Sequence[str]
    """With `ids`: the holdout's classes. `names` is empty if it lists none, and so has only those that occur."""
    own_names: Sequence[str] | None
    own_count: int | None
    """With `own_names`: the model's classes, as far as they are known."""
    is_of_a_baseline: bool = False
    """Its boxes stand for the holdout's objects."""

    @classmethod
    def with_baseline(cls, model: TaskPlan, baseline: TaskPlan, given: Sequence[int]) -> Self:
        """`given` has the numbers of the baseline's boxes. Equal lists match by number, since a name may repeat."""
        names = dict(enumerate(baseline.own_classes or ()))
        ids = sorted({*range(baseline.class_count or 0), *given})
        spelled = [names.get(number, str(number)) for number in ids] if names else []
        own_names = None if names and model.own_classes == baseline.own_classes else model.own_classes
        return cls(ids, spelled, own_names, model.class_count, is_of_a_baseline=True)

    @property
    def whose(self) -> str:
        return "the baseline" if self.is_of_a_baseline else "the holdout"

    @property
    def counts_every_box(self) -> bool:
        """A holdout's list says which objects were looked for. Without one, any other box is a false alarm."""
        return self.is_of_a_baseline or not self.names

    @cached_property
    def is_by_name(self) -> bool:
        has_names = any(name != str(number) for name, number in zip(self.names, self.ids, strict=False))
        return bool(self.own_names) and (has_names or all(map(str.isdecimal, self.own_names or ())))

    @property
    def is_one_to_one(self) -> bool:
        """A single class needs neither name nor number."""
        return len(self.ids) == self.own_count == 1

    def positions(self, numbers: NDArray[np.integer]) -> NDArray[np.int32]:
        """Among the holdout's classes, for some of the model's. One more may stand for all others."""
        if self.is_one_to_one:
            found = {0: 0}
        elif self.is_by_name:
            found = self._by_name
        else:
            found = {number: position for position, number in enumerate(self.ids)}
        other = len(self.ids) if self.counts_every_box else UNLISTED
        distinct = np.unique(numbers)
        return np.array([found.get(each, other) for each in distinct.tolist()], np.int32)[
            distinct.searchsorted(numbers)
        ]

    def unknown(self) -> list[int]:
        """The positions of the classes that the model cannot give."""
        if self.own_count is None:
            return []
        return sorted(set(range(len(self.ids))) - set(self.positions(np.arange(self.own_count)).tolist()))

    def shown_names(self, asked: Sequence[str]) -> list[str]:
        """Without names it borrows the model's, unless a number among the `asked` could then mean two classes."""
        own = dict(enumerate(self.own_names or ()))
        if self.is_by_name or any(map(is_number, [*own.values(), *asked])):
            own = {}
        names = list(self.names) or [own.get(number, str(number)) for number in self.ids]
        return [*names, _OTHER_CLASSES] if self.counts_every_box else names

    def check(self) -> None:
        """Refuse what the two lists alone show."""
        if self.is_one_to_one or self.own_count is None:
            return
        if self.is_by_name and not self._by_name:
            raise self._mismatch(
                f"None of the model's classes, {listed(self.own_names or ())}, "
                f"is among {self.whose}'s, {private(listed(self.names or self.ids))}."
            )
        self.check_numbers(range(self.own_count))
        if not self.is_by_name and (beyond := [self.ids[position] for position in self.unknown()]):
            raise self._mismatch(
                f"The classes are matched by number, since not both sides name them. The model's {self.own_count:,} "
                f"count from 0, but {self.whose} has the class {private(beyond[-1])}."
            )

    def check_numbers(self, numbers: Collection[int]) -> None:
        """Refuse COCO's two numberings where they meet. `numbers` are those that the model can give, or has given."""
        if self.is_by_name or not numbers or not self.ids:
            return
        coco_classes, highest = len(_COCO_IDS), max(numbers)
        counts_from_0 = 0 in numbers and highest < coco_classes
        has_all = self.own_count == coco_classes or max(self.ids, default=0) >= coco_classes
        if counts_from_0 and has_all and _COCO_IDS.issuperset(self.ids):
            raise self._mismatch(
                "The model has no names for its classes, and counts them from 0 to at most 79, as COCO's 80 classes "
                f"are often numbered. The ids of {self.whose} look like COCO's 91, which start at 1 and have gaps."
            )
        if coco_classes <= highest <= max(_COCO_IDS) + 1 and list(self.ids) == list(range(coco_classes)):
            raise self._mismatch(
                f"The 80 classes of {self.whose} count from 0, and the model's go beyond, as COCO's 91 ids do.",
                suggests=False,
            )

    @cached_property
    def _by_name(self) -> dict[int, int]:
        """The holdout's position for each of the model's classes. The closest spelling wins."""
        names = self.names or list(map(str, self.ids))
        found: dict[int, int] = {}
        for key in (_coco_spelling, _letters, loose, str):
            counts = Counter(map(key, names))
            positions = {key(name): position for position, name in enumerate(names) if counts[key(name)] == 1}
            own = enumerate(map(key, self.own_names or ()))
            found |= {number: positions[name] for number, name in own if name in positions}
        if not found:  # the option classes may hold ids
            positions = {str(number): position for position, number in enumerate(self.ids)}
            found = {number: positions[name] for number, name in enumerate(self.own_names or ()) if name in positions}
        return found

    def _mismatch(self, detail: str, suggests: bool = True) -> GenscoreError:
        hint = f"Set {blamed('classes')} to {self.whose}'s name or id for each of the model's classes, in order."
        if suggests and self.own_count in (None, len(self.ids)) and len(self.ids) <= _MOST_NAMES_IN_A_HINT:
            in_order = json.dumps(list(self.ids), separators=(",", ":"))
            hint += f" If that is the order of the ids: classes={private(in_order)}"
        return GenscoreError("class_mismatch", detail, hint)


def _letters(name: str) -> str:
    """Equal for `traffic light`, `Traffic_Light` and `trafficlight`."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", loose(name))


def _coco_spelling(name: str) -> str:
    return _DARKNET_SPELLINGS.get(_letters(name), _letters(name))
