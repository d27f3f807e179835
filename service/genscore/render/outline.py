"""What every view of a report says, so that the page, the Markdown and the terminal agree."""

import math
from dataclasses import dataclass

from genscore.render.text import given_percent, series, span
from genscore.report import headline as lead
from genscore.report.headline import Standing
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.gate import Check
from genscore_schemas.interpretation import InputBinding
from genscore_schemas.intervals import Interval
from genscore_schemas.metrics import AnswerScore
from genscore_schemas.options import GATE_OPTIONS
from genscore_schemas.report import ClassScore, Comparison, Report, Score, Slice

HEADLINES = {"pass": "Gate passed", "fail": "Gate failed", "inconclusive": "Gate inconclusive"}
_BOUND_WORDS = {"pass": "at worst", "fail": "at best", "inconclusive": "could be"}
_MOST_LEAD_METRICS = 4
_MOST_INPUTS = 12
_MOST_NAMES = 12

checks = lead.worst_first


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    note: str


def headline(report: Report) -> str:
    if report.gate:
        return HEADLINES[report.gate.verdict]
    if leads_with_error(report):
        return f"{report.holdout.correct:,} of {counted(report.holdout.rows, 'row')} correct"
    standings = lead.lead_standings(report)[:2]
    return capitalized(", ".join(f"{each.metric.title} {each.metric.spell(each.value)}" for each in standings))


def leads_with_error(report: Report) -> bool:
    return lead.lead_standings(report)[0].key in ("error", "accuracy")


def reason(check: Check) -> str:
    """Why, for a place that already shows the check's name and verdict. Release 1.0.0 stored only the message."""
    return capitalized(f"{check.reason}.") if check.reason else check.message


def range_of(standing: Standing) -> str:
    """Its two ends, such as "18% to 22%"; empty if it has neither."""
    low, high, spell = standing.low, standing.high, standing.metric.spell
    if low is None:
        return "" if high is None else f"up to {spell(high)}"
    if high is None:
        return f"{spell(low)} or more"
    return span(Interval(low=low, high=high)) if standing.metric.is_share else f"{spell(low)} to {spell(high)}"


def deciding_range(standing: Standing) -> str:
    """The bound that decided a check, in the words of its message. Without one, the range."""
    if standing.check is None or standing.deciding_bound is None:
        return range_of(standing)
    return f"{_BOUND_WORDS[standing.check.verdict]} {standing.metric.spell(standing.deciding_bound)}"


def limit_of(key: str, limit: float) -> str:
    return f"limit {given_percent(limit) if lead.metric_of(key).is_share else number(limit, 8)}"


def key_figures(report: Report) -> list[Figure]:
    """The metrics that the report leads with, each with one range; then the right rows, the capacity and G."""
    capacity = report.capacity
    standings = lead.lead_standings(report)[:_MOST_LEAD_METRICS]
    return [
        *(_metric_figure(report, each) for each in standings),
        _right_rows(report, share_is_shown=any(each.key == "accuracy" for each in standings)),
        Figure("Capacity", counted(capacity.mec_bits, "bit"), counted(capacity.parameters, "parameter")),
        Figure("G", number(report.generalization.g), _note_on_g(report)),
    ]


def other_figures(report: Report) -> list[Figure]:
    """The figures that only some reports have."""
    figures = []
    top = report.classification.top_k if report.classification else None
    if top:
        figures.append(Figure(f"Top-{top.k} error", percent(top.error, 2), f"{top.correct:,} of {top.rows:,} correct"))
    if report.train:
        overlap = f"; overlap with the holdout: {report.train.overlap_rows:,}"
        figures.append(_other_set(report, "Training", report.train, overlap))
    if report.validation:
        figures.append(_other_set(report, "Validation", report.validation))
    baseline = report.baseline or report.baseline_column
    return figures + (_baseline_figures(report, baseline) if baseline else [])


def _metric_figure(report: Report, standing: Standing) -> Figure:
    note = deciding_range(standing)
    if standing.check:
        note = "; ".join(filter(None, [note, limit_of(standing.key, standing.check.limit)]))
    elif note:
        note += f" at {'about ' if standing.approximate else ''}{given_percent(report.confidence)} confidence"
    label = capitalized(lead.title_of(standing.key))
    counts_rows = standing.key not in report.metrics or (standing.check and standing.check.name in GATE_OPTIONS)
    if report.weight is not None and not counts_rows:
        label += ", weighted"
    return Figure(label, standing.metric.spell(standing.value), note)


