"""One or several numbers for each row. A row is correct if all of them are within a tolerance."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.outcomes import Outcomes
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.answers import answer_names, has_label_array, label_shape
from genscore.child.tasks.task import Sample, Task, misfit, refuse_ignore_label, shapes_differ
from genscore.contract.measurement import Residuals
from genscore.contract.plan import TaskPlan
from genscore.errors import quoted
from genscore_schemas.options import Options

_SAMPLE_ROWS = 500
_DEFAULT_TOLERANCE = 0.1
"""In standard deviations of the labels."""


class Regression(Task):
    numeric_label = predicts_numbers = True
    has_several_labels = staticmethod(has_label_array)

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        asks_for_classes = options.classes or options.threshold is not None or options.positive_class
        return options.tolerance is not None or (model.problem_type == "regression" and not asks_for_classes)

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        output, shape = sample.reading.output.name, label_shape(sample.batch)
        if sample.result.shape[1:] != (shape or (1,)):
            advice = "If these are class scores, leave out tolerance, task=regression and any regression metric. "
            raise shapes_differ(output, sample.result, shape, advice)
        if sample.result.dtype.kind == "O":
            option = "task=regression" if options.tolerance is None else "tolerance"
            raise misfit(option, f"the output {quoted(output)} is text")
        refuse_ignore_label(options)
        return TaskPlan(
            name="regression",
            prediction="the numbers themselves" if shape else "the number itself",
            tolerance=options.tolerance,
            targets=answer_names(sample, math.prod(shape)) if shape else None,
        )

    def judge(self, results: Results, labels: NDArray[np.float64]) -> Columns:
        predictions = self._flat(results[0].astype(np.float64))
        return {"label": self._flat(labels), "prediction": predictions}

    def outcomes(self, rows: ScoredRows, holdout: Outcomes | None) -> Outcomes:
        labels = rows.numbers("label")
        tolerance = holdout.tolerance if holdout else self.plan.tolerance
        if tolerance is None:
            tolerance = _DEFAULT_TOLERANCE * _deviation(labels)
        return self._within(tolerance, labels, rows.numbers("prediction"))

    def column_outcomes(self, rows: ScoredRows, holdout: Outcomes) -> Outcomes:
        return self._within(holdout.tolerance or 0, holdout.labels, self._flat(rows.numbers("baseline")))

    def counts(self, outcomes: Outcomes, groups: NDArray[np.int32] | None) -> dict[str, Any]:
        labels, predictions = outcomes.labels, outcomes.predictions
        with np.errstate(all="ignore"):  # a sum that is not finite is reported as missing
            residuals = Residuals(
                absolute_error=_if_finite(np.abs(predictions - labels).sum()),
                squared_error=_if_finite(np.square(predictions - labels).sum()),
                # Less the first label, it is exactly 0 when all are equal.
                label_spread=_if_finite((labels - labels[0]).var(axis=0).sum() * len(labels)),
                tolerance=outcomes.tolerance or 0,
                sample=_sample(labels.ravel(), predictions.ravel()),
            )
        return {"residuals": residuals}

    def losses(self, outcomes: Outcomes) -> NDArray[np.floating]:
        misses = np.abs(outcomes.predictions - outcomes.labels)
        return np.asarray(misses.mean(axis=1) if self.plan.targets else misses)

    def shown(self, outcomes: Outcomes, rows: slice | NDArray[np.intp]) -> Columns:
        labels, predictions = outcomes.labels[rows], outcomes.predictions[rows]
        if self.plan.targets:
            return {"answer_share": within(outcomes.tolerance or 0, labels, predictions).mean(axis=1)}
        return {"label": labels, "prediction": predictions}

    def severity(self, outcomes: Outcomes, wrong_rows: NDArray[np.intp]) -> NDArray[np.floating]:
        return self.losses(outcomes)[wrong_rows]

    def _flat(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(len(values), -1) if self.plan.targets else values.reshape(len(values))

    def _within(self, tolerance: float, labels: NDArray[np.float64], predictions: NDArray[np.float64]) -> Outcomes:
        correct, answered = within(tolerance, labels, predictions), np.isfinite(predictions)
        if self.plan.targets:
            correct, answered = np.all(correct, axis=1), np.all(answered, axis=1)
        return Outcomes(labels, predictions, correct, answered, tolerance=tolerance, target_names=self.plan.targets)


def within(tolerance: float, labels: NDArray[np.float64], predictions: NDArray[np.float64]) -> NDArray[np.bool_]:
    """0.4 is within 0.1 of 0.3, though binary fractions put it a little further off."""
    close = np.empty(labels.shape, bool)
    for start in range(0, len(labels), 2**16):  # in parts, to keep the temporary arrays small
        part = slice(start, start + 2**16)
        with np.errstate(all="ignore"):
            close[part] = _within(tolerance, labels[part], predictions[part])
    return close


def _within(tolerance: float, labels: NDArray[np.float64], predictions: NDArray[np.float64]) -> NDArray[np.bool_]:
    excess = np.abs(predictions - labels) - tolerance
    size = np.abs(labels) + tolerance
    close = excess <= 0
    borderline = ~close & (excess <= 2 * size * np.finfo(np.float32).eps)
    written_miss = np.abs(_as_written(predictions[borderline]) - _as_written(labels[borderline]))
    close[borderline] = np.abs(written_miss - tolerance) <= 4 * size[borderline] * np.finfo(np.float64).eps
    return close


def _as_written(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A float32 as the shortest decimal that it stands for: 0.4, and not 0.4000000059604645."""
    narrow = values.astype(np.float32)
    return np.where(narrow == values, narrow.astype(str).astype(np.float64), values)


def _deviation(labels: NDArray[np.float64]) -> float:
    largest = float(np.abs(labels).max()) or 1  # squares of huge labels would overflow
    return float((labels / largest).std()) * largest


def _sample(labels: NDArray[np.float64], predictions: NDArray[np.float64]) -> list[tuple[float, float]]:
    """Pairs to plot, drawn uniformly with a fixed seed."""
    finite = np.flatnonzero(np.isfinite(predictions))
    drawn = np.sort(np.random.default_rng(0).choice(finite, min(len(finite), _SAMPLE_ROWS), replace=False))
    return list(zip(labels[drawn].tolist(), predictions[drawn].tolist(), strict=True))


def _if_finite(value: np.floating) -> float | None:
    return float(value) if math.isfinite(value) else None
