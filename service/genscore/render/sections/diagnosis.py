"""Where the model goes wrong: in which slices, and on which rows."""

import math

from genscore.findings import FindingKind
from genscore.metrics.disparities import DISPARITIES
from genscore.render import scales
from genscore.render.blocks import Depth, Figure, Section, Table
from genscore.render.plots import Limit, Row, RowPlot, extent
from genscore.render.text import clip, deciding_range, more_in_json, range_of, slice_name
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.wording import capitalized, counted, number
from genscore_schemas.gate import Check
from genscore_schemas.report import Report, Slice

_MOST_SLICES = 20
_MOST_TABLED = 50
_MOST_GATED = 8
_OF_A_QUERY = ("Row of its top candidate", "Source", "Query", "Highest relevance", "Relevance at the top")


def slices(report: Report) -> Section | None:
    """The weakest slices, and with them any that a check rests on: a small one can be that without being weak."""
    if not report.slices:
        return None
    key = _slice_metric(report, report.slices)
    title = headline.title_of(key, report.labels_from)
    deciding = {(check.slice_column, check.slice_value) for check in headline.worst_first(report)}
    rows, limit = [], None
    for place, part in enumerate(_weakest_first(report, report.slices, key)):
        wanted = place < _MOST_SLICES or (part.column, part.value) in deciding
        if wanted and (result := headline.gate_result(report, key, part)):
            rows.append(_slice_row(part, result, headline.task_of(report).unit))
            limit = limit or Limit.of(result.check)
    lead = f"The {title} of each slice with its interval, worst first. A wide interval means few rows."
    if limit:
        lead += " The slice that is weakest for the check has that check's bound instead."
    scale = scales.of_metric(headline.metric_of(key), [0, *extent(rows, limit)])
    caption = more_in_json(len(report.slices) - len(rows), ", none measured to be worse")
    plot = RowPlot(rows, scale, limit, caption=caption, headings=("Slice", "Rows and interval", capitalized(title)))
    gist = Figure("Weakest slice", rows[0].text, f"{title} where {clip(rows[0].label, 100)}") if rows else None
    return Section("Slices", lead, [plot, *_gated_metrics(report, report.slices, key)], Depth.DETAIL, gist=gist)


def shift(report: Report) -> Section | None:
    if not report.shift:
        return None
    lead = (
        "These columns are distributed otherwise in the holdout than in the training set, which may explain a gap "
        "between the two. A population stability index (PSI) of 0.1 is a small shift, and one of 0.25 a large one."
    )
    return Section(
        "Shift", lead, [Table(["Column", "PSI"], [[each.column, number(each.psi)] for each in report.shift])]
    )


def weak_slices(report: Report) -> Section | None:
    if report.weak_slices is None or any(each.code == FindingKind.slices_not_searched.name for each in report.findings):
        return None
    if not report.weak_slices:
        lead = (
            "A search over single columns and pairs found no slice on which the model does clearly worse than on "
            "the rest."
        )
        return Section("Weak slices", lead, [])
    key, rows = headline.task_of(report).weak_slice_metric, []
    for part in report.weak_slices:
        result = MetricResult(key, part.error, part.low, part.high)
        figures = f"{part.rows:,}", result.metric.spell(part.error), range_of(result)
        rows.append([part.description, number(part.all_rows), *figures])
    headings = ["Where", "All rows", "Rows tested", capitalized(headline.title_of(key, report.labels_from)), "Interval"]
    lead = (
        "Where the model does clearly worse than on the other rows. They were searched for in one half of the "
        "holdout; the figures are from the other half."
    )
    links = [
        (f"The rows where {clip(part.description, 200)}", f"weak_slice={place}&full=true")
        for place, part in enumerate(report.weak_slices, 1)
        if part.all_rows
    ]
    return Section("Weak slices", lead, [Table(headings, rows, longest_text=200)], row_links=links)


def mistakes(report: Report) -> Section | None:
    """Without the columns that no row has."""
    wrong, task = report.mistakes, headline.task_of(report)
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
    elif report.task == "ranking":
        names = dict(zip(_OF_A_QUERY, names.values(), strict=True))
    elif report.labels_from:
        names = {"Baseline" if heading == "Label" else heading: cells for heading, cells in names.items()}
    columns = {heading: [cell or "" for cell in cells] for heading, cells in names.items() if any(cells)}
    text_columns = range(len(columns))
    if any(each.score is not None for each in wrong):
        columns["Score"] = [number(each.score, 4) for each in wrong]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)), text_columns, brief_rows=10)
    title = task.mistakes_title if wrong[0].score is None or report.labels_from else "Most confident mistakes"
    lead = "Look at these rows first: a wrong label shows here as well as a wrong model."
    if report.labels_from:
        lead = "On these rows the model answers otherwise than the baseline."
    return Section(title, f"{lead} The predictions file has them all.", [table], Depth.DETAIL)


SECTIONS = (slices, shift, weak_slices, mistakes)


def _slice_metric(report: Report, parts: list[Slice]) -> str:
    """What the slices are compared on: what the gate limits in each, or else what fits the task."""
    for check in headline.worst_first(report):
        if check.slice_column is not None and not check.against_baseline:
            return _limited_in_slices(report, check) or "error"
    own = headline.task_headline(report)[0]
    return own if any(own in part.metrics for part in parts) else "error"


def _limited_in_slices(report: Report, check: Check) -> str | None:
    """The key of a check's metric, or of the rate whose difference or ratio it limits."""
    rate = DISPARITIES[check.metric].rate.name if check.metric in DISPARITIES else check.metric
    return headline.key_of(report, check.model_copy(update={"metric": rate}))


def _gated_metrics(report: Report, parts: list[Slice], plotted: str) -> list[Table]:
    """Each slice in every metric that the gate limits anywhere, unless the plot already has them all."""
    gated = dict.fromkeys(_limited_in_slices(report, check) for check in headline.worst_first(report))
    keys = [key for key in gated if key and any(headline.measured(report, key, part) for part in parts)][:_MOST_GATED]
    if not set(keys) - {plotted}:
        return []
    rows = []
    for part in _weakest_first(report, parts, plotted)[:_MOST_TABLED]:
        results = [headline.measured(report, key, part) for key in keys]
        cells = [each.metric.spell(each.value) if each else "undefined" for each in results]
        rows.append([slice_name(part.column, part.value), f"{part.rows:,}", *cells])
    headings = ["Slice", "Rows", *(capitalized(headline.title_of(key, report.labels_from)) for key in keys)]
    return [Table(headings, rows, title="What the gate limits", caption=more_in_json(len(parts) - len(rows)))]


def _weakest_first(report: Report, parts: list[Slice], key: str) -> list[Slice]:
    """Last come those where the metric has no value."""

    check = next((each for each in headline.worst_first(report) if headline.key_of(report, each) == key), None)
    worse = headline.metric_of(key).facing(check.higher_is_better if check else True).worse

    def merit(part: Slice) -> tuple[float, int]:
        result = headline.measured(report, key, part)
        return -worse * result.value if result else math.inf, -part.rows

    return sorted(parts, key=merit)


def _slice_row(part: Slice, result: MetricResult, unit: str) -> Row:
    notes = [counted(part.rows, unit), "weakest for the check" if result.check else "", deciding_range(result)]
    row = Row.of(slice_name(part.column, part.value), "; ".join(filter(None, notes)), result)
    return row._replace(text=result.metric.spell(result.value))
