"""An exact unconditional test for paired proportions.

Outcomes are ordered by Tango's score statistic (1998). The share of discordant rows, on which the two models differ,
is unknown. So the p-value is the highest over a confidence interval for that share, plus that interval's own risk
(Berger and Boos, 1994).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, gammaln, ndtr

from genscore.statistics.estimates import HIGH, LOW, clopper_pearson

_MOST_DISCORDANT_ROWS = 10_000
"""Beyond this many, the sum is slow and the normal limit is as good."""
_GRID = np.linspace(0, 1, 32) ** 2
"""Where to try the share of discordant rows. The p-value changes fastest at the low end."""
_ROUNDING = 1e-12
_TINY = 1e-300


def p_value(lost: float, gained: float, rows: int, increase: float, nuisance_risk: float) -> float:
    """At most how often shares as good as `lost` and `gained` would be seen, if the true increase were `increase`."""
    observed = float(_score(lost * rows, gained * rows, rows, increase))
    discordant = min(1.0, lost + gained)
    if discordant * rows > _MOST_DISCORDANT_ROWS:
        # Counts come in steps and are skewed. So many more lost rows outweigh both.
        allowance = 1 + observed**2 / 6
        return nuisance_risk + float(ndtr(_score(lost * rows + allowance, gained * rows, rows, increase)))
    low = max(abs(increase), clopper_pearson(discordant, rows, LOW, nuisance_risk / 2))
    high = clopper_pearson(discordant, rows, HIGH, nuisance_risk / 2)
    if low > high:
        return nuisance_risk
    shares = np.clip(low + (high - low) * _GRID, _TINY, 1 - _ROUNDING)[:, None]
    totals = _likely_totals(rows, low, high)
    most_lost = _most_lost(totals, rows, increase, observed)
    lost_share = np.clip((1 + increase / shares) / 2, _TINY, 1 - _ROUNDING)
    chances = _chances_of_totals(totals, rows, shares) * _chances_of_at_most(most_lost, totals, lost_share)
    return nuisance_risk + _ROUNDING + float(chances.sum(axis=1).max())


def _score(lost: Any, gained: Any, rows: int, increase: float) -> Any:
    """Tango's statistic, for counts or arrays of them. It rises with `lost` and falls with `gained`."""
    linear = (2 * rows - lost + gained) * increase - lost - gained
    discriminant = linear**2 + 8 * rows * gained * increase * (1 - increase)
    likeliest_gained = (np.sqrt(np.maximum(discriminant, 0)) - linear) / (4 * rows)
    variance = rows * (2 * likeliest_gained + increase * (1 - increase))
    return (lost - gained - rows * increase) / np.sqrt(np.maximum(variance, _TINY))


def _likely_totals(rows: int, low: float, high: float) -> NDArray[np.int64]:
    """Every number of discordant rows whose chance is above rounding error, under any share from `low` to `high`."""
    reach = 8 * math.sqrt(rows * high) + 20
    return np.arange(max(0, int(rows * low - reach)), min(rows, int(rows * high + reach)) + 1)


def _most_lost(totals: NDArray[np.int64], rows: int, increase: float, observed: float) -> NDArray[np.int64]:
    """For each total, the most lost rows that score no higher than `observed`; -1 if none does."""
    within, beyond = np.full_like(totals, -1), totals + 1
    for _ in range(int(totals[-1] + 1).bit_length()):
        lost = np.maximum((within + beyond) // 2, 0)
        is_within = _score(lost, totals - lost, rows, increase) <= observed + 1e-9
        within, beyond = np.where(is_within, lost, within), np.where(is_within, beyond, lost)
    return within


def _chances_of_totals(totals: NDArray[np.int64], rows: int, shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """Binomial chances, each from the one before it, since the factorial of many rows would lose their digits."""
    steps = np.log((rows - totals[:-1]) / totals[1:]) + np.log(shares / (1 - shares))
    logs = np.cumulative_sum(steps, axis=1, include_initial=True)
    chances = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _chances_of_at_most(
    most_lost: NDArray[np.int64], totals: NDArray[np.int64], lost_share: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The binomial distribution function at `most_lost` of each total.

    One more discordant row raises `most_lost` by 0 or 1, so each value differs from the last by a single term.
    """
    first = bdtr(most_lost[0], totals[0], lost_share) if most_lost[0] >= 0 else np.zeros_like(lost_share)
    total, edge, rises = totals[:-1], most_lost[1:], np.diff(most_lost) > 0
    log_ways = gammaln(total + 1) - gammaln(edge + 1) - gammaln(total - edge + 1)
    on_the_edge = np.exp(log_ways + edge * np.log(lost_share) + (total - edge) * np.log1p(-lost_share))
    changes = on_the_edge * (rises - lost_share)
    return np.asarray(first + np.cumulative_sum(changes, axis=1, include_initial=True))
