"""Without labels, several raw outputs are read as logits, and a softmax hides whatever they all have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.row_columns import Columns
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.task import unclear_task

_TIMES_THE_NOISE = 3
"""Noise moves the mean of a row's outputs no further than it moves them apart."""
_ROUNDING = 0.02


def level_columns(outputs: NDArray[Any]) -> Columns:
    """The mean of each row's outputs, and how far the first lies from it."""
    level = outputs.mean(axis=1, dtype=np.float64)
    return {"level": level, "from_level": outputs[:, 0] - level}


def refuse_a_hidden_shift(scored: ScoredRows, answers: ScoredRows) -> None:
    """To a classifier it would be no change. To several targets or tags it changes every answer."""
    if "level" not in scored or "level" not in answers:
        return
    hidden, seen = (_size(scored.numbers(name) - answers.numbers(name)) for name in ("level", "from_level"))
    if hidden > _TIMES_THE_NOISE * seen + _ROUNDING * _size(answers.numbers("from_level")):
        raise unclear_task(
            "The model's outputs have all moved together from the baseline's, which matters unless they are logits "
            "of one class among several.",
            "classification, multilabel or regression",
        )


def _size(values: NDArray[np.floating]) -> float:
    return float(np.abs(np.nan_to_num(values, posinf=0, neginf=0)).mean())
