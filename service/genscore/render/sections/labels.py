"""How the predictions meet the labels: by threshold, by class, by tag and by target."""

from decimal import ROUND_CEILING, Context

from genscore.errors import quoted
from genscore.metrics.curves import RARE_SHARE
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
    name = quoted(curves.positive_class)
    happens = "the baseline answers" if report.labels_from else "the label is"
    calibrated = "probabilities that hold as often as they say"
    if not curves.thresholds:
        lead = f"How often {happens} {name} at each probability. The dashed line marks {calibrated}."
        return Section("Scores", lead, [SideBySide(_calibration(curves))], Depth.PAGE)
    lead = f"How well the scores find the rows where {happens} {name}, at each threshold."
    if "recall" in report.metrics:
        lead += " The ring marks the model's own predictions."
    lead += " The dashed line marks a guess"
    lead += f", and in the calibration plot {calibrated}." if curves.calibration else "."
    plots = [*_curves(report, curves.thresholds), *_calibration(curves)]
    return Section("Scores", lead + _naming_a_class(report), [SideBySide(plots), _thresholds(curves)], Depth.PAGE)


def classes(report: Report) -> Section | None:
    """The weakest classes, and with them the one that min_recall rests on."""
    if report.classification is None:
        return None
    found = sorted((each for each in report.classification.classes if each.rows), key=_share_found)
    rows = list(map(_recall, found))
    share = "the baseline's answers of a class that the model gives too"
    lead = (
        f"Recall, the share of {share if report.labels_from else 'a class that the model finds'}, weakest first. "
        f"The mean of {counted(len(rows), 'class', 'classes')} is {percent(report.classification.balanced_accuracy)}."
    )
    if check := headline.check_named(report, "min_recall"):
        lead += " To pass, each must clear the limit by more than chance explains."
    if not report.classification.curves:
        lead += _naming_a_class(report)
    limit, deciding = Limit.of(check), check.class_label if check else None
    shown = [row for place, row in enumerate(rows) if place < _MOST_CLASSES or row.label == deciding]
    caption = more_in_json(len(rows) - len(shown), ", none weaker")
    plot = RowPlot(shown, scales.shares([1]), limit, "shares", caption=caption, headings=("Class", "Found", "Recall"))
    gist = None
    if _share_found(found[0]) < 1:
        gist = Figure("Weakest class", rows[0].text, f"recall of {quoted(rows[0].label)}")
    return Section("Classes", lead, [plot, _confusions(report, report.classification)], Depth.DETAIL, gist=gist)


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
    if "entity_f1" in report.metrics:
        lead += " These figures count single tokens, and not whole entities."
    rows = [
        [
            each.label,
            f"{each.labelled:,}",
            *map(percent, (each.precision, each.recall)),
            *map(number, (each.f1, each.iou)),
        ]
        for each in occurring
    ]
    labels = "Baseline's answers" if report.labels_from else "Labels"
    blocks: list[Block] = [Table([capitalized(noun), labels, "Precision", "Recall", "F1", "IoU"], rows, brief_rows=10)]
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
    label, right = ("the baseline's answer", "agreeing") if report.labels_from else ("their label", "correct")
    lead = (
        f"{shown}. Filled dots lie within ±{number(tolerance, 6)} of {label}, in the shaded band, "
        f"and count as {right}. Rings do not."
    )
    if report.regression.mae is None:
        lead += " A prediction that is NaN or infinite cannot be drawn."
    plot = Scatter(sample, tolerance, scales.linear(value for pair in sample for value in pair), _truth(report))
    return Section(f"Predicted against {_truth(report)}", lead, [plot], Depth.PAGE)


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


def _truth(report: Report) -> str:
    return "baseline" if report.labels_from else "actual"


def _naming_a_class(report: Report) -> str:
    """A sentence for a report without a positive class, where one would add to it: of two classes, or a rare one."""
    classification = report.classification
    if classification is None or classification.positive_class is not None:
        return ""
    occurring = [each for each in classification.classes if each.rows]
    rarest = min(occurring, key=lambda each: each.rows)
    if len(occurring) != 2 and rarest.rows > RARE_SHARE * report.holdout.rows / len(occurring):
        return ""
    curves = " and to get its curves" if "roc_auc" in report.metrics and not classification.curves else ""
    return f" Name {quoted(rarest.label)} in positive_class to bound its precision and recall{curves}."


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
    # Up to release 3.1.0, a probability could be rounded to just below 0.
    possible = [point for point in curves.thresholds if curves.scale != "probability" or point.threshold >= 0]
    points = []
    for recall in _RECALLS_TO_SHOW:
        reaching = [point for point in possible if point.recall >= recall]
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
    rounded = float(Context(digits, ROUND_CEILING).create_decimal(repr(threshold)))
    return number(rounded, digits).replace(",", "")  # it is to be copied into the option threshold


def _share_found(score: ClassScore) -> float:
    return score.correct / score.rows


def _recall(score: ClassScore) -> Row:
    note = f"{score.correct:,} of {score.rows:,}; precision {percent(score.precision)}"
    return Row(score.label, note, _share_found(score), percent(score.recall))


def _confusions(report: Report, classification: Classification) -> SideBySide:
    recalls = [_share_found(each) for each in classification.classes if each.rows]
    plot: Block = Histogram("Number of classes by recall", recalls, scales.shares([1]))
    diagonal, mistakes = ("where the two agree", "differences") if report.labels_from else ("correct", "mistakes")
    if classification.confusion:
        caption = f"The diagonal is {diagonal}. A stronger shade is a larger share of its row."
        labels = [each.label for each in classification.classes]
        plot = ConfusionMatrix(labels, classification.confusion, _truth(report), caption)
    rows = [[each.label, each.prediction, f"{each.rows:,}"] for each in classification.most_confused[:10]]
    headings = [capitalized(_truth(report)), "Predicted", "Rows"]
    table = Table(headings, rows, text_columns=(0, 1), title=f"Commonest {mistakes}")
    return SideBySide([plot, table] if rows else [plot])
