"""Measured values and their one-sided confidence bounds, from which every interval and check is built.

SciPy is imported where it is used, since the command line and the child load this file and never need a quantile.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol, Self

from genscore_schemas.metrics import Guarantee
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


class Estimate(ABC):
    guarantee: ClassVar[Guarantee] = "strict"
    rows: float
    """How many independent units it rests on."""

    @property
    @abstractmethod
    def value(self) -> float: ...

    @property
    def shortage(self) -> str | None:
        """What there is too little of for any bound at all."""
        return None

    @abstractmethod
    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        """The truth is beyond this with at most that `risk`, had there been `scale` times the rows."""

    def clears(self, limit: float, side: Side, risk: float, method: Method, scale: float) -> bool:
        """Whether the bound on that side stays within `limit`."""
        return side * (self.bound(side, risk, method, scale) - limit) <= 0


@dataclass(frozen=True)
class Rate(Estimate):
    """The share of some rows that are wrong, or right. Hoeffding's bound is: share ± sqrt(ln(1 / risk) / 2n)

    >>> [round(Rate(0.2, 1000).bound(HIGH, 0.05, method), 4) for method in ("hoeffding", "exact")]
    [0.2387, 0.222]
    """

    share: float
    rows: float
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
        bound = self._exact if method == "exact" else _hoeffding
        return bound(self.share, self.rows * scale, side, risk) - self.less

    @staticmethod
    def _exact(share: float, rows: float, side: Side, risk: float) -> float:
        return clopper_pearson(share, rows, side, risk)


class BoundedMean(Rate):
    """A mean of values from 0 to 1, or a two-sample U-statistic, for which Hoeffding (1963) proves the same bounds.

    The exact one solves: n * kl(mean, bound) = ln(1 / risk)

    >>> round(BoundedMean(0.95, 200).bound(LOW, 0.05, "exact"), 3)
    0.903
    """

    @staticmethod
    def _exact(share: float, rows: float, side: Side, risk: float) -> float:
        return _divergence_bound(share, math.log(1 / risk) / rows, side)


class MeanOfRates(Rate):
    """A mean of rates with different denominators, for which there is only Hoeffding's bound.

    >>> round(MeanOfRates(0.2, 1000).bound(HIGH, 0.05, "exact"), 4)
    0.2387
    """

    @staticmethod
    def _exact(share: float, rows: float, side: Side, risk: float) -> float:
        return _hoeffding(share, rows, side, risk)


class F1Score(Rate):
    """F1 is 2J / (1 + J), where J is a plain rate: the hits among the hits, misses and false alarms.

    >>> round(F1Score(1.0, 100).bound(LOW, 0.05, "exact"), 4)
    0.985
    """

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        jaccard = Rate(self.share / (2 - self.share), self.rows).bound(side, risk, method, scale)
        return 2 * jaccard / (1 + jaccard)


def error(count: Count) -> float:
    return (count.rows - count.correct) / count.rows


def independent_rows(count: Count) -> float:
    return count.effective_rows or count.rows


def opposite(side: Side) -> Side:
    return LOW if side == HIGH else HIGH


def hoeffding_margin(rows: float, risk: float) -> float:
    """How far the truth may be from a measured share, on one side."""
    return math.sqrt(math.log(1 / risk) / (2 * rows))


def clopper_pearson(share: float, rows: float, side: Side, risk: float) -> float:
    """Above a risk of one half the quantile would cross the share itself, so it stops there."""
    from scipy.special import betainccinv, betaincinv

    hits, misses = share * rows, (1 - share) * rows
    if side == HIGH:
        return 1.0 if misses == 0 else max(float(betainccinv(_shape(hits + 1), _shape(misses), risk)), share)
    return 0.0 if hits == 0 else min(float(betaincinv(_shape(hits), _shape(misses + 1), risk)), share)


def occam_bound(rows: int, error: float, bits: int, risk: float) -> float:
    """The highest true error of a model that `bits` describe, given its `error` on the rows that it was trained on.

    It solves: rows * kl(error, bound) = bits * ln 2 + ln(1 / risk)

    >>> round(occam_bound(rows=1000, error=0, bits=99, risk=0.5), 4)
    0.067
    """
    return _divergence_bound(error, (bits * math.log(2) + math.log(1 / risk)) / rows, HIGH)


def first_ruled_out(plausible: float, ruled_out: float, is_plausible: Callable[[float], bool], steps: int) -> float:
    """Halve the gap between a plausible value and one that is ruled out, and give the end that is ruled out."""
    for _ in range(steps):
        middle = (plausible + ruled_out) / 2
        if is_plausible(middle):
            plausible = middle
        else:
            ruled_out = middle
    return ruled_out


def _hoeffding(share: float, rows: float, side: Side, risk: float) -> float:
    return min(1.0, max(0.0, share + side * hoeffding_margin(rows, risk)))


def _divergence_bound(share: float, most: float, side: Side) -> float:
    """The share on that side from which `share` has a Kullback-Leibler divergence of `most`."""

    def is_plausible(truth: float) -> bool:
        outcomes = ((share, truth), (1 - share, 1 - truth))
        return 0 < truth < 1 and sum(seen * math.log(seen / true) for seen, true in outcomes if seen) < most

    return first_ruled_out(share, 1.0 if side == HIGH else 0.0, is_plausible, steps=50)


def _shape(value: float) -> float:
    """SciPy 1.17's beta quantiles are wrong when one shape is exactly 1,000 and the other over 9,089."""
    return math.nextafter(value, math.inf) if value == 1000 else value
