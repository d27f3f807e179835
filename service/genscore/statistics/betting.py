"""A tight strict bound on the mean of independent values from 0 to 1. docs/statistics.md shows why it holds.

high = min over 0 < s < 1 of (1 - exp((Σ ln(1 - s x) + ln risk) / n)) / s
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.statistics.estimates import HIGH, BoundedMean, Estimate, Guard, Side
from genscore_schemas.options import Method

Floats = NDArray[np.float64]

STEPS = 256
GRID = np.arange(STEPS + 1) / STEPS
_LOG_ODDS_OF_BETS = -25.0, 28.0
_MOST_ROUNDS = 30


@dataclass(frozen=True, kw_only=True)
class TightMean(BoundedMean):
    """A mean whose values are known by their histogram, so that the exact bound can follow their spread.

    >>> round(TightMean(0.125, 100, counts=histogram(np.full(100, 0.125))).bound(HIGH, 0.05, "exact"), 4)
    0.1508
    """

    counts: Floats

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        return None if method == "exact" else super().guard(limit, side, risk, method)

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if method != "exact":
            return super().bound(side, risk, method, scale)
        return mean_bound(GRID, self.counts * scale, side, risk)


@dataclass(frozen=True)
class SignedMean(Estimate):
    """A mean of values from `lowest` to `highest`, of which `counts` says how many units have each.

    >>> round(SignedMean(0, np.zeros(1), np.array([1000]), lowest=-1).bound(HIGH, 0.05, "hoeffding"), 6)
    0.002991
    """

    mean: float
    values: Floats
    counts: Floats
    lowest: float
    highest: float = 1.0

    @property
    def value(self) -> float:
        return self.mean

    @property
    def rows(self) -> float:  # type: ignore[override]
        return float(self.counts.sum())

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        width = self.highest - self.lowest
        return self.lowest + width * mean_bound((self.values - self.lowest) / width, self.counts * scale, side, risk)


def histogram(values: NDArray[Any], counts: NDArray[Any] | None = None) -> Floats:
    """Each value is split between its two neighbours on `GRID`. That keeps the mean, and can only widen a bound."""
    places = values * STEPS
    below = np.minimum(places.astype(np.intp), STEPS - 1)
    parts = places - below
    moved = np.bincount(below, parts if counts is None else parts * counts, STEPS + 1)
    found = np.bincount(below, counts, STEPS + 1) - moved
    found[1:] += moved[:-1]
    return found.clip(min=0)


def mean_bound(values: Floats, counts: Floats, side: Side, risk: float) -> float:
    """`counts` says how many units have each of the `values`."""
    seen, units = counts > 0, float(counts.sum())
    values, shares, evidence = values[seen], counts[seen] / units, math.log(1 / risk) / units
    return _highest(values, shares, evidence) if side == HIGH else 1 - _highest(1 - values, shares, evidence)


def _highest(values: Floats, shares: Floats, evidence: float) -> float:
    """Every bet s gives a valid bound, so a poor search can only widen it.

    At the best one, the gap in Jensen's inequality for ln(1 / (1 - s x)) equals `evidence`. The gap's logarithm is
    nearly linear in the bet's log odds, so Newton's method takes about four rounds.
    """
    low, high = _LOG_ODDS_OF_BETS
    best, log_odds = 1.0, 0.0
    for _ in range(_MOST_ROUNDS):
        bet = 1 / (1 + math.exp(-log_odds))
        odds = bet * values / (1 - bet * values)
        mean, mean_log = float(shares @ odds), float(shares @ np.log1p(odds))
        best = min(best, -math.expm1(-mean_log - evidence) / bet)
        gap = math.log1p(mean) - mean_log
        slope = (1 - bet) * float(shares @ (odds - mean) ** 2) / (1 + mean)
        low, high = (log_odds, high) if gap < evidence else (low, log_odds)
        step = math.log(evidence / gap) * gap / slope if gap > 0 and slope > 0 else math.inf
        if abs(step) < 1e-4 or high - low < 1e-4:
            break
        log_odds += step
        if not low < log_odds < high:
            log_odds = high if log_odds >= high == _LOG_ODDS_OF_BETS[1] else (low + high) / 2
    return best
