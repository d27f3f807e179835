"""Counts by class, and which classes were taken for which."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.scorer import Scored
from genscore.child.tallies.counts import CountsByValue, added_counts
from genscore.child.tallies.growing import GrowingArray
from genscore.child.tasks.classes import Classes
from genscore.contract.measurement import ClassCount, ClassCounts
from genscore_schemas.report import Mistake

_MOST_CLASSES_IN_A_MATRIX = 50
_MOST_CONFUSED = 20


class ClassTally:
    def __init__(self, classes: Classes, grouped: bool, top_k: bool) -> None:
        self._classes = classes
        self._by_label = CountsByValue(grouped)
        self._predicted = np.zeros(0, np.int64)
        self._mistakes = GrowingArray(np.int64)  # a full matrix would take gigabytes for 20,000 classes
        self._top_k_correct = 0 if top_k else None

    def add(self, scored: Scored) -> None:
        self._by_label.add(scored.labels, scored.correct)
        self._predicted = added_counts(self._predicted, scored.predictions[scored.answered])
        mistaken = np.flatnonzero(scored.answered & ~scored.correct)
        self._mistakes.extend(scored.labels[mistaken].astype(np.int64) << 32 | scored.predictions[mistaken])
        if self._top_k_correct is not None:
            self._top_k_correct += scored.top_k_correct

    def result(self, groups: NDArray[np.int32] | None) -> ClassCounts:
        names = self._classes.names
        counts = self._by_label.counts(len(names), groups)
        predicted = np.pad(self._predicted, (0, len(names) - len(self._predicted))).tolist()
        pairs, rows = np.unique(self._mistakes.values(), return_counts=True)
        labels, predictions = np.divmod(pairs, 2**32)
        confusion = None
        if len(names) <= _MOST_CLASSES_IN_A_MATRIX:
            matrix = np.diag([count.correct for count in counts])
            matrix[labels, predictions] = rows
            confusion = matrix.tolist()
        return ClassCounts(
            classes=[
                ClassCount(label=name, predicted=times, **dict(count))
                for name, times, count in zip(names, predicted, counts, strict=True)
            ],
            confusion=confusion,
            most_confused=[
                Mistake(label=names[labels[pair]], prediction=names[predictions[pair]], rows=rows[pair])
                for pair in np.argsort(-rows, kind="stable")[:_MOST_CONFUSED]
            ],
            top_k_correct=self._top_k_correct,
            unknown_labels=self._classes.unknown,
        )
