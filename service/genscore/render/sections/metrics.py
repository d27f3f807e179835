"""How well the model does on the holdout as a whole: its error, its checks and its metrics."""

from genscore.render import scales
from genscore.render.blocks import Depth, Section, Table
from genscore.render.plots import Limit, Row, RowPlot, extent
from genscore.render.text import given_percent, range_of, series, signed, slice_name
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.wording import capitalized, counted, number, percent, plural_of
from genscore_schemas.gate import Check
from genscore_schemas.metrics import MetricChange
from genscore_schemas.report import Report

_MOST_CHECKS = 12
_MOST_NAMED = 12
# Guessing is often so bad that a scale which reached it would shrink the intervals to dots.
_GUESSING_REACH = 3


def leading_error(report: Report) -> Section | None:
    return _error(report) if headline.leads_with_error(report) else None


def checks(report: Report) -> Section | None:
    """Each check that rests on a bound. One on the error is drawn with the error."""
    on_error = headline.error_result(report).check
    plots = []
    for check in headline.worst_first(report):
        result = headline.check_result(report, check)
        if result is None or result.deciding_bound is None or (on_error and check.name == on_error.name):
            continue
        rows, limit = [Row.of(check.name, _measured_by(report, check, result), result)], Limit.of(result.check)
        plots.append(RowPlot(rows, scales.of_metric(result.metric, extent(rows, limit)), limit))
    lead = (
        "The dot is what was measured. To pass, a check's worst case must clear the limit, and it fails if even its "
        "best case does not. The bar runs to the worst case, or for a check that failed to the best."
    )
    return Section("Checks and their limits", lead, plots[:_MOST_CHECKS], Depth.PAGE) if plots else None


def metrics(report: Report) -> Section | None:
    """Every metric with its two-sided interval, the task's own first."""
    if not report.metrics:
        return None
    first = headline.task_metrics(report)
    keys = sorted(report.metrics, key=lambda key: first.index(key) if key in first else len(first))
    compared = any(found and found.baseline for found in report.metrics.values())
    rows = []
    for key in keys:
        found, result = report.metrics[key], headline.measured(report, key)
        row = [capitalized(headline.title_of(key, report.labels_from)), "undefined", ""]
        if found and result:
            row[1:] = result.metric.spell(found.value), _marked(range_of(result), found.guarantee)
        rows.append(row + (_change(key, found.baseline if found else None) if compared else []))
    headings = ["Metric", "Value", "Interval", *(["Baseline", "Change", "Its interval"] if compared else [])]

    lead = (
        f"On new data like the holdout, each interval holds its metric with {given_percent(report.confidence)} "
        "confidence. Those marked ≈ are approximate; the others hold for any data."
    )
    if report.weight is not None:
        lead += f" The rows are weighted by the column {report.weight}."
    if report.mean_over:
        lead += f" The means over classes take only {series(report.mean_over, _MOST_NAMED)}."
    task = headline.task_of(report)
    if report.labels_from:
        lead += " The baseline's answers stand for the labels, so each says how like it the model is, not how good."
    elif task.several_answers:
        lead += f" Accuracy counts the {plural_of(task.unit)} whose every answer is right."
    elif not (report.classification or report.regression):
        lead += f" Accuracy counts each {task.unit} {task.correct_row}."
    if report.gate:
        lead += " A check needs only one end, so its bound is a little tighter."
    return Section("Metrics", lead, [Table(headings, rows, brief_rows=len(rows), keys=keys)])


def later_error(report: Report) -> Section | None:
    return None if headline.leads_with_error(report) else _error(report)


SECTIONS = (leading_error, checks, metrics, later_error)


def _error(report: Report) -> Section:
    holdout, result = report.holdout, headline.error_result(report)
    wrong = headline.task_of(report).wrong_rows.format(
        rows=f"{holdout.rows - holdout.correct:,} of {counted(holdout.rows, headline.task_of(report).unit)}",
        tolerance=number(headline.tolerance_of(report), 6),
    )
    confidence = f"{'about ' if result.approximate else ''}{given_percent(report.confidence)} confidence"
    title = headline.title_of("error", report.labels_from)
    meaning = f"On new data like the holdout, the interval holds its {title} with {confidence}."
    if result.check:
        meaning = (
            "To pass, the worst case must stay left of the limit. The check fails if even the best is right of it."
        )
    return Section(capitalized(title), f"The model {wrong}. {meaning}", [_error_plot(report, result)], Depth.PAGE)


def _error_plot(report: Report, result: MetricResult) -> RowPlot:
    note = "with its interval" if result.deciding_bound is None else "with the gate's bound"
    rows, limit = [Row.of("Holdout", note, result)], Limit.of(result.check)
    others = {
        "Training set": report.train,
        "Validation set": report.validation,
        "Baseline": None if report.labels_from else report.baseline or report.baseline_column,
    }
    rows += [_reference(name, "", other.error) for name, other in others.items() if other]
    if report.train and report.train.bound:
        rows.append(_reference("Training bound", "from the training error alone", report.train.bound.high))
    reached = extent(rows, limit)
    if report.holdout.majority_share is not None:
        guessing = 1 - report.holdout.majority_share
        reached += [guessing] if guessing <= _GUESSING_REACH * max(reached) else []
        note = "the baseline's commonest answer" if report.labels_from else "the commonest label"
        note += "; off the scale" if guessing > scales.shares(reached).high else ""
        rows.append(_reference("Guessing", note, guessing))
    return RowPlot(rows, scales.shares(reached), limit)


def _reference(label: str, note: str, error: float) -> Row:
    return Row(label, note, error, percent(error), reference=True)


def _measured_by(report: Report, check: Check, result: MetricResult) -> str:
    """Such as "MAE where site = south: 2.4"."""
    title = headline.title_of(result.key, report.labels_from)
    if check.against_baseline and check.name != "max_error_increase":
        title += " against the baseline's"
    if check.slice_column is not None and check.slice_value is None:
        title += f" by {check.slice_column}"
    elif check.slice_column is not None:
        title += f" where {slice_name(check.slice_column, check.slice_value)}"
    return f"{capitalized(title)}: {result.metric.spell(result.value)}"


def _change(key: str, baseline: MetricChange | None) -> list[str]:
    if baseline is None:
        return ["", "", ""]
    ends = ""
    if baseline.low is not None and baseline.high is not None:
        ends = f"{signed(key, baseline.low)} to {signed(key, baseline.high)}"
    value = headline.metric_of(key).spell(baseline.value)
    return [value, signed(key, baseline.change), _marked(ends, baseline.guarantee)]


def _marked(interval: str, guarantee: str) -> str:
    return f"≈ {interval}" if interval and guarantee == "approximate" else interval
