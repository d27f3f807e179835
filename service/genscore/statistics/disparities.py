"""Strict bounds on how far apart the rates of disjoint slices are.

Two slices' rates are independent, so their errors, as normal quantiles, lie within a circle with a known chance. The
bounds try Clopper-Pearson's at corners just outside that circle. A pass needs every pair to clear the limit and so no
correction, but any pair can fail it, so for the best case the pairs share the risk.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from genscore.statistics.betting import Floats
from genscore.statistics.estimates import HIGH, LOW, Estimate, Side, first_ruled_out
from genscore_schemas.metrics import Guarantee
from genscore_schemas.options import Method

_ANGLES = np.linspace(0, math.pi / 2, 65)


@dataclass(frozen=True)
class Spread(Estimate):
    """The arrays have an entry for each of two or more slices."""

    worse: ClassVar[Side]
    rates: Floats
    trials: Floats

    @staticmethod
    @abstractmethod
    def apart(higher: Floats, lower: Floats) -> Floats: ...

    @property
    def value(self) -> float:
        return float(self.apart(self.rates.max(), self.rates.min()))

    @property
    def rows(self) -> float:  # type: ignore[override]
        return float(self.trials.min())

    def guarantee_under(self, method: Method) -> Guarantee:
        return "strict"

    @np.errstate(divide="ignore")
    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        slices = len(self.rates)
        highs, lows = self._corners(risk if side == self.worse else risk / (slices * (slices - 1)), scale)
        cases = []
        for number, high in enumerate(highs):
            others = np.delete(lows, number, axis=0)
            if side == self.worse:
                cases.append((side * self.apart(high, others.min(axis=0))).max())
            else:
                cases.append((self.worse * self.apart(others, high)).min(axis=1).max())
        return min(1.0, max(0.0, self.worse * float(max(cases))))

    def _corners(self, risk: float, scale: float) -> tuple[Floats, Floats]:
        """Each slice's high and low bounds, as `[slices, corners]`."""
        from scipy.special import betainccinv, betaincinv, ndtr

        radius = _radius(risk)
        hits, misses = ((each * self.trials * scale)[:, None] for each in (self.rates, 1 - self.rates))
        highs = betainccinv(_shapes(hits + 1), _shapes(misses), ndtr(-radius * np.cos(_ANGLES[:-1])))
        lows = betaincinv(_shapes(hits), _shapes(misses + 1), ndtr(-radius * np.sin(_ANGLES[1:])))
        return np.where(misses > 0, highs, 1.0), np.where(hits > 0, lows, 0.0)


class Difference(Spread):
    """The highest rate less the lowest.

    >>> round(Difference(np.array([0.3, 0.27]), np.array([1000, 1000])).bound(HIGH, 0.05, "exact"), 6)
    0.072956
    """

    worse = HIGH

    @staticmethod
    def apart(higher: Floats, lower: Floats) -> Floats:
        return higher - lower


class Ratio(Spread):
    """The lowest rate over the highest.

    >>> round(Ratio(np.array([0.3, 0.27]), np.array([1000, 1000])).bound(LOW, 0.05, "exact"), 6)
    0.773319
    """

    worse = LOW

    @staticmethod
    def apart(higher: Floats, lower: Floats) -> Floats:
        return lower / higher


def _radius(risk: float) -> float:
    def is_too_small(radius: float) -> bool:
        return math.erfc(radius / math.sqrt(2)) / 2 + math.exp(-(radius**2) / 2) / 4 > risk

    return first_ruled_out(0, 40, is_too_small, steps=50)


def _shapes(values: Floats) -> Floats:
    """SciPy 1.17's beta quantiles are wrong at a shape of exactly 1,000."""
    return np.where(values == 1000, math.nextafter(1000, math.inf), values.clip(min=1e-300))
