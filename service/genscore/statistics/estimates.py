"""Measured shares and their one-sided confidence bounds, from which every interval and check is built."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol, Self

from scipy.special import betainccinv, betaincinv

from genscore_schemas.options import Method

Side = Literal[-1, 1]
LOW: Side = -1
HIGH: Side = 1

MOST_ROWS = 10**12
"""Far beyond any holdout, and well inside what the beta quantiles can resolve."""


class Count(Protocol):
    @property
    def rows(self) -> int: ...
    @property
    def correct(self) -> int: ...
    @property
    def effective_rows(self) -> float | None: ...


@dataclass(frozen=True)
class Rate:
    """The share of some rows that are wrong, or right."""

    share: float
    rows: float
    """How many independent rows it rests on."""
    less: float = 0.0
    """A known amount to subtract, such as the training error."""

    @classmethod
    def wrong(cls, count: Count, less: float = 0.0) -> Self:
        return cls(error(count), independent_rows(count), less)

    @classmethod
    def right(cls, count: Count) -> Self:
        return cls(count.correct / count.rows, independent_rows(count))

    @property
    def value(self) -> float:
        return self.share - self.less

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        """The truth is beyond this with at most that `risk`, had there been `scale` times the rows."""
        bound = _clopper_pearson if method == "exact" else _hoeffding
        return bound(self.share, self.rows * scale, side, risk) - self.less


@dataclass(frozen=True)
class Increase:
    """One model's error minus another's on the same rows, from the shares that only one of them gets wrong."""

    lost: float
    gained: float
    rows: float

    @property
    def value(self) -> float:
        return self.lost - self.gained

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        """As `Rate.bound`."""
        rows = self.rows * scale
        if method == "exact":
            lost = _clopper_pearson(self.lost, rows, side, risk / 2)
            return lost - _clopper_pearson(self.gained, rows, opposite(side), risk / 2)
        # A row adds -1, 0 or 1, which is twice the range of a plain error.
        return min(1.0, max(-1.0, self.value + side * 2 * hoeffding_margin(rows, risk)))


def error(count: Count) -> float:
    return (count.rows - count.correct) / count.rows


def independent_rows(count: Count) -> float:
    return count.effective_rows or count.rows


def opposite(side: Side) -> Side:
    return LOW if side == HIGH else HIGH


def hoeffding_margin(rows: float, risk: float) -> float:
    """How far the truth may be from a measured share, on one side."""
    return math.sqrt(math.log(1 / risk) / (2 * rows))


def _hoeffding(share: float, rows: float, side: Side, risk: float) -> float:
    return min(1.0, max(0.0, share + side * hoeffding_margin(rows, risk)))


def _clopper_pearson(share: float, rows: float, side: Side, risk: float) -> float:
    """Above a risk of one half the quantile would cross the share itself, so it stops there."""
    hits, misses = share * rows, (1 - share) * rows
    if side == HIGH:
        return 1.0 if misses == 0 else max(float(betainccinv(_shape(hits + 1), _shape(misses), risk)), share)
    return 0.0 if hits == 0 else min(float(betaincinv(_shape(hits), _shape(misses + 1), risk)), share)


def _shape(value: float) -> float:
    """SciPy 1.17's beta quantiles are wrong when one shape is exactly 1,000 and the other over 9,089."""
    return math.nextafter(value, math.inf) if value == 1000 else value
