"""The blocks that the page draws. They hold what to draw, and blocks.html has the shapes."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from genscore.render.blocks import Block, Table
from genscore.render.scales import Scale
from genscore.render.text import deciding_range, limit_of
from genscore.report.headline import MetricResult
from genscore_schemas.gate import Check
from genscore_schemas.intervals import Interval
from genscore_schemas.metrics import CalibrationBin

# Most steps are small shares, because that is where the mistakes of a good model are.
_SHADE_STEPS = (0.02, 0.08, 0.25, 0.6)
_BINS = 20

Point = tuple[float, float]
"""(across, up)"""


class Row(NamedTuple):
    label: str
    note: str
    value: float
    text: str
    interval: Interval | None = None
    reference: bool = False
    """Drawn hollow: something to compare with."""

    @classmethod
    def of(cls, label: str, note: str, result: MetricResult) -> "Row":
        """It reaches from the value to the bound of a check, or else over the two-sided interval."""
        ends = (result.low, result.high) if result.deciding_bound is None else (result.value, result.deciding_bound)
        known = [end for end in ends if end is not None]
        interval = Interval(low=min(known), high=max(known)) if len(known) == 2 else None
        return cls(label, note, result.value, deciding_range(result), interval)


class Limit(NamedTuple):
    value: float
    label: str

    @classmethod
    def of(cls, check: Check | None) -> "Limit | None":
        return cls(check.limit, limit_of(check)) if check else None


def extent(rows: list[Row], limit: Limit | None) -> list[float]:
    """The values that a scale must hold."""
    ends = [end for row in rows for end in (dict(row.interval).values() if row.interval else [row.value])]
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

    def shaded_cells(self) -> dict[str, list[tuple[int, int]]]:
        """The (row, column) of each cell that has rows, by the CSS classes that shade it for its share of its row."""
        shades = defaultdict(list)
        for row, counts in enumerate(self.counts):
            total = sum(counts)
            for column, rows in enumerate(counts):
                if rows:
                    shade = f"{'right' if row == column else 'wrong'} shade-{bisect_left(_SHADE_STEPS, rows / total)}"
                    shades[shade].append((row, column))
        return dict(shades)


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


@dataclass(frozen=True)
class SideBySide(Block):
    blocks: Sequence[Block]
