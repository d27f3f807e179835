"""The first screen: the verdict, the key figures and the findings."""

from genscore.render.blocks import Depth, Figure, Figures, Notices, Section
from genscore.render.text import VERDICTS, clip, deciding_range, given_percent, limit_of, signed
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.wording import capitalized, counted, number, percent, plural_of
from genscore_schemas.finding import Finding
from genscore_schemas.options import GATE_LIMITS
from genscore_schemas.report import Comparison, Report, Score

_MOST_LEAD_METRICS = 4
_MOST_FINDINGS = 24
_LONGEST_VERDICT = 1500


def verdict(report: Report) -> Section:
    rows = [
        (check.name, check.verdict, capitalized(f"{check.reason}."), check.guarantee or "")
        for check in headline.worst_first(report)
    ]
    checks = Notices(["Check", "Verdict", "Why", "Bound"], rows, range(4), _LONGEST_VERDICT, brief_rows=len(rows))
    lead, outcome = clip(report.summary, _LONGEST_VERDICT), report.gate.verdict if report.gate else None
    return Section(_title(report), lead, [checks] if rows else [], Depth.GLANCE, verdict=outcome)


def key_figures(report: Report) -> Section:
    """The metrics that the report leads with, each with one range; the right rows, the capacity and G; and the rest."""
    capacity = report.capacity
    results = headline.lead_results(report)[:_MOST_LEAD_METRICS]
    figures = [
        *(_metric_figure(report, each) for each in results),
        _right_rows(report, share_is_shown=any(each.key == "accuracy" for each in results)),
        Figure("Capacity", counted(capacity.mec_bits, "bit"), counted(capacity.parameters, "parameter")),
        Figure("G", number(report.generalization.g), _note_on_g(report)),
    ]
    if report.classification and (top := report.classification.top_k):
        title = f"Top-{top.k} {headline.title_of('error', report.labels_from)}"
        counts = f"{top.correct:,} of {top.rows:,} {'agree' if report.labels_from else 'correct'}"
        figures.append(Figure(title, percent(top.error, 2), counts))
    if report.train:
        overlap = f"; overlap with the holdout: {report.train.overlap_rows:,}"
        figures.append(_other_set(report, "Training", report.train, overlap))
    if report.validation:
        figures.append(_other_set(report, "Validation", report.validation))
    if (baseline := report.baseline or report.baseline_column) and not report.labels_from:
        figures += _baseline_figures(report, baseline)
    return Section("", "", [Figures(figures)], Depth.GLANCE)


def findings(report: Report) -> Section | None:
    return Section("Findings", "", [notices_of(report.findings)], Depth.GLANCE) if report.findings else None


SECTIONS = (verdict, key_figures, findings)


def notices_of(findings: list[Finding]) -> Notices:
    rows = [(each.code, each.severity, each.message) for each in findings]
    return Notices(["Finding", "Severity", "Message"], rows, range(3), longest_text=700).first(_MOST_FINDINGS)


def _title(report: Report) -> str:
    if report.gate:
        return VERDICTS[report.gate.verdict]
    if headline.leads_with_error(report):
        rows = counted(report.holdout.rows, headline.task_of(report).unit)
        return f"{report.holdout.correct:,} of {rows} {'agree' if report.labels_from else 'correct'}"
    results = headline.lead_results(report)[:2]
    figures = (f"{headline.title_of(each.key, report.labels_from)} {each.metric.spell(each.value)}" for each in results)
    return capitalized(", ".join(figures))


def _metric_figure(report: Report, result: MetricResult) -> Figure:
    note = deciding_range(result)
    if result.check:
        note = "; ".join(filter(None, [note, limit_of(result.check)]))
    elif note:
        note += f" at {'about ' if result.approximate else ''}{given_percent(report.confidence)} confidence"
    label = capitalized(headline.title_of(result.key, report.labels_from))
    counts_rows = result.key not in report.metrics or (result.check and result.check.name in GATE_LIMITS)
    if report.weight is not None and not counts_rows:
        label += ", weighted"
    return Figure(label, result.metric.spell(result.value), note)


def _right_rows(report: Report, share_is_shown: bool) -> Figure:
    holdout, tolerance = report.holdout, headline.tolerance_of(report)
    note = f"of {holdout.rows:,}"
    if holdout.majority_share is not None:
        note += f"; guessing gets {percent(holdout.majority_share)}"
    if share_is_shown and tolerance is None:
        units = capitalized(plural_of(headline.task_of(report).unit))
        return Figure(f"{units} {'that agree' if report.labels_from else 'right'}", f"{holdout.correct:,}", note)
    label = headline.task_of(report).accuracy_title.format(tolerance=number(tolerance, 4))
    return Figure(label, percent(holdout.accuracy, 2), f"{holdout.correct:,} {note}")


def _other_set(report: Report, name: str, score: Score, more: str = "") -> Figure:
    """Where misses have a size, a bare "error" would be taken for one, and not for a share of rows."""
    note, tolerance = counted(score.rows, headline.task_of(report).unit) + more, headline.tolerance_of(report)
    if tolerance is not None:
        return Figure(f"{name}, within ±{number(tolerance, 4)}", percent(1 - score.error, 2), note)
    return Figure(f"{name} {headline.title_of('error', report.labels_from)}", percent(score.error, 2), note)


def _note_on_g(report: Report) -> str:
    """G above 1 is called generalizing in the JSON, but a guess or an overfit model can reach it too."""
    result, units = report.generalization, plural_of(headline.task_of(report).unit)
    if result.g is None:
        return "it needs true labels" if report.labels_from else "the model has no learned capacity"
    if result.above_chance is False:
        return "not above chance"
    if result.points <= report.capacity.mec_bits:
        return f"too few holdout {units} to exceed 1"
    return f"right {units} per bit"


def _baseline_figures(report: Report, baseline: Comparison) -> list[Figure]:
    """The baseline in the first metric that has one, and how many answers differ from its own."""
    unit = headline.task_of(report).unit
    swaps = f"fixes {counted(baseline.only_baseline_wrong, unit)} and breaks {baseline.only_model_wrong:,}"
    figure = Figure("Baseline error", percent(baseline.error, 2), f"the model {swaps}; p = {number(baseline.p_value)}")
    first = headline.lead_results(report)[0]
    found = report.metrics.get(first.key)
    if found and found.baseline and not headline.leads_with_error(report):
        note = f"the model's change is {signed(first.key, found.baseline.change)}"
        figure = Figure(f"Baseline {headline.title_of(first.key)}", first.metric.spell(found.baseline.value), note)
    if baseline.changed is None:
        return [figure]
    share, tolerance = percent(baseline.changed / report.holdout.rows, 2), headline.tolerance_of(report)
    beyond = "" if tolerance is None else f", by more than {number(tolerance, 4)}"
    return [figure, Figure("Answers changed", f"{baseline.changed:,}", f"{share} of the {plural_of(unit)}{beyond}")]