def _right_rows(report: Report, share_is_shown: bool) -> Figure:
    holdout = report.holdout
    note = f"of {holdout.rows:,}"
    if holdout.majority_share is not None:
        note += f"; guessing gets {percent(holdout.majority_share)}"
    label = "Accuracy" if report.classification else "Rows wholly right"
    if report.regression:
        label = f"Within ±{number(report.regression.tolerance, 4)}"
    elif share_is_shown:
        return Figure("Rows right", f"{holdout.correct:,}", note)
    return Figure(label, percent(holdout.accuracy, 2), f"{holdout.correct:,} {note}")


def _other_set(report: Report, name: str, score: Score, more: str = "") -> Figure:
    """Beside a regressor's MAE, a bare "error" would be taken for a size and not for a share of rows."""
    note = counted(score.rows, "row") + more
    if report.regression:
        return Figure(f"{name}, within ±{number(report.regression.tolerance, 4)}", percent(1 - score.error, 2), note)
    return Figure(f"{name} error", percent(score.error, 2), note)


def _note_on_g(report: Report) -> str:
    """G above 1 is called generalizing in the JSON, but a guess or an overfit model can reach it too."""
    result = report.generalization
    if result.g is None:
        return "the model has no learned capacity"
    if result.above_chance is False:
        return "not above chance"
    if result.points <= report.capacity.mec_bits:
        return "too few holdout rows to exceed 1"
    return "right rows per bit"


def _baseline_figures(report: Report, baseline: Comparison) -> list[Figure]:
    """The baseline in the first metric that has one, and how many answers differ from its own."""
    swaps = f"fixes {counted(baseline.only_baseline_wrong, 'row')} and breaks {baseline.only_model_wrong:,}"
    figure = Figure("Baseline error", percent(baseline.error, 2), f"the model {swaps}; p = {number(baseline.p_value)}")
    first = lead.lead_standings(report)[0]
    found = report.metrics.get(first.key)
    if found and found.baseline and not leads_with_error(report):
        note = f"the model's change is {signed(first.key, found.baseline.change)}"
        figure = Figure(f"Baseline {lead.title_of(first.key)}", first.metric.spell(found.baseline.value), note)
    if baseline.changed is None:
        return [figure]
    share = percent(baseline.changed / report.holdout.rows, 2)
    beyond = f", by more than {number(report.regression.tolerance, 4)}" if report.regression else ""
    return [figure, Figure("Answers changed", f"{baseline.changed:,}", f"{share} of the rows{beyond}")]


def signed(key: str, change: float) -> str:
    """A change in a metric, with its sign. That of a share is in percentage points."""
    metric, sign = lead.metric_of(key), "+" if change > 0 else ""
    return f"{sign}{number(100 * change)} pp" if metric.is_share else f"{sign}{metric.spell(change)}"


def weakest_classes(report: Report) -> list[ClassScore]:
    """The holdout's classes, by rising recall."""
    classes = report.classification.classes if report.classification else []
    return sorted((score for score in classes if score.rows), key=lambda score: score.correct / score.rows)


def weakest_answers(report: Report) -> list[AnswerScore]:
    """The tags or classes that occur, by rising F1, and among equals the commonest first."""
    occurring = (score for score in report.answers or [] if score.f1 is not None)
    return sorted(occurring, key=lambda score: (score.f1, -score.labelled))


def slice_metric(report: Report) -> str:
    """What the slices are compared on: what the gate limits in each, or else what fits the task."""
    for check in checks(report):
        if check.slice_column is not None and not check.against_baseline:
            return lead.key_of(report, check) or "error"
    own = lead.task_metrics(report)[0]
    return own if report.task != "classification" and own in report.metrics else "error"


def weakest_slices(report: Report, key: str = "error") -> list[Slice]:
    """Worst first in that metric, and last those where it has no value."""

    def merit(part: Slice) -> tuple[float, int]:
        found = lead.measured(report, key, part)
        return -found.metric.worse * found.value if found else math.inf, -part.rows

    return sorted(report.slices or [], key=merit)


def slices_to_show(report: Report, key: str, most: int) -> list[Slice]:
    """The weakest slices, and with them any that decided a check: a small one can do that without being weak."""
    deciding = {(check.slice_column, check.slice_value) for check in checks(report)}
    ordered = weakest_slices(report, key)
    return [part for place, part in enumerate(ordered) if place < most or (part.column, part.value) in deciding]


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
        ("Positive class", (report.classification and report.classification.positive_class) or ""),
        ("Weight", report.weight or ""),
        ("Batch size", f"{decided.batch_size:,}"),
    ]
    return [(topic, decision) for topic, decision in topics if decision]


def _binding(binding: InputBinding) -> str:
    shape = ", ".join("?" if size is None else str(size) for size in binding.shape)
    return "; ".join([f"{binding.type} [{shape}] from {series(binding.columns, _MOST_NAMES)}", *binding.steps])
