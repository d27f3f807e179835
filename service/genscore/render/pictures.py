"""The pictures with two axes: the confusion matrix, histograms, curves, and predicted against actual."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from genscore.render import scales
from genscore_schemas.metrics import Curves, ThresholdPoint
from genscore_schemas.report import Regression, Report

# Most steps are small shares, because that is where the mistakes of a good model are.
_SHADE_STEPS = (0.02, 0.08, 0.25, 0.6)
_BINS = 20


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    rows: int


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    correct: bool


@dataclass(frozen=True)
class Scatter:
    scale: scales.Scale
    points: list[Point]
    band: float
    """The tolerance, as a percentage of the scale."""


@dataclass(frozen=True)
class Curve:
    """A line between two shares. Its points, like `chosen`, are (across, up)."""

    title: str
    across: str
    up: str
    points: list[tuple[float, float]]
    guess: list[tuple[float, float]]
    """The line of a model that guesses."""
    chosen: tuple[float, float] | None
    """Where the model's own predictions lie."""


def curves(report: Report, found: Curves) -> list[Curve]:
    """The ROC curve and the precision-recall curve."""
    own = {key: metric.value for key, metric in report.metrics.items() if metric}
    recall = own.get("recall")
    prevalence = _prevalence(found.thresholds[0]) if found.thresholds else None
    roc = Curve(
        "ROC",
        "false-positive rate",
        "recall",
        points=[(1, 1), *((point.false_positive_rate, point.recall) for point in found.thresholds), (0, 0)],
        guess=[(0, 0), (1, 1)],
        chosen=_pair(own.get("false_positive_rate"), recall),
    )
    precision_recall = Curve(
        "Precision-recall",
        "recall",
        "precision",
        points=[(point.recall, point.precision) for point in found.thresholds if point.precision is not None],
        guess=[] if prevalence is None else [(0, prevalence), (1, prevalence)],
        chosen=_pair(recall, own.get("precision")),
    )
    return [roc, precision_recall]


def _prevalence(point: ThresholdPoint) -> float | None:
    """The share of positives, by weight if there are weights, as it follows from the three rates of any one point."""
    if not point.precision or not point.false_positive_rate:
        return None
    odds = point.precision * point.false_positive_rate
    return odds / (odds + (1 - point.precision) * point.recall)


def _pair(across: float | None, up: float | None) -> tuple[float, float] | None:
    return None if across is None or up is None else (across, up)


def shaded_cells(confusion: list[list[int]]) -> dict[str, list[Cell]]:
    """The cells that are not empty, by the CSS classes that shade them for their share of the label's rows."""
    shades = defaultdict(list)
    for row, counts in enumerate(confusion):
        total = sum(counts)
        for column, rows in enumerate(counts):
            if rows:
                shade = f"{'right' if row == column else 'wrong'} shade-{bisect_left(_SHADE_STEPS, rows / total)}"
                shades[shade].append(Cell(row, column, rows))
    return dict(shades)


def histogram(shares: Iterable[float]) -> list[int]:
    """How many of the shares fall in each equal step from 0 to 1."""
    # Rounded first, since a share on a step's edge may be a hair under it.
    bins = Counter(min(int(round(share * _BINS, 9)), _BINS - 1) for share in shares)
    return [bins[index] for index in range(_BINS)]


def scatter(regression: Regression) -> Scatter | None:
    if not regression.sample:
        return None
    scale = scales.linear(value for pair in regression.sample for value in pair)
    points = [
        Point(scale.at(label), scale.at(prediction), abs(prediction - label) <= regression.tolerance)
        for label, prediction in regression.sample
    ]
    return Scatter(scale, points, band=scale.at(scale.low + regression.tolerance))
