"""What every view of a report says, so that the page, the Markdown and the terminal agree."""

from dataclasses import dataclass

from genscore.render.text import given_percent, series, span
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.gate import Check
from genscore_schemas.interpretation import InputBinding
from genscore_schemas.report import ClassScore, Report, Slice

_HEADLINES = {"pass": "Gate passed", "fail": "Gate failed", "inconclusive": "Gate inconclusive"}
_WORST_FIRST = ("fail", "inconclusive", "pass")
_READINGS = {
    "needs_more_data": "needs more data",
    "memorizing": "memorizing",
    "generalizing": "generalizing",
    "unknown": "the model has no learned capacity",
}
_MOST_INPUTS = 12
_MOST_NAMES = 12


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    note: str


def headline(report: Report) -> str:
    if report.gate:
        return _HEADLINES[report.gate.verdict]
    return f"{report.holdout.correct:,} of {counted(report.holdout.rows, 'row')} correct"


def checks(report: Report) -> list[Check]:
    """The checks that stopped the model come first."""
    return sorted(report.gate.checks, key=lambda check: _WORST_FIRST.index(check.verdict)) if report.gate else []


def reason(check: Check) -> str:
    """Why, for a place that already shows the check's name and verdict. Release 1.0.0 stored only the message."""
    return capitalized(f"{check.reason}.") if check.reason else check.message


def key_figures(report: Report) -> list[Figure]:
    holdout, capacity, generalization = report.holdout, report.capacity, report.generalization
    likely = f"{span(holdout.error_interval.hoeffding)} at {given_percent(report.confidence)} confidence"
    standard = (
        f"within ±{report.regression.tolerance:g}"
        if report.regression
        else f"guessing gets {percent(holdout.majority_share)}"
    )
    # G can be large for a model that has learned nothing, so the word "generalizing" would mislead here.
    reading = "not above chance" if generalization.above_chance is False else _READINGS[generalization.reading]
    return [
        Figure("Error", percent(holdout.error, 2), likely),
        Figure("Accuracy", percent(holdout.accuracy, 2), f"{holdout.correct:,} of {holdout.rows:,}; {standard}"),
        Figure("Capacity", counted(capacity.mec_bits, "bit"), counted(capacity.parameters, "parameter")),
        Figure("G", number(generalization.g), reading),
    ]


def other_figures(report: Report) -> list[Figure]:
    """The figures that only some reports have."""
    figures = []
    if regression := report.regression:
        note = f"RMSE {number(regression.rmse)}; R² {number(regression.r2)}"
        figures.append(Figure("Mean absolute error", number(regression.mae), note))
    if report.classification and (top := report.classification.top_k):
        figures.append(Figure(f"Top-{top.k} error", percent(top.error, 2), f"{top.correct:,} of {top.rows:,} correct"))
    if train := report.train:
        note = f"{counted(train.rows, 'row')}; overlap with the holdout: {train.overlap_rows:,}"
        figures.append(Figure("Training error", percent(train.error, 2), note))
    if validation := report.validation:
        figures.append(Figure("Validation error", percent(validation.error, 2), counted(validation.rows, "row")))
    if baseline := report.baseline:
        note = (
            f"the model fixes {counted(baseline.only_baseline_wrong, 'row')} "
            f"and breaks {baseline.only_model_wrong:,}; p = {number(baseline.p_value)}"
        )
        figures.append(Figure("Baseline error", percent(baseline.error, 2), note))
    return figures


def weakest_classes(report: Report) -> list[ClassScore]:
    """The holdout's classes, by rising recall."""
    classes = report.classification.classes if report.classification else []
    return sorted((score for score in classes if score.rows), key=lambda score: score.correct / score.rows)


def weakest_slices(report: Report) -> list[Slice]:
    return sorted(report.slices or [], key=lambda part: (-part.error, -part.rows))


def decisions(report: Report) -> list[tuple[str, str]]:
    """What was decided for the user, as (topic, decision)."""
    decided = report.interpretation
    inputs, hidden = decided.inputs[:_MOST_INPUTS], decided.inputs[_MOST_INPUTS:]
    topics = [
        ("Task", report.task),
        ("Format", decided.format),
        ("Label", decided.label),
        *((f"Input {binding.name}", _binding(binding)) for binding in inputs),
        ("Other inputs", series([binding.name for binding in hidden], _MOST_NAMES)),
        ("Unused columns", series(decided.unused_columns, _MOST_NAMES)),
        ("Output", decided.output),
        ("Prediction", decided.prediction),
        ("Threshold", "" if decided.threshold is None else f"{decided.threshold:g}"),
        ("Classes", series(decided.classes or [], _MOST_NAMES)),
        ("Batch size", f"{decided.batch_size:,}"),
    ]
    return [(topic, decision) for topic, decision in topics if decision]


def _binding(binding: InputBinding) -> str:
    shape = ", ".join("?" if size is None else str(size) for size in binding.shape)
    return "; ".join([f"{binding.type} [{shape}] from {series(binding.columns, _MOST_NAMES)}", *binding.steps])
