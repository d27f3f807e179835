"""The pictures with two axes: the confusion matrix, recall across many classes, and predicted against actual."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass

from genscore.render import scales
from genscore_schemas.report import Classification, Regression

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


def recall_histogram(classification: Classification) -> list[int]:
    """How many classes fall in each equal step of recall."""
    bins = Counter(
        min(score.correct * _BINS // score.rows, _BINS - 1) for score in classification.classes if score.rows
    )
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
