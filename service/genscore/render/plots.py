"""The pictures that put one row per thing on a shared axis: checks, errors, G, classes, slices and layers."""

from dataclasses import dataclass

from genscore.render import outline, scales
from genscore.report import headline
from genscore.report.headline import Standing
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.capacity import Capacity
from genscore_schemas.gate import Check
from genscore_schemas.intervals import Interval
from genscore_schemas.report import ClassScore, Report, Slice

_MOST_CHECKS = 12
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


def checks(report: Report) -> list[Plot]:
    """Each check that rests on a bound, with the bound that decided it. One on the error is drawn with the error."""
    on_error = headline.error_standing(report).check
    drawn = []
    for check in outline.checks(report):
        found = headline.check_standing(report, check)
        if found is None or found.deciding_bound is None or (on_error and check.name == on_error.name):
            continue
        row, limit = _row(check.name, _subject(check, found), found), _limit(found)
        drawn.append(Plot([row], scales.of_metric(found.metric, _reached([row], limit)), limit))
    return drawn[:_MOST_CHECKS]


def error(report: Report) -> Plot:
    holdout, found = report.holdout, headline.error_standing(report)
    note = "with its interval" if found.deciding_bound is None else "with the gate's bound"
    rows, limit = [_row("Holdout", note, found)], _limit(found)
    others = {
        "Training set": report.train,
        "Validation set": report.validation,
        "Baseline": report.baseline or report.baseline_column,
    }
    rows += [
        Row(name, "", other.error, percent(other.error), reference=True) for name, other in others.items() if other
    ]
    if report.train and report.train.bound:
        bound = report.train.bound.high
        rows.append(Row("Training bound", "from the training error alone", bound, percent(bound), reference=True))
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
    rows = [Row("G", "right rows per bit", result.g, f"{number(ends.low)} to {number(ends.high)}", ends)]
    if (information := result.g_information) is not None:
        rows.append(Row("Information", "label bits explained per bit", information, number(information), None, True))
    check = _check(report, "min_g")
    limit = Line(check.limit, f"limit {check.limit:g}") if check else None
    return Plot(rows, scales.around_one(_reached(rows, limit)), limit)


def recall(report: Report) -> Plot:
    """The weakest classes, and with them the one that decided min_recall."""
    classes, check = outline.weakest_classes(report), _check(report, "min_recall")
    deciding = check.class_label if check else None
    rows = [_class_row(each) for place, each in enumerate(classes) if place < _MOST_CLASSES or each.label == deciding]
    limit = Line(check.limit, outline.limit_of("recall", check.limit)) if check else None
    return Plot(rows, scales.shares([1]), limit, len(classes) - len(rows))


def slices(report: Report) -> Plot:
    key = outline.slice_metric(report)
    rows, limit = [], None
    for part in outline.slices_to_show(report, key, _MOST_SLICES):
        found = headline.standing(report, key, part)
        if found:
            rows.append(_slice_row(part, found))
            limit = limit or _limit(found)
    check = _check(report, "max_slice_error")
    if limit is None and check and key == "error":  # release 1.0.0 did not store which slice decided
        limit = Line(check.limit, outline.limit_of(key, check.limit))
    scale = scales.of_metric(headline.metric_of(key), [0, *_reached(rows, limit)])
    return Plot(rows, scale, limit, len(report.slices or []) - len(rows))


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


def _slice_row(part: Slice, found: Standing) -> Row:
    note = counted(part.rows, "row")
    if found.check:
        note += f"; decided the check, {outline.deciding_range(found) or 'without a bound'}"
    label = f"{part.column} = {part.value or '(empty)'}"
    return Row(label, note, found.value, found.metric.spell(found.value), _interval(found))


def _row(label: str, note: str, found: Standing) -> Row:
    return Row(label, note, found.value, outline.deciding_range(found), _interval(found))


def _interval(found: Standing) -> Interval | None:
    """From the value to the bound that decided a check, or else the two-sided interval."""
    if found.deciding_bound is not None:
        low, high = sorted((found.value, found.deciding_bound))
        return Interval(low=low, high=high)
    return None if found.low is None or found.high is None else Interval(low=found.low, high=found.high)


def _subject(check: Check, found: Standing) -> str:
    """What a check measured, such as "MAE where site = south: 2.4"."""
    subject = headline.title_of(found.key)
    if check.against_baseline and check.name != "max_error_increase":
        subject += " against the baseline's"
    if check.slice_column is not None:
        subject += f" where {check.slice_column} = {check.slice_value or '(empty)'}"
    return f"{capitalized(subject)}: {found.metric.spell(found.value)}"


def _limit(found: Standing) -> Line | None:
    return Line(found.check.limit, outline.limit_of(found.key, found.check.limit)) if found.check else None


def _check(report: Report, name: str) -> Check | None:
    return next((check for check in outline.checks(report) if check.name == name), None)


def _ends(rows: list[Row]) -> list[float]:
    return [end for row in rows for end in (dict(row.interval).values() if row.interval else [row.value])]


def _reached(rows: list[Row], limit: Line | None) -> list[float]:
    """The values that a scale must hold."""
    return [*_ends(rows), limit.value] if limit else _ends(rows)
