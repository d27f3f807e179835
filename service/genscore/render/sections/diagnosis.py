"""Where the model goes wrong: in which slices, and whether the data has shifted."""

import math

from genscore.findings import FindingKind
from genscore.metrics.disparities import DISPARITIES
from genscore.render import scales
from genscore.render.blocks import Depth, Figure, Section, Table
from genscore.render.plots import Limit, Row, RowPlot, extent
from genscore.render.text import clip, deciding_range, more_in_json, range_of, slice_name
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.wording import capitalized, counted, number, plural_of
from genscore_schemas.gate import Check
from genscore_schemas.report import Report, Slice

_MOST_SLICES = 20
_MOST_TABLED = 50
_MOST_GATED = 8


def slices(report: Report) -> Section | None:
    """The weakest slices, and with them any that a check rests on: a small one can be that without being weak."""
    if not report.slices:
        return None
    key = _slice_metric(report, report.slices)
    title, units = headline.title_of(key, report.labels_from), plural_of(headline.task_of(report).unit)
    deciding = {(check.slice_column, check.slice_value) for check in headline.worst_first(report)}
    rows, limit = [], None
    for place, part in enumerate(_weakest_first(report, report.slices, key)):
        if place < _MOST_SLICES or (part.column, part.value) in deciding:
            result = headline.gate_result(report, key, part)
            rows.append(_slice_row(report, part, result))
            limit = limit or Limit.of(result.check if result else None)
    lead = f"The {title} of each slice with its interval, worst first. A wide interval means few {units}."
    if limit:
        lead += " The slice that is weakest for the check has that check's bound instead."
    scale = scales.of_metric(headline.metric_of(key), [0, *extent(rows, limit)])
    caption = more_in_json(len(report.slices) - len(rows), ", none measured to be worse")
    headings = ("Slice", f"{capitalized(units)} and interval", capitalized(title))
    plot = RowPlot(rows, scale, limit, caption=caption, headings=headings)
    gist = Figure("Weakest slice", rows[0].text, f"{title} where {clip(rows[0].label, 100)}")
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
    is_weak = "differs from the baseline clearly more" if report.labels_from else "does clearly worse"
    if not report.weak_slices:
        lead = f"A search over single columns and pairs found no slice on which the model {is_weak} than on the rest."
        return Section("Weak slices", lead, [])
    key, rows = headline.task_of(report).weak_slice_metric, []
    for part in report.weak_slices:
        result = MetricResult(key, part.error, part.low, part.high)
        figures = f"{part.rows:,}", result.metric.spell(part.error), range_of(result)
        rows.append([part.description, number(part.all_rows), *figures])
    headings = ["Where", "All rows", "Rows tested", capitalized(headline.title_of(key, report.labels_from)), "Interval"]
    lead = (
        f"Where the model {is_weak} than on the other rows. They were searched for in one half of the "
        "holdout; the figures are from the other half."
    )
    links = [
        (f"The rows where {clip(part.description, 200)}", f"weak_slice={place}&full=true")
        for place, part in enumerate(report.weak_slices, 1)
        if part.all_rows
    ]
    return Section("Weak slices", lead, [Table(headings, rows, longest_text=200)], row_links=links)


SECTIONS = (slices, shift, weak_slices)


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
    titles = [plural_of(headline.task_of(report).unit), *(headline.title_of(key, report.labels_from) for key in keys)]
    headings = ["Slice", *map(capitalized, titles)]
    return [Table(headings, rows, title="What the gate limits", caption=more_in_json(len(parts) - len(rows)))]


def _weakest_first(report: Report, parts: list[Slice], key: str) -> list[Slice]:
    """Where the metric has no value they come last, unless the model's NaN is the cause."""

    check = next((each for each in headline.worst_first(report) if headline.key_of(report, each) == key), None)
    worse = headline.metric_of(key).facing(check.higher_is_better if check else True).worse

    def merit(part: Slice) -> tuple[float, int]:
        result = headline.measured(report, key, part)
        if result is None:
            return -math.inf if _has_non_finite_output(report, part) else math.inf, -part.rows
        return -worse * result.value, -part.rows

    return sorted(parts, key=merit)


def _has_non_finite_output(report: Report, part: Slice) -> bool:
    """Nothing else leaves a regressor's mean loss without a value, unless no row has any weight."""
    loss = headline.task_of(report).weak_slice_metric
    is_reported = any(each.code == FindingKind.non_finite_output.name for each in report.findings)
    return is_reported and loss in part.metrics and part.metrics[loss] is None


def _slice_row(report: Report, part: Slice, result: MetricResult | None) -> Row:
    name, size = slice_name(part.column, part.value), counted(part.rows, headline.task_of(report).unit)
    if result is None:
        cause = "; the model gives NaN or infinity here" if _has_non_finite_output(report, part) else ""
        return Row(name, size + cause, None, "undefined")
    is_unbounded = result.deciding_bound is None and None in (result.low, result.high)
    bounds = "too few for a bound" if is_unbounded else deciding_range(result)
    notes = [size, bounds, "weakest for the check" if result.check else ""]
    return Row.of(name, "; ".join(filter(None, notes)), result)._replace(text=result.metric.spell(result.value))
