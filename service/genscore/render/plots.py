"""The pictures that put one row per thing on a shared axis: errors, G, classes, slices and layers."""

from dataclasses import dataclass

from genscore.render import outline, scales
from genscore.render.text import given_percent, span
from genscore.wording import counted, number, percent
from genscore_schemas.capacity import Capacity
from genscore_schemas.gate import Check
from genscore_schemas.intervals import Interval
from genscore_schemas.report import ClassScore, Report, Slice

_MOST_CLASSES = 12
_MOST_SLICES = 20
_MOST_LAYERS = 16
# Guessing is often so bad that a scale which reached it would shrink the intervals to dots.
_GUESSING_REACH = 3


@dataclass(frozen=True)
class Row:
    label: str
    note: str
    value: float
    text: str
    interval: Interval | None = None
    reference: bool = False
    """Drawn hollow: something to compare with."""


@dataclass(frozen=True)
class Line:
    value: float
    label: str


@dataclass(frozen=True)
class Plot:
    rows: list[Row]
    scale: scales.Scale
    limit: Line | None = None
    left_out: int = 0


def error(report: Report) -> Plot:
    holdout, intervals = report.holdout, report.holdout.error_interval
    methods = {"Hoeffding interval": intervals.hoeffding, "exact interval": intervals.exact}
    rows = [Row("Holdout", name, holdout.error, span(ends), ends) for name, ends in methods.items() if ends]
    limit = None
    if check := _check(report, "max_error") or _check(report, "min_accuracy"):
        allowed = _as_error(check, check.limit)
        limit = Line(allowed, f"limit {given_percent(allowed)}")
        if check.bound is not None:
            bound = _as_error(check, check.bound)
            reach = Interval(low=holdout.error, high=bound)
            rows.append(Row("Gate", "one-sided bound", holdout.error, f"up to {percent(bound, 2)}", reach))
    others = {"Training set": report.train, "Validation set": report.validation, "Baseline model": report.baseline}
    rows += [
        Row(name, "", other.error, percent(other.error), reference=True) for name, other in others.items() if other
    ]
    reached = _reached(rows, limit)
    if holdout.majority_share is not None:
        guessing = 1 - holdout.majority_share
        reached += [guessing] if guessing <= _GUESSING_REACH * max(reached) else []
        note = "the commonest label" + ("; off the scale" if guessing > scales.shares(reached).high else "")
        rows.append(Row("Guessing", note, guessing, percent(guessing), reference=True))
    return Plot(rows, scales.shares(reached), limit)


def generalization(report: Report) -> Plot | None:
    result = report.generalization
    if result.g is None or result.low is None or result.high is None:
        return None
    ends = Interval(low=result.low, high=result.high)
    rows = [Row("G", "correct points per bit", result.g, f"{number(ends.low)} to {number(ends.high)}", ends)]
    if (information := result.g_information) is not None:
        rows.append(Row("Information", "label bits explained per bit", information, number(information), None, True))
    check = _check(report, "min_g")
    limit = Line(check.limit, f"limit {check.limit:g}") if check else None
    return Plot(rows, scales.around_one(_reached(rows, limit)), limit)


def recall(report: Report) -> Plot:
    classes = outline.weakest_classes(report)
    rows = [_class_row(score) for score in classes[:_MOST_CLASSES]]
    return Plot(rows, scales.shares([1]), _share_limit(report, "min_recall"), len(classes) - len(rows))


def slices(report: Report) -> Plot:
    parts = outline.weakest_slices(report)
    rows = [_slice_row(part) for part in parts[:_MOST_SLICES]]
    limit = _share_limit(report, "max_slice_error")
    return Plot(rows, scales.shares(_reached(rows, limit)), limit, len(parts) - len(rows))


def layers(capacity: Capacity) -> Plot:
    """The layers with the most bits, in the graph's order."""
    largest = sorted(enumerate(capacity.layers), key=lambda numbered: -numbered[1].bits)[:_MOST_LAYERS]
    rows = [
        Row(layer.name, f"{layer.kind}: {layer.rule}", layer.bits, counted(layer.bits, "bit"))
        for _, layer in sorted(largest, key=lambda numbered: numbered[0])
    ]
    scale = scales.Scale(0, max([1, *_reached(rows, None)]), {})
    return Plot(rows, scale, left_out=len(capacity.layers) - len(rows))


def _class_row(score: ClassScore) -> Row:
    note = f"{score.correct:,} of {score.rows:,}; precision {percent(score.precision)}"
    return Row(score.label, note, score.correct / score.rows, percent(score.recall))


def _slice_row(part: Slice) -> Row:
    label = f"{part.column} = {part.value or '(empty)'}"
    return Row(label, counted(part.rows, "row"), part.error, percent(part.error), part.error_interval.hoeffding)


def _check(report: Report, name: str) -> Check | None:
    return next((check for check in outline.checks(report) if check.name == name), None)


def _share_limit(report: Report, name: str) -> Line | None:
    check = _check(report, name)
    return Line(check.limit, f"limit {given_percent(check.limit)}") if check else None


def _as_error(check: Check, share: float) -> float:
    return 1 - share if check.name == "min_accuracy" else share


def _reached(rows: list[Row], limit: Line | None) -> list[float]:
    """The values that a scale must hold."""
    ends = [row.interval.high if row.interval else row.value for row in rows]
    return [*ends, limit.value] if limit else ends
