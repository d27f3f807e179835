"""The tables that the page and the Markdown share. None grows without a limit."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from genscore.render import outline
from genscore.render.text import shortened
from genscore.report import headline
from genscore.wording import capitalized, number, percent
from genscore_schemas.metrics import Curves, MetricChange
from genscore_schemas.report import Classification, Report

_RECALLS_TO_SHOW = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """So many columns hold names, and the rest hold numbers."""
    left_out: int = 0
    longest_name: int = 48

    def short_names(self) -> dict[str, str]:
        return shortened((name for row in self.rows for name in row[: self.text_columns]), self.longest_name)


def metrics(report: Report) -> Table:
    """Every metric with its two-sided interval, the task's own first."""
    first = headline.task_metrics(report)
    keys = sorted(report.metrics, key=lambda key: first.index(key) if key in first else len(first))
    compared = any(found and found.baseline for found in report.metrics.values())
    rows = []
    for key in keys:
        found, standing = report.metrics[key], headline.measured(report, key)
        row = [capitalized(headline.title_of(key)), "undefined", ""]
        if found and standing:
            row[1:] = standing.metric.spell(found.value), _marked(outline.range_of(standing), found.guarantee)
        rows.append(row + (_change(key, found.baseline if found else None) if compared else []))
    return Table(["Metric", "Value", "Interval", *(["Baseline", "Change", "Its interval"] if compared else [])], rows)


def thresholds(curves: Curves) -> Table:
    """For some round recalls, the highest threshold that reaches each."""
    points = []
    for recall in _RECALLS_TO_SHOW:
        reaching = [point for point in curves.thresholds if point.recall >= recall]
        points += reaching[-1:]
    rows = [
        [
            _rounded_up(point.threshold),
            percent(point.recall),
            percent(point.precision),
            percent(point.false_positive_rate),
        ]
        for point in dict.fromkeys(points)
    ]
    return Table([f"{capitalized(curves.scale)} above", "Recall", "Precision", "False-positive rate"], rows)


def classes(report: Report, most: int) -> Table:
    scores = outline.weakest_classes(report)
    rows = [[each.label, f"{each.rows:,}", percent(each.recall), percent(each.precision)] for each in scores[:most]]
    return Table(["Class", "Rows", "Recall", "Precision"], rows, left_out=len(scores) - len(rows))


def commonest_mistakes(classification: Classification) -> Table:
    rows = [[each.label, each.prediction, f"{each.rows:,}"] for each in classification.most_confused[:10]]
    return Table(["Actual", "Predicted", "Rows"], rows, text_columns=2)


def answers(report: Report, most: int) -> Table:
    """The tags, or the classes of tokens or pixels, weakest first."""
    scores = outline.weakest_answers(report)
    rows = [
        [
            each.label,
            f"{each.labelled:,}",
            percent(each.precision),
            percent(each.recall),
            number(each.f1),
            number(each.iou),
        ]
        for each in scores[:most]
    ]
    headings = ["Tag" if report.task == "multilabel" else "Class", "Labels", "Precision", "Recall", "F1", "IoU"]
    return Table(headings, rows, left_out=len(scores) - len(rows))


def targets(report: Report, most: int) -> Table:
    """In the model's order, which for a forecast is that of its horizons."""
    scores = report.targets or []
    rows = [
        [each.label, number(each.mae, 4), number(each.rmse, 4), number(each.r2), percent(each.wape)]
        for each in scores[:most]
    ]
    return Table(["Target", "MAE", "RMSE", "R²", "WAPE"], rows, left_out=len(scores) - len(rows))


def slices(report: Report, most: int) -> Table:
    key = outline.slice_metric(report)
    parts = outline.slices_to_show(report, key, most)
    rows = []
    for part in parts:
        found = headline.measured(report, key, part)
        rows.append([part.column, part.value, f"{part.rows:,}", found.metric.spell(found.value) if found else ""])
    headings = ["Column", "Value", "Rows", capitalized(headline.title_of(key))]
    return Table(headings, rows, text_columns=2, left_out=len(report.slices or []) - len(rows))


def weak_slices(report: Report) -> Table:
    key = "mae" if report.regression else "error"
    rows = []
    for part in report.weak_slices or []:
        found = headline.Standing(key, part.error, part.low, part.high)
        rows.append([part.description, f"{part.rows:,}", found.metric.spell(part.error), outline.range_of(found)])
    return Table(["Where", "Rows", capitalized(headline.title_of(key)), "Interval"], rows, longest_name=200)


def mistakes(report: Report, most: int) -> Table:
    """Without the columns that no row has."""
    wrong = report.mistakes[:most]
    names: dict[str, list[str | None]] = {
        "Row": [str(each.row) for each in wrong],
        "Source": [each.source for each in wrong],
        "Id": [each.id for each in wrong],
        "Label": [each.label for each in wrong],
        "Prediction": [each.prediction or "(none)" for each in wrong],
    }
    if report.answers:  # such a row has no one label, and its prediction is given as the share that is right
        del names["Label"]
        names["Answers"] = names.pop("Prediction")
    columns = {heading: [cell or "" for cell in cells] for heading, cells in names.items() if any(cells)}
    text_columns = len(columns)
    if any(each.score is not None for each in wrong):
        columns["Score"] = [number(each.score, 4) for each in wrong]
    return Table(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], text_columns)


def _change(key: str, baseline: MetricChange | None) -> list[str]:
    if baseline is None:
        return ["", "", ""]
    ends = ""
    if baseline.low is not None and baseline.high is not None:
        ends = f"{outline.signed(key, baseline.low)} to {outline.signed(key, baseline.high)}"
    value = headline.metric_of(key).spell(baseline.value)
    return [value, outline.signed(key, baseline.change), _marked(ends, baseline.guarantee)]


def _marked(interval: str, guarantee: str) -> str:
    return f"≈ {interval}" if interval and guarantee == "approximate" else interval


def _rounded_up(threshold: float) -> str:
    """A threshold is some row's own score. Rounded down, it would let that row in and give another recall."""
    digits = 9 if 0.999 < threshold < 1 else 6  # the probabilities of a confident model differ only far down
    return f"{float(Context(digits, ROUND_CEILING).create_decimal(repr(threshold))):.{digits}g}"
