"""Where the model goes wrong: in which slices, and on which rows."""

import math

from genscore.render import scales
from genscore.render.blocks import Depth, Figure, Section, Table
from genscore.render.plots import Limit, Row, RowPlot, extent
from genscore.render.text import clip, deciding_range, more_in_json, range_of, slice_name
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.tasks import TASKS
from genscore.wording import capitalized, counted, number
from genscore_schemas.report import Report, Slice

_MOST_SLICES = 20


def slices(report: Report) -> Section | None:
    """The weakest slices, and with them any that a check rests on: a small one can be that without being weak."""
    if not report.slices:
        return None
    key = _slice_metric(report, report.slices)
    title = headline.title_of(key)
    deciding = {(check.slice_column, check.slice_value) for check in headline.worst_first(report)}
    rows, limit = [], None
    for place, part in enumerate(_weakest_first(report, report.slices, key)):
        wanted = place < _MOST_SLICES or (part.column, part.value) in deciding
        if wanted and (result := headline.gate_result(report, key, part)):
            rows.append(_slice_row(part, result))
            limit = limit or Limit.of(result.check)
    lead = f"The {title} of each slice with its interval, worst first. A wide interval means few rows."
    if limit:
        lead += " The slice that is weakest for the check has that check's bound instead."
    scale = scales.of_metric(headline.metric_of(key), [0, *extent(rows, limit)])
    caption = more_in_json(len(report.slices) - len(rows), ", none measured to be worse")
    plot = RowPlot(rows, scale, limit, caption=caption, headings=("Slice", "Rows and interval", capitalized(title)))
    gist = Figure("Weakest slice", rows[0].text, f"{title} where {clip(rows[0].label, 100)}") if rows else None
    return Section("Slices", lead, [plot], Depth.DETAIL, gist=gist)


def weak_slices(report: Report) -> Section | None:
    if report.weak_slices is None:
        return None
    if not report.weak_slices:
        lead = (
            "A search over single columns and pairs found no slice on which the model does clearly worse than on "
            "the rest."
        )
        return Section("Weak slices", lead, [])
    key, rows = TASKS[report.task].weak_slice_metric, []
    for part in report.weak_slices:
        result = MetricResult(key, part.error, part.low, part.high)
        rows.append([part.description, f"{part.rows:,}", result.metric.spell(part.error), range_of(result)])
    headings = ["Where", "Rows", capitalized(headline.title_of(key)), "Interval"]
    lead = (
        "Where the model does clearly worse than on the other rows. They were searched for in one half of the "
        "holdout; the figures are from the other half."
    )
    return Section("Weak slices", lead, [Table(headings, rows, longest_text=200)])


def mistakes(report: Report) -> Section | None:
    """Without the columns that no row has."""
    wrong, task = report.mistakes, TASKS[report.task]
    if not wrong:
        return None
    names: dict[str, list[str | None]] = {
        "Row": [str(each.row) for each in wrong],
        "Source": [each.source for each in wrong],
        "Id": [each.id for each in wrong],
        "Label": [each.label for each in wrong],
        "Prediction": [each.prediction or "(none)" for each in wrong],
    }
    if task.several_answers:  # the prediction is given as the share that is right
        del names["Label"]
        names["Answers"] = names.pop("Prediction")
    columns = {heading: [cell or "" for cell in cells] for heading, cells in names.items() if any(cells)}
    text_columns = range(len(columns))
    if any(each.score is not None for each in wrong):
        columns["Score"] = [number(each.score, 4) for each in wrong]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)), text_columns, brief_rows=10)
    title = task.mistakes_title if wrong[0].score is None else "Most confident mistakes"
    lead = "Look at these rows first: a wrong label shows here as well as a wrong model."
    return Section(title, f"{lead} The predictions file has them all.", [table], Depth.DETAIL)


SECTIONS = (slices, weak_slices, mistakes)


def _slice_metric(report: Report, parts: list[Slice]) -> str:
    """What the slices are compared on: what the gate limits in each, or else what fits the task."""
    for check in headline.worst_first(report):
        if check.slice_column is not None and not check.against_baseline:
            return headline.key_of(report, check) or "error"
    own = headline.task_headline(report)[0]
    return own if any(own in part.metrics for part in parts) else "error"


def _weakest_first(report: Report, parts: list[Slice], key: str) -> list[Slice]:
    """Last come those where the metric has no value."""

    def merit(part: Slice) -> tuple[float, int]:
        result = headline.measured(report, key, part)
        return -result.metric.worse * result.value if result else math.inf, -part.rows

    return sorted(parts, key=merit)


def _slice_row(part: Slice, result: MetricResult) -> Row:
    notes = [counted(part.rows, "row"), "weakest for the check" if result.check else "", deciding_range(result)]
    row = Row.of(slice_name(part.column, part.value), "; ".join(filter(None, notes)), result)
    return row._replace(text=result.metric.spell(result.value))
