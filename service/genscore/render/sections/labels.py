"""How the predictions meet the labels: by threshold, by class, by tag and by target."""

from decimal import ROUND_CEILING, Context

from genscore.errors import quoted
from genscore.render import scales
from genscore.render.blocks import Block, Depth, Figure, Section, Table
from genscore.render.plots import ConfusionMatrix, Curve, Histogram, Limit, Point, Row, RowPlot, Scatter, SideBySide
from genscore.render.text import more_in_json
from genscore.report import headline
from genscore.tasks import TASKS
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.metrics import Curves, ThresholdPoint
from genscore_schemas.report import Classification, ClassScore, Report

_MOST_CLASSES = 12
_MOST_WITHOUT_A_HISTOGRAM = 20
_RECALLS_TO_SHOW = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_DIAGONAL: list[Point] = [(0, 0), (1, 1)]


def scores(report: Report) -> Section | None:
    """A submitter's report has no thresholds, and may have no calibration either."""
    curves = report.classification.curves if report.classification else None
    if curves is None or not (curves.thresholds or curves.calibration):
        return None
    if not curves.thresholds:
        lead = (
            f"How often the class {quoted(curves.positive_class)} comes true at each probability. "
            "The dashed line marks probabilities that come true as often as they say."
        )
        return Section("Scores", lead, [SideBySide(_calibration(curves))], Depth.PAGE)
    lead = (
        f"How well the scores find the class {quoted(curves.positive_class)} at each threshold. "
        "The ring marks the model's own predictions, and the dashed line a guess."
    )
    if curves.calibration:
        lead += " In the calibration plot it marks probabilities that come true as often as they say."
    plots = [*_curves(report, curves.thresholds), *_calibration(curves)]
    return Section("Scores", lead, [SideBySide(plots), _thresholds(curves)], Depth.PAGE)


def classes(report: Report) -> Section | None:
    """The weakest classes, and with them the one that min_recall rests on."""
    if report.classification is None:
        return None
    rows = sorted((_recall(each) for each in report.classification.classes if each.rows), key=lambda row: row.value)
    lead = (
        "Recall, the share of a class that the model finds, weakest first. "
        f"The mean of {counted(len(rows), 'class', 'classes')} is {percent(report.classification.balanced_accuracy)}."
    )
    if check := headline.check_named(report, "min_recall"):
        lead += " To pass, each must clear the limit by more than chance explains."
    limit, deciding = Limit.of(check), check.class_label if check else None
    shown = [row for place, row in enumerate(rows) if place < _MOST_CLASSES or row.label == deciding]
    caption = more_in_json(len(rows) - len(shown), ", none weaker")
    plot = RowPlot(shown, scales.shares([1]), limit, "shares", caption=caption, headings=("Class", "Found", "Recall"))
    gist = Figure("Weakest class", rows[0].text, f"recall of {quoted(rows[0].label)}") if rows[0].value < 1 else None
    return Section("Classes", lead, [plot, _confusions(report.classification, rows)], Depth.DETAIL, gist=gist)


def answers(report: Report) -> Section | None:
    """The tags or classes that occur, by rising F1, and among equals the commonest first."""
    if not report.answers or report.task == "detection":
        return None
    noun, plural = TASKS[report.task].class_noun, TASKS[report.task].class_plural
    occurring = [each for each in report.answers if each.f1 is not None]
    occurring.sort(key=lambda each: (each.f1, -each.labelled))
    lead = f"{counted(len(occurring), noun, plural)}, by rising F1."
    if unseen := len(report.answers) - len(occurring):
        lead += f" The model has {unseen:,} more, which no label or prediction holds."
    rows = [
        [
            each.label,
            f"{each.labelled:,}",
            *map(percent, (each.precision, each.recall)),
            *map(number, (each.f1, each.iou)),
        ]
        for each in occurring
    ]
    blocks: list[Block] = [
        Table([capitalized(noun), "Labels", "Precision", "Recall", "F1", "IoU"], rows, brief_rows=10)
    ]
    if len(occurring) > _MOST_WITHOUT_A_HISTOGRAM:
        shares = [each.f1 or 0 for each in occurring]
        blocks.insert(0, Histogram(f"Number of {plural} by F1", shares, scales.linear([0, 1])))
    gist = None
    if occurring and occurring[0].f1 != 1:
        gist = Figure(f"Weakest {noun}", number(occurring[0].f1), f"F1 of {quoted(occurring[0].label)}")
    return Section(capitalized(plural), lead, blocks, Depth.DETAIL, gist=gist)


