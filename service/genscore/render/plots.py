"""The blocks that the page draws. They hold what to draw, and blocks.html has the shapes."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from genscore.render.blocks import Block, Table
from genscore.render.scales import Scale
from genscore.render.text import deciding_range, limit_of
from genscore.report.headline import MetricResult
from genscore_schemas.gate import Check
from genscore_schemas.metrics import CalibrationBin

# Most steps are small shares, because that is where the mistakes of a good model are.
_SHADE_STEPS = (0.02, 0.08, 0.25, 0.6)
_BINS = 20

Point = tuple[float, float]
"""(across, up)"""


class Span(NamedTuple):
    """An end that has no bound is infinite."""

    low: float
    high: float


class Row(NamedTuple):
    label: str
    note: str
    value: float | None
    """None where the metric is undefined."""
    text: str
    interval: Span | None = None
    reference: bool = False
    """Drawn hollow: something to compare with."""

    @classmethod
    def of(cls, label: str, note: str, result: MetricResult) -> "Row":
        """It reaches from the value to the bound of a check, or else over the two-sided interval."""
        span = Span(-math.inf if result.low is None else result.low, math.inf if result.high is None else result.high)
        if result.deciding_bound is not None:
            span = Span(*sorted((result.value, result.deciding_bound)))
        return cls(label, note, result.value, deciding_range(result), span)


class Limit(NamedTuple):
    value: float
    label: str

    @classmethod
    def of(cls, check: Check | None) -> "Limit | None":
        return cls(check.limit, limit_of(check)) if check else None


def extent(rows: list[Row], limit: Limit | None) -> list[float]:
    """The values that a scale must hold."""
    values = (value for row in rows for value in (row.value, *(row.interval or ())))
    ends = [value for value in values if value is not None and math.isfinite(value)]
    return [*ends, limit.value] if limit else ends


@dataclass(frozen=True)
class RowPlot(Block):
    """One row for each thing, on a shared axis."""

    rows: list[Row]
    scale: Scale
    limit: Limit | None = None
    marks: Literal["dots", "shares", "sizes"] = "dots"
    """Shares and sizes are bars."""
    zones: tuple[str, str] | None = None
    """What lies left and right of the scale's middle."""
    caption: str = ""
    headings: tuple[str, str, str] = ("Name", "Note", "Value")
    """Of its table."""

    def brief(self) -> Table:
        rows = [(row.label, row.note, row.text) for row in self.rows]
        return Table(self.headings, rows, text_columns=(0, 1), longest_text=80, caption=self.caption)


@dataclass(frozen=True)
class ConfusionMatrix(Block):
    labels: list[str]
    counts: list[list[int]]
    truth: str
    """What the labels are called."""
    caption: str

    def rows(self) -> Iterator[tuple[str, list[tuple[int, str]]]]:
        """Each label with its cells: a count, and the CSS classes that shade it for its share of the row."""
        for row, (label, counts) in enumerate(zip(self.labels, self.counts, strict=False)):
            total, cells = sum(counts) or 1, []
            for column, rows in enumerate(counts):
                kind = "right" if row == column else "wrong"
                cells.append((rows, f"{kind} s{bisect_left(_SHADE_STEPS, rows / total)}"))
            yield label, cells


@dataclass(frozen=True)
class Histogram(Block):
    title: str
    shares: list[float]
    scale: Scale

    def bins(self) -> list[int]:
        """How many of the shares fall in each equal step from 0 to 1."""
        # Rounded first, since a share on a step's edge may be a hair under it.
        bins = Counter(min(int(round(share * _BINS, 9)), _BINS - 1) for share in self.shares)
        return [bins[index] for index in range(_BINS)]


@dataclass(frozen=True)
class Curve(Block):
    """One share against another."""

    title: str
    across: str
    up: str
    scale: Scale
    dashed: list[Point]
    points: Sequence[Point] = ()
    ring: Point | None = None
    bins: Sequence[CalibrationBin] = ()


@dataclass(frozen=True)
class Scatter(Block):
    """Predictions against their labels."""

    points: list[Point]
    tolerance: float
    scale: Scale
    truth: str
    """What the labels are called."""


@dataclass(frozen=True)
class SideBySide(Block):
    blocks: Sequence[Block]
