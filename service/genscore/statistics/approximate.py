"""Bounds for the metrics that have no strict one. They hold only roughly, and not at all on few rows."""

import math
from dataclasses import dataclass, replace
from typing import Self

from genscore.statistics.estimates import HIGH, Estimate, Side, clopper_pearson
from genscore_schemas.options import Method

_FEWEST_UNITS = 100
_FEWEST_CLASS_ROWS = 20
_FEWEST_EFFECTIVE_UNITS = 20


@dataclass(frozen=True)
class Support:
    """How much data an approximate bound rests on."""

    units: int
    effective_units: float
    class_rows: float

    def shortage(self, scale: float = 1.0) -> str | None:
        if self.units * scale < _FEWEST_UNITS:
            return f"{_FEWEST_UNITS} independent rows or groups"
        if self.class_rows * scale < _FEWEST_CLASS_ROWS:
            return f"{_FEWEST_CLASS_ROWS} rows in each class that it rests on"
        if self.effective_units * scale < _FEWEST_EFFECTIVE_UNITS:
            return f"weights or groups that are worth {_FEWEST_EFFECTIVE_UNITS} equal ones, and a few of them dominate"
        return None


@dataclass(frozen=True)
class _Approximate(Estimate):
    guarantee = "approximate"
    measured: float
    rows: float
    support: Support

    @property
    def value(self) -> float:
        return self.measured

    @property
    def shortage(self) -> str | None:
        return self.support.shortage()


class RoughRate(_Approximate):
    """A value from 0 to 1 that varies no more than a share of so many rows would, such as average precision.

    >>> round(RoughRate(0.8, 50, Support(1000, 1000, class_rows=50)).bound(HIGH, 0.05, "exact"), 3)
    0.887
    """

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if self.support.shortage(scale):
            return 1.0 if side == HIGH else 0.0
        return clopper_pearson(self.value, self.rows * scale, side, risk)


@dataclass(frozen=True)
class DeltaMethod(_Approximate):
    """A value that is nearly a sum of each unit's influence. Its bound is Student's, with Hall's correction (1992).

    value ± deviation * max(t, (3 / g) * (1 - cbrt(1 - g * (t + g / 6n)))), with t = Student's quantile / sqrt(n)

    >>> hundred_units = Support(units=100, effective_units=100, class_rows=100)
    >>> round(DeltaMethod(5, 100, hundred_units, 0.99, 0, 0, math.inf, None).bound(HIGH, 0.05, "exact"), 2)
    6.66
    """

    squares: float
    cubes: float
    """The sums of the influences' squares and cubes."""
    lowest: float
    highest: float
    class_units: float | None
    """For a metric from 0 to 1: the units among which a failure too rare to be sampled could hide."""
    heavy_tailed: bool = False
    """Whether the bound is known to need a tenth of the risk, whatever the skewness."""
    is_root: bool = False
    """Whether the value is the root of a mean, which is then bounded in its place."""
    unseen: float = 0.0
    """For a loss without an upper end: how far it moves, per share of the data, if that share has very large errors."""

    def times(self, factor: float) -> Self:
        """The estimate of a positive multiple of a value without ends."""
        squares, cubes = self.squares * factor * factor, self.cubes * factor * factor * factor
        return replace(self, measured=self.measured * factor, squares=squares, cubes=cubes)

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if self.support.shortage(scale):
            return self.highest if side == HIGH else self.lowest
        margin = self._margin(side, risk, scale)
        if self.class_units is not None:
            margin = max(margin, math.log(1 / risk) / (self.class_units * scale))
        if side * self.unseen > 0:
            unseen_share = math.log(1 / risk) / (self.support.effective_units * scale)
            margin += unseen_share * abs(self.unseen)
        bound = self.value + side * margin
        if self.is_root:  # the square moves 2 * value times as far as the root
            bound = math.sqrt(self.value) * math.sqrt(max(0.0, self.value + 2 * side * margin))
        return min(self.highest, max(self.lowest, bound))

    def _margin(self, side: Side, risk: float, scale: float) -> float:
        from scipy.special import stdtrit

        if self.squares <= 0:
            return 0.0
        measured_units = self.support.units
        units = measured_units * scale
        deviation = measured_units * math.sqrt(self.squares / max(1, measured_units - 1))
        # Mirrored for the low bound.
        skewness = side * math.sqrt(measured_units) * (self.cubes / self.squares) / math.sqrt(self.squares)
        if self.heavy_tailed or units < 25 * skewness**2:
            risk /= 10
        student = max(0.0, -float(stdtrit(units - 1, risk))) / math.sqrt(units)
        if abs(skewness) < 1e-6:
            return deviation * student
        hall = 3 / skewness * (1 - math.cbrt(1 - skewness * (student + skewness / (6 * units))))
        return deviation * max(student, hall)
