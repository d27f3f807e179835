"""Measured values and their one-sided confidence bounds, from which every interval and check is built.

SciPy is imported where it is used, since the command line and the child load this file and never need a quantile.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from genscore_schemas.metrics import Guarantee
from genscore_schemas.options import Method

Side = Literal[-1, 1]
LOW: Side = -1
HIGH: Side = 1

MOST_ROWS = 10**12
"""Far beyond any holdout, and well inside what the beta quantiles can resolve."""
FEWEST_NORMAL_UNITS = 30

Guard = Literal["floor", "unseen", "any_spread"]
"""What can widen a bound beyond the spread that was measured: a floor for failures too rare to be sampled, an
allowance for large errors that were not, or a formula that holds for the widest spread there could be."""


class Shortage(NamedTuple):
    """What there is too little of for any bound at all."""

    of: Literal["units", "class_rows", "effective_units", "images_per_class"]
    needed: int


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

    def guarantee_under(self, method: Method) -> Guarantee:
        return "approximate" if method == "normal" else self.guarantee

    def shortage(self, method: Method) -> Shortage | None:
        return None

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        """The one that keeps the bound from `limit`, if that is not simply the spread."""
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

    >>> [round(Rate(0.2, 1000).bound(HIGH, 0.05, method), 4) for method in ("hoeffding", "exact", "normal")]
    [0.2387, 0.222, 0.2216]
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

    def shortage(self, method: Method) -> Shortage | None:
        return normal_shortage(self.rows, method)

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        rows = self.rows * scale
        if normal_shortage(rows, method):
            return float(side == HIGH) - self.less
        bound = {"hoeffding": _hoeffding, "exact": self._exact, "normal": wilson}[method]
        return bound(self.share, rows, side, risk) - self.less

    def _exact(self, share: float, rows: float, side: Side, risk: float) -> float:
        return clopper_pearson(share, rows, side, risk)


class BoundedMean(Rate):
    """A mean of values from 0 to 1, or a two-sample U-statistic, for which Hoeffding (1963) proves the same bounds.

    The exact one solves: n * kl(mean, bound) = ln(1 / risk)

    >>> round(BoundedMean(0.95, 200).bound(LOW, 0.05, "exact"), 3)
    0.903
    """

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        return "any_spread"

    def _exact(self, share: float, rows: float, side: Side, risk: float) -> float:
        return _divergence_bound(share, math.log(1 / risk) / rows, side)


@dataclass(frozen=True, kw_only=True)
class MeanOfRates(BoundedMean):
    """A mean of rates with different denominators. The exact bound is the tighter of Hoeffding's and the divergence's.

    Both bound the same tail from the denominators alone, so taking the tighter costs no risk.

    >>> round(MeanOfRates(0.99, 400, fewest_rows=200).bound(LOW, 0.05, "exact"), 3)
    0.962
    """

    fewest_rows: float
    """Those that there would be if every rate had the smallest denominator."""

    def _exact(self, share: float, rows: float, side: Side, risk: float) -> float:
        by_divergence = super()._exact(share, rows * self.fewest_rows / self.rows, side, risk)
        return side * min(side * by_divergence, side * _hoeffding(share, rows, side, risk))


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


def wilson(share: float, rows: float, side: Side, risk: float) -> float:
    """The share on that side from which `share` is the normal quantile's number of standard errors away."""
    from scipy.special import ndtri

    pull = max(0.0, -float(ndtri(risk))) ** 2 / rows
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return min(1.0, max(0.0, (share + pull / 2 + side * reach) / (1 + pull)))


def normal_shortage(units: float, method: Method) -> Shortage | None:
    return Shortage("units", FEWEST_NORMAL_UNITS) if method == "normal" and units < FEWEST_NORMAL_UNITS else None


def student_margin(deviation: float, units: float, risk: float) -> float:
    from scipy.special import stdtrit

    return deviation * max(0.0, -float(stdtrit(units - 1, risk))) / math.sqrt(units)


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
