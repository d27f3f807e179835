"""Everything that is counted for one model on one dataset."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.scorer import Scored, Scorer
from genscore.child.tallies.classification import ClassTally
from genscore.child.tallies.counts import CountsByValue, effective_size
from genscore.child.tallies.growing import GrowingArray
from genscore.child.tallies.regression import ResidualTally
from genscore.contract.measurement import Scoring, SliceCount


class Tally:
    def __init__(self, scorer: Scorer) -> None:
        grouped, top_k = scorer.group is not None, scorer.options.top_k is not None
        self.scorer = scorer
        self.rows = self._non_finite_rows = 0
        self._correct = GrowingArray(np.bool_)
        self._groups = GrowingArray(np.int32) if grouped else None
        self._by_task = ClassTally(scorer.classes, grouped, top_k) if scorer.classes else ResidualTally()
        self._slices = [(annotation, CountsByValue(grouped)) for annotation in scorer.slices]

    def add(self, scored: Scored) -> None:
        self.rows += len(scored.correct)
        self._non_finite_rows += int(np.count_nonzero(~scored.answered))
        self._correct.extend(scored.correct)
        self._by_task.add(scored)
        for (_, counts), codes in zip(self._slices, scored.annotations, strict=False):
            counts.add(codes, scored.correct)
        if self._groups:
            self._groups.extend(scored.annotations[-1])

    @property
    def correct(self) -> NDArray[np.bool_]:
        return self._correct.values()

    @property
    def groups(self) -> NDArray[np.int32] | None:
        return self._groups.values() if self._groups else None

    def scoring(self) -> Scoring:
        by_task, groups = self._by_task, self.groups
        return Scoring(
            rows=self.rows,
            correct=np.count_nonzero(self.correct),
            effective_rows=None if groups is None else effective_size(groups),
            non_finite_rows=self._non_finite_rows,
            classes=by_task.result(groups) if isinstance(by_task, ClassTally) else None,
            residuals=by_task.result() if isinstance(by_task, ResidualTally) else None,
        )

    def slices(self) -> list[SliceCount]:
        slices = []
        for annotation, by_value in self._slices:
            counts = zip(map(str, annotation.codes), by_value.counts(len(annotation.codes), self.groups), strict=True)
            slices += [
                SliceCount(column=annotation.column.name, value=value, **dict(count))
                for value, count in sorted(counts, key=lambda pair: _numbers_first(pair[0]))
            ]
        return slices


def _numbers_first(value: str) -> tuple[float, str]:
    return (int(value) if value.isdecimal() and len(value) < 20 else np.inf), value
