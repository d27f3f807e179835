"""The difference between two models' errors on the same rows."""

import math
from dataclasses import dataclass
from functools import lru_cache

from genscore.statistics.estimates import (
    HIGH,
    LOW,
    Estimate,
    Shortage,
    Side,
    clopper_pearson,
    first_ruled_out,
    hoeffding_margin,
    normal_shortage,
    student_margin,
)
from genscore_schemas.options import Method

_SCANNED_POINTS = 12


@dataclass(frozen=True)
class Increase(Estimate):
    """One model's error minus another's, from the shares of the rows that only one of them gets wrong.

    Hoeffding's bound is: lost - gained ± sqrt(2 ln(1 / risk) / n). The exact one inverts `unconditional.p_value`.

    >>> [round(Increase(0.04, 0.02, 1000).bound(HIGH, 0.05, method), 4) for method in ("hoeffding", "exact")]
    [0.0974, 0.0333]
    """

    lost: float
    gained: float
    rows: float

    @property
    def value(self) -> float:
        return self.lost - self.gained

    def shortage(self, method: Method) -> Shortage | None:
        return normal_shortage(self.rows, method)

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if method == "exact":
            return side * _exact_high(*self._facing(side, scale), risk)
        rows = self.rows * scale
        if normal_shortage(rows, method):
            return side
        margin = 2 * hoeffding_margin(rows, risk)  # a row adds -1, 0 or 1, which is twice the range of a plain error
        if method == "normal":
            variance = max(0.0, self.lost + self.gained - self.value**2) * rows / (rows - 1)
            margin = student_margin(math.sqrt(variance), rows, risk)
        return min(1.0, max(-1.0, self.value + side * margin))

    def clears(self, limit: float, side: Side, risk: float, method: Method, scale: float) -> bool:
        """The search for the rows needed tries many sizes, and one test of the limit costs far less than a bound."""
        if method != "exact" or scale == 1:
            return super().clears(limit, side, risk, method, scale)
        return not _is_plausible(*self._facing(side, scale), risk, side * limit)

    def _facing(self, side: Side, scale: float) -> tuple[float, float, int]:
        """The low bound is the high one with the two models swapped."""
        lost, gained = (self.lost, self.gained) if side == HIGH else (self.gained, self.lost)
        return lost, gained, max(1, round(self.rows * scale))


@lru_cache(maxsize=4096)
def _exact_high(lost: float, gained: float, rows: int, risk: float) -> float:
    """The highest increase that the exact test does not rule out."""

    def is_plausible(increase: float) -> bool:
        return _is_plausible(lost, gained, rows, risk, increase)

    # Two separate bounds hold too, and are wider, so the search starts from their difference.
    ceiling = clopper_pearson(lost, rows, HIGH, risk / 2) - clopper_pearson(gained, rows, LOW, risk / 2)
    # The p-value is jagged, so it is scanned from above: halving alone might stop at a dip.
    step = (ceiling - (lost - gained)) / _SCANNED_POINTS
    for steps_down in range(1, _SCANNED_POINTS + 1):
        below = ceiling - steps_down * step
        if is_plausible(below):
            break
    return max(lost - gained, first_ruled_out(below, below + step, is_plausible, steps=10))


def _is_plausible(lost: float, gained: float, rows: int, risk: float, increase: float) -> bool:
    from genscore.statistics.unconditional import p_value  # it needs NumPy and SciPy, which are slow to load

    return p_value(lost, gained, rows, increase, nuisance_risk=risk / 50) > risk
