"""One number for each row, which is correct within a tolerance."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.outcomes import Outcomes
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import Columns, ScoredRows
from genscore.child.tasks.task import Sample, Task, misfit, several_answers
from genscore.contract.measurement import Residuals
from genscore.contract.plan import TaskPlan
from genscore.errors import quoted
from genscore_schemas.options import Options

_SAMPLE_ROWS = 500


class Regression(Task):
    numeric_label = True

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        if sample.result.shape[1] > 1:
            raise several_answers(sample)
        if sample.result.dtype.kind == "O":
            raise misfit("tolerance", f"the output {quoted(sample.reading.output.name)} is text")
        return TaskPlan(name="regression", prediction="the number itself", tolerance=options.tolerance)

    def judge(self, results: Results, labels: dict[str, Any]) -> Columns:
        predicted = results[0][:, 0].astype(np.float64)
        correct = np.abs(predicted - labels["label"]) <= self.plan.tolerance
        return {
            "label": labels["label"],
            "prediction": predicted,
            "answered": np.isfinite(predicted),
            "correct": correct,
        }

    def outcomes(self, rows: ScoredRows) -> Outcomes:
        return Outcomes(
            rows.numbers("label"),
            rows.numbers("prediction"),
            rows.numbers("correct"),
            rows.numbers("answered"),
            tolerance=self.plan.tolerance,
        )

    def tally(self, rows: ScoredRows, outcomes: Outcomes, groups: NDArray[np.int32] | None) -> Residuals:
        labels, predictions = outcomes.labels, outcomes.predictions
        with np.errstate(all="ignore"):  # a sum that is not finite is reported as missing
            return Residuals(
                absolute_error=_if_finite(np.abs(predictions - labels).sum()),
                squared_error=_if_finite(np.square(predictions - labels).sum()),
                label_spread=_if_finite((labels - labels[0]).var() * len(labels)),  # exactly 0 when all are equal
                tolerance=self.plan.tolerance,
                sample=[(labels[row], predictions[row]) for row in _sample(rows, predictions)],
            )


def _sample(rows: ScoredRows, predictions: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows with the smallest hashes are a uniform sample, and the same one on every run."""
    kept, kept_hashes = np.zeros(0, np.intp), np.zeros(0, np.uint64)
    for place, hashes in rows.blocks("input_hash"):
        wanted = np.isfinite(predictions[place])
        if len(kept) == _SAMPLE_ROWS:
            wanted &= hashes < kept_hashes[-1]
        kept = np.append(kept, place.start + np.flatnonzero(wanted))
        kept_hashes = np.append(kept_hashes, hashes[wanted])
        smallest = np.argsort(kept_hashes, kind="stable")[:_SAMPLE_ROWS]
        kept, kept_hashes = kept[smallest], kept_hashes[smallest]
    return kept


def _if_finite(value: np.floating) -> float | None:
    return float(value) if math.isfinite(value) else None
