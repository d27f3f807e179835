"""One or several numbers for each row. A row is correct if all of them are within a tolerance."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.answers import answer_names, has_label_array, label_shape
from genscore.child.tasks.export_faults import regression_faults, targets_without_leaves
from genscore.child.tasks.outputs import OutputChoice, choose_output
from genscore.child.tasks.task import Sample, Task, answers_differ_in_kind, misfit, refuse_unanswered, shapes_differ
from genscore.contract.answer_columns import named_answers
from genscore.contract.measurement import Residuals
from genscore.contract.plan import TaskPlan
from genscore.errors import blamed, quoted
from genscore.metrics.quantiles import banded, pinball_losses
from genscore.metrics.regression import MAE, POINT_PREDICTIONS, R2, RMSE, WAPE, Regressed
from genscore.metrics.rows import Selection, places
from genscore.metrics.sums import values_of
from genscore.wording import counted
from genscore_schemas.metrics import TargetScore
from genscore_schemas.options import Options, asked_task

_MOST_TARGETS_SHOWN = 1000
"""Each has two columns in the predictions file."""
_GUESS_ROWS = 20_000
_SAMPLE_ROWS = 500
_DEFAULT_TOLERANCE = 0.1
"""In standard deviations of the labels."""


class Regression(Task[Regressed]):
    numeric_label = True
    has_several_labels = staticmethod(has_label_array)

    @staticmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        asks_for_classes = options.classes or options.cuts_scores or options.positive_class
        return asked_task(vars(options)) == "regression" or (
            model.problem_type == "regression" and not asks_for_classes
        )

    @staticmethod
    def choose_outputs(model: Model, options: Options) -> OutputChoice:
        return choose_output(model, options, numeric=True)

    @staticmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        output, shape = sample.choice.output.name, label_shape(sample)
        if options.quantiles:
            return _plan_quantiles(sample, options.quantiles)
        if sample.result.shape[1:] != (shape or (1,)):
            advice = (
                f"If these are class scores, leave out {blamed('tolerance')}, "
                f"{blamed('task')}=regression and any regression metric. "
                f"If they are quantiles of the label, list those in {blamed('quantiles')}. "
            )
            raise shapes_differ(output, sample.result, shape, advice)
        if sample.result.dtype.kind == "O":
            option = "task=regression" if options.tolerance is None else "tolerance"
            raise misfit(option, f"the output {quoted(output)} is text")
        targets = answer_names(sample, math.prod(shape)) if shape else None
        return TaskPlan(
            name="regression",
            prediction="the numbers themselves" if shape else "the number itself",
            output=output,
            targets=targets,
            findings=targets_without_leaves(sample.model.proto.graph, targets) if targets else [],
        )

    def judge(self, results: Results, labels: NDArray[np.float64]) -> Columns:
        return {"label": labels, **self.answers(results)}

    def answers(self, results: Results) -> Columns:
        return {"prediction": results[self.plan.output].astype(np.float64)}

    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        own, others = (len(each.plan.targets or [None]) for each in (self, baseline))
        if own != others:
            raise answers_differ_in_kind(counted(own, "number"), f"{others:,}")
        refuse_unanswered(np.concatenate([~np.isfinite(each).all(axis=1) for _, each in answers.blocks("prediction")]))
        return scored.with_columns(lambda place: {"label": answers.block("prediction", place)})

    def outcomes(self, scored: ScoredRows, holdout: Regressed | None) -> Regressed:
        labels = scored.numbers("label")
        tolerance = self.options.tolerance if holdout is None else holdout.tolerance
        if tolerance is None:
            tolerance = _DEFAULT_TOLERANCE * _deviation(labels)
        rows = self._rows(labels, scored.numbers("prediction"), tolerance)
        if not self.plan.findings and POINT_PREDICTIONS.is_met(rows):  # what the graph shows explains the rest
            self.findings += regression_faults(rows, self.plan.targets)
        return rows

    def column_outcomes(self, scored: ScoredRows, holdout: Regressed) -> Regressed:
        return self._rows(holdout.labels, scored.numbers("baseline"), holdout.tolerance)

    def changed(self, baseline: Regressed, model: Regressed) -> NDArray[np.bool_]:
        """By more than the tolerance, in any target or quantile."""
        others, own = (each.predictions if each.bands is None else each.bands for each in (baseline, model))
        return ~_regressed(others, own, model.tolerance).correct

    def counts(self, rows: Regressed) -> dict[str, Any]:
        errors = values_of([MAE, RMSE, R2], replace(rows, weights=None))
        residuals = Residuals(
            **(errors if POINT_PREDICTIONS.is_met(rows) else dict.fromkeys(errors)),
            quantiles=self.options.quantiles,
            label_deviation=_deviation(rows.labels),
            tolerance=rows.tolerance,
            guess_share=_guess_share(rows.labels, rows.tolerance),
            sample=[] if rows.quantiles else _sample(rows.labels.ravel(), rows.predictions.ravel()),
        )
        return {"residuals": residuals}

    def tables(self, rows: Regressed, baseline: Regressed | None) -> dict[str, Any]:
        targets = []
        for target, name in enumerate(self.plan.targets or ()):
            alone = replace(rows, labels=rows.labels[:, [target]], predictions=rows.predictions[:, [target]])
            targets.append(TargetScore(label=name, **values_of([MAE, RMSE, R2, WAPE], alone)))
        return {"targets": targets or None}

    def sort_keys(self, rows: Regressed) -> list[NDArray[Any]]:
        return [rows.labels, rows.predictions]

    def losses(self, rows: Regressed) -> NDArray[np.floating]:
        return pinball_losses(rows).mean(axis=1) if rows.quantiles else rows.absolute_errors()

    def shown(self, rows: Regressed, which: Selection) -> Columns:
        labels, predictions = rows.labels[which], rows.predictions[which]
        if self.plan.targets:
            return {"answer_share": _within(rows.tolerance, labels, predictions).mean(axis=1)}
        return {"label": labels[:, 0], "prediction": predictions[:, 0]}

    def each_answer(self, scored: ScoredRows, rows: Regressed, place: slice) -> Columns:
        if rows.bands is not None:
            return {
                f"prediction:{each}": output for each, output in zip(rows.quantiles, rows.bands[place].T, strict=True)
            }
        targets = self.plan.targets or []
        is_shown = 0 < len(targets) <= _MOST_TARGETS_SHOWN
        return named_answers(targets, rows.labels[place].T, rows.predictions[place].T) if is_shown else {}

    def severity(self, rows: Regressed, which: Selection) -> NDArray[np.floating]:
        return self.losses(rows.take(which))

    def _rows(self, labels: NDArray[np.float64], outputs: NDArray[np.float64], tolerance: float) -> Regressed:
        quantiles = self.options.quantiles
        return banded(labels, outputs, quantiles, tolerance) if quantiles else _regressed(labels, outputs, tolerance)


def _plan_quantiles(sample: Sample, quantiles: list[float]) -> TaskPlan:
    output, result = sample.choice.output.name, sample.result
    if label_shape(sample):
        raise misfit("quantiles", "they are of one label, and each row has several", "Evaluate one target at a time.")
    if result.shape[1:] != (len(quantiles),) or result.dtype.kind == "O":
        reason = f"it lists {len(quantiles):,}, and the output {quoted(output)} does not give so many numbers for a row"
        raise misfit("quantiles", reason, "List one quantile for each of the model's outputs, in their order.")
    return TaskPlan(name="regression", prediction="a quantile of the label from each number", output=output)


def _regressed(labels: NDArray[np.float64], predictions: NDArray[np.float64], tolerance: float) -> Regressed:
    labels, predictions = labels.reshape(len(labels), -1), predictions.reshape(len(labels), -1)
    correct = [_within(tolerance, labels[place], predictions[place]).all(axis=1) for place in places(len(labels))]
    return Regressed(labels=labels, predictions=predictions, correct=np.concatenate(correct), tolerance=tolerance)


@np.errstate(all="ignore")
def _within(tolerance: float, labels: NDArray[np.float64], predictions: NDArray[np.float64]) -> NDArray[np.bool_]:
    """0.4 is within 0.1 of 0.3, though binary fractions put it a little further off."""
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


def _guess_share(labels: NDArray[np.float64], tolerance: float) -> float:
    """For each target, the guess is the middle of the range of twice the tolerance that holds most labels."""
    if len(labels) > _GUESS_ROWS:
        labels = labels[np.random.default_rng(0).integers(len(labels), size=_GUESS_ROWS)]
    right = np.ones(len(labels), bool)
    for target in labels.reshape(len(labels), -1).T:
        ordered = np.sort(target)
        in_range = ordered.searchsorted(ordered + 2 * tolerance, "right") - np.arange(len(ordered))
        lowest = ordered[in_range.argmax()]
        right &= (lowest <= target) & (target <= lowest + 2 * tolerance)
        if not right.any():
            break
    return float(right.mean())


def _sample(labels: NDArray[np.float64], predictions: NDArray[np.float64]) -> list[tuple[float, float]]:
    """Pairs to plot, drawn uniformly with a fixed seed."""
    finite = np.flatnonzero(np.isfinite(predictions))
    drawn = np.sort(np.random.default_rng(0).choice(finite, min(len(finite), _SAMPLE_ROWS), replace=False))
    return list(zip(labels[drawn].tolist(), predictions[drawn].tolist(), strict=True))


TASK = Regression