def predicted_against_actual(report: Report) -> Section | None:
    if report.regression is None or not report.regression.sample:
        return None
    sample, tolerance = report.regression.sample, report.regression.tolerance
    shown = counted(len(sample), "prediction" if report.targets else "row")
    if report.targets or len(sample) < report.holdout.rows:
        shown = f"A sample of {shown}"
    lead = (
        f"{shown}. Filled dots lie within ±{number(tolerance, 6)} of their label, in the shaded band, "
        "and count as correct. Rings do not."
    )
    plot = Scatter(sample, tolerance, scales.linear(value for pair in sample for value in pair))
    return Section("Predicted against actual", lead, [plot], Depth.PAGE)


def targets(report: Report) -> Section | None:
    """In the model's order, which for a forecast is that of its horizons."""
    if not report.targets:
        return None
    rows = [
        [each.label, number(each.mae, 4), number(each.rmse, 4), number(each.r2), percent(each.wape)]
        for each in report.targets
    ]
    lead = f"{counted(len(rows), 'target')}, in the model's order. The metrics pool them, and R² there is their mean."
    return Section("Targets", lead, [Table(["Target", "MAE", "RMSE", "R²", "WAPE"], rows)], Depth.DETAIL)


SECTIONS = (scores, classes, answers, predicted_against_actual, targets)


def _curves(report: Report, points: list[ThresholdPoint]) -> list[Curve]:
    def own(across: str, up: str) -> Point | None:
        x, y = report.metrics.get(across), report.metrics.get(up)
        return (x.value, y.value) if x and y else None

    prevalence = _prevalence(points[0])
    roc = Curve(
        "ROC",
        "false-positive rate",
        "recall",
        scales.few_shares([1]),
        dashed=_DIAGONAL,
        points=[(1, 1), *((point.false_positive_rate, point.recall) for point in points), (0, 0)],
        ring=own("false_positive_rate", "recall"),
    )
    precision_recall = Curve(
        "Precision-recall",
        "recall",
        "precision",
        scales.few_shares([1]),
        dashed=[] if prevalence is None else [(0, prevalence), (1, prevalence)],
        points=[(point.recall, point.precision) for point in points if point.precision is not None],
        ring=own("recall", "precision"),
    )
    return [roc, precision_recall]


def _calibration(curves: Curves) -> list[Curve]:
    if not curves.calibration:
        return []
    scale = scales.few_shares(max(each.predicted, each.high) for each in curves.calibration)
    return [Curve("Calibration", "predicted", "observed", scale, _DIAGONAL, bins=curves.calibration)]


def _prevalence(point: ThresholdPoint) -> float | None:
    """The share of positives, by weight if there are weights, as it follows from the three rates of any one point."""
    if not point.precision or not point.false_positive_rate:
        return None
    odds = point.precision * point.false_positive_rate
    return odds / (odds + (1 - point.precision) * point.recall)


def _thresholds(curves: Curves) -> Table:
    """For some round recalls, the highest threshold that reaches each."""
    points = []
    for recall in _RECALLS_TO_SHOW:
        reaching = [point for point in curves.thresholds if point.recall >= recall]
        points += reaching[-1:]
    rows = [
        [_rounded_up(point.threshold), *map(percent, (point.recall, point.precision, point.false_positive_rate))]
        for point in dict.fromkeys(points)
    ]
    headings = [f"{capitalized(curves.scale)} above", "Recall", "Precision", "False-positive rate"]
    caption = "A threshold that is chosen on these rows looks better here than it will on new ones."
    return Table(headings, rows, title="Thresholds", caption=caption)


def _rounded_up(threshold: float) -> str:
    """A threshold is some row's own score. Rounded down, it would let that row in and give another recall."""
    digits = 9 if 0.999 < threshold < 1 else 6  # the probabilities of a confident model differ only far down
    return f"{float(Context(digits, ROUND_CEILING).create_decimal(repr(threshold))):.{digits}g}"


def _recall(score: ClassScore) -> Row:
    note = f"{score.correct:,} of {score.rows:,}; precision {percent(score.precision)}"
    return Row(score.label, note, score.correct / score.rows, percent(score.recall))


def _confusions(classification: Classification, recalls: list[Row]) -> SideBySide:
    plot: Block = Histogram("Number of classes by recall", [row.value for row in recalls], scales.shares([1]))
    if classification.confusion:
        plot = ConfusionMatrix([each.label for each in classification.classes], classification.confusion)
    rows = [[each.label, each.prediction, f"{each.rows:,}"] for each in classification.most_confused[:10]]
    table = Table(["Actual", "Predicted", "Rows"], rows, text_columns=(0, 1), title="Commonest mistakes")
    return SideBySide([plot, table] if rows else [plot])
