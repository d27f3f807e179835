"""Match a baseline's classes, and those that conditions name, to the model's."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from genscore.child.tasks.classes import loose_key
from genscore.errors import GenscoreError, blamed, listed, private, quoted
from genscore.gate.conditions import parse_conditions, refusal
from genscore.metrics.class_rows import ClassRows
from genscore_schemas.options import Options

_R = TypeVar("_R", bound=ClassRows)


def with_classes_of(model: _R, baseline: _R, labels_are_classes: bool) -> tuple[_R, NDArray[np.int32]]:
    """The baseline's rows with the model's list of classes, and the place in it of each of the baseline's own."""
    _refuse_another_order(baseline, model)
    known = {spelling: code for code, spelling in enumerate(model.spellings)}
    codes = np.array([known.get(spelling, -1) for spelling in baseline.spellings], np.int32)
    if labels_are_classes:  # two classes that the same row's label names are the same, however they are spelled
        codes[baseline.labels] = model.labels
    classes = [*model.classes, *compress(baseline.classes, codes < 0)]
    codes[codes < 0] = np.arange(len(model.classes), len(classes))
    return replace(baseline, classes=classes, known=model.known, positive=model.positive), codes


def named_classes(options: Options, classes: Sequence[str]) -> dict[str, int]:
    """The number of each class that a condition names, by the condition's spelling."""
    named = {each.class_label: each.name for each in parse_conditions(options.require) if each.class_label}
    return {label: _class_number(label, classes, condition) for label, condition in named.items()}


def _class_number(label: str, classes: Sequence[str], condition: str) -> int:
    """The class that is spelled exactly so, or else the only one that is spelled loosely so."""
    matches = [number for number, name in enumerate(classes) if name == label]
    matches = matches or [number for number, name in enumerate(classes) if loose_key(name) == loose_key(label)]
    if len(matches) != 1:
        fault = "could be more than one class" if matches else "is no class"
        raise refusal(
            condition, f"names {quoted(label)}, which {fault}", f"The classes are {private(listed(classes))}."
        )
    return matches[0]


def _refuse_another_order(baseline: ClassRows, model: ClassRows) -> None:
    """Labels that are positions cannot fit two models that name the same classes in different orders."""
    own, others = ([loose_key(name) for name in each.classes] for each in (model, baseline))
    by_position = list(baseline.spellings) == list(model.spellings)
    if by_position and own != others and sorted(map(str, own)) == sorted(map(str, others)):
        raise GenscoreError(
            "class_mismatch",
            f"The labels are positions, but the baseline orders its classes as {listed(baseline.classes)} "
            f"and the model as {listed(model.classes)}.",
            "Give the labels by their names. Or, if they follow the model and are not tags, "
            f"set {blamed('baseline_options')} to "
            f'{{"classes": {[own.index(key) for key in others]}}}.',
        )
