"""Bounds for the metrics that have no strict one. They hold only roughly, and not at all on few rows."""

import math
from dataclasses import dataclass, replace
from typing import Self

from genscore.statistics.estimates import (
    FEWEST_NORMAL_UNITS,
    HIGH,
    Estimate,
    Guard,
    Shortage,
    Side,
    clopper_pearson,
    student_margin,
    wilson,
)
from genscore_schemas.options import Method

FEWEST_UNITS = 100
_FEWEST_CLASS_ROWS = 20
_FEWEST_EFFECTIVE_UNITS = 20


@dataclass(frozen=True)
class Support:
    """How much data an approximate bound rests on."""

    units: int
    effective_units: float
    class_rows: float

    def shortage(self, method: Method, scale: float = 1.0) -> Shortage | None:
        fewest_units = FEWEST_NORMAL_UNITS if method == "normal" else FEWEST_UNITS
        if self.units * scale < fewest_units:
            return Shortage("units", fewest_units)
        if self.class_rows * scale < _FEWEST_CLASS_ROWS:
            return Shortage("class_rows", _FEWEST_CLASS_ROWS)
        if self.effective_units * scale < _FEWEST_EFFECTIVE_UNITS:
            return Shortage("effective_units", _FEWEST_EFFECTIVE_UNITS)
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

    def shortage(self, method: Method) -> Shortage | None:
        return self.support.shortage(method)


class RoughRate(_Approximate):
    """A value from 0 to 1 that varies no more than a share of so many rows would, such as average precision.

    >>> round(RoughRate(0.8, 50, Support(1000, 1000, class_rows=50)).bound(HIGH, 0.05, "exact"), 3)
    0.887
    """

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        return None if self.shortage(method) else "any_spread"

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if self.support.shortage(method, scale):
            return 1.0 if side == HIGH else 0.0
        return clopper_pearson(self.value, self.rows * scale, side, risk)


@dataclass(frozen=True)
class DeltaMethod(_Approximate):
    """A value that is nearly a sum of each unit's influence. Its bound is Student's, with Hall's correction (1992).

    value ± deviation * max(t, (3 / g) * (1 - cbrt(1 - g * (t + g / 6n)))), with t = Student's quantile / sqrt(n)

    Under `method=normal` it is Student's alone.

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
    unseen_either_way: bool = False

    def times(self, factor: float) -> Self:
        """The estimate of a multiple of a value without ends."""
        squares, cubes = self.squares * factor * factor, self.cubes * factor * factor * factor
        return replace(self, measured=self.measured * factor, squares=squares, cubes=cubes)

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        if method == "normal" or self.shortage(method):
            return None
        spread = self._skewed_margin(side, risk, 1)
        if self._floor(risk, 1) > spread:
            return "floor"
        unseen = self._unseen_margin(side, risk, 1)
        spread_clears = side * (self._at(side, spread) - limit) <= 0
        return "unseen" if unseen > spread or (unseen and spread_clears) else None

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if self.support.shortage(method, scale):
            return self.highest if side == HIGH else self.lowest
        if method == "normal":
            return self._normal_bound(side, risk, scale)
        margin = max(self._skewed_margin(side, risk, scale), self._floor(risk, scale))
        return self._at(side, margin + self._unseen_margin(side, risk, scale))

    def _normal_bound(self, side: Side, risk: float, scale: float) -> float:
        """Rows that are all right have no spread, and Student's bound would take that for proof of perfection."""
        is_at_an_end = math.isclose(self.value, self.lowest) or math.isclose(self.value, self.highest)
        if self.class_units is None or not is_at_an_end:
            return self._at(side, student_margin(self._deviation, self.support.units * scale, risk))
        width = self.highest - self.lowest
        share = round((self.value - self.lowest) / width)
        return self.lowest + width * wilson(share, self.class_units * scale, side, risk)

    def _at(self, side: Side, margin: float) -> float:
        bound = self.value + side * margin
        if self.is_root:  # the square moves 2 * value times as far as the root
            bound = math.sqrt(self.value) * math.sqrt(max(0.0, self.value + 2 * side * margin))
        return min(self.highest, max(self.lowest, bound))

    def _floor(self, risk: float, scale: float) -> float:
        return 0.0 if self.class_units is None else math.log(1 / risk) / (self.class_units * scale)

    def _unseen_margin(self, side: Side, risk: float, scale: float) -> float:
        if side * self.unseen <= 0 and not self.unseen_either_way:
            return 0.0
        unseen_share = math.log(1 / risk) / (self.support.effective_units * scale)
        return unseen_share * abs(self.unseen)

    @property
    def _deviation(self) -> float:
        """The standard deviation of one unit."""
        return self.support.units * math.sqrt(max(0.0, self.squares) / max(1, self.support.units - 1))

    def _skewed_margin(self, side: Side, risk: float, scale: float) -> float:
        if self.squares <= 0:
            return 0.0
        units = self.support.units * scale
        # Mirrored for the low bound.
        skewness = side * math.sqrt(self.support.units) * (self.cubes / self.squares) / math.sqrt(self.squares)
        if self.heavy_tailed or units < 25 * skewness**2:
            risk /= 10
        student = student_margin(1, units, risk)
        if abs(skewness) < 1e-6:
            return self._deviation * student
        hall = 3 / skewness * (1 - math.cbrt(1 - skewness * (student + skewness / (6 * units))))
        return self._deviation * max(student, hall)
