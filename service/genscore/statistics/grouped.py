"""Bounds on a share of rows that come in groups, from how many groups have each size and each result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genscore.statistics.approximate import DeltaMethod, Support
from genscore.statistics.betting import GRID, Floats, histogram, mean_bound
from genscore.statistics.estimates import HIGH, Estimate, Guard, Shortage, Side, first_ruled_out
from genscore_schemas.options import Method

_HALVINGS = 22


@dataclass(frozen=True)
class Grouped(Estimate):
    """Σ totals / Σ sizes, less a known amount. The arrays have an entry for each kind of group.

    The exact bound pads each group to the size of the largest, with rows that are exactly on the limit in question.

    >>> from genscore.statistics.estimates import Rate
    >>> sizes, wrong, groups = np.array([[10, 10], [0, 1], [150, 150]])
    >>> round(Grouped(sizes, wrong, groups, Rate(0.05, 300)).bound(HIGH, 0.05, "exact"), 4)
    0.0607
    """

    guarantee = "approximate"
    sizes: Floats
    totals: Floats
    groups: Floats
    otherwise: Estimate
    """The same value, for `method=hoeffding`."""
    lowest: float = 0.0
    """What a row can add to a total: from this, which is -1 for a difference between two models, to 1."""

    @property
    def value(self) -> float:
        return self.otherwise.value

    @property
    def rows(self) -> float:  # type: ignore[override]
        return float(self.groups.sum())

    def shortage(self, method: Method) -> Shortage | None:
        return None if method == "exact" else self._under(method).shortage(method)

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        return None if method == "exact" else self._under(method).guard(limit, side, risk, method)

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if method != "exact":
            return self._under(method).bound(side, risk, method, scale)

        def is_plausible(limit: float) -> bool:
            return not self.clears(limit, side, risk, method, scale)

        end = (1.0 if side == HIGH else self.lowest) - self._less
        return first_ruled_out(self.value, end, is_plausible, _HALVINGS)

    def clears(self, limit: float, side: Side, risk: float, method: Method, scale: float) -> bool:
        if method != "exact":
            return super().clears(limit, side, risk, method, scale)
        limit += self._less
        padded = limit + (self.totals - limit * self.sizes) / self.sizes.max()
        width = 1 - self.lowest
        counts = histogram(((padded - self.lowest) / width).clip(0, 1), self.groups * scale)
        return side * (self.lowest + width * mean_bound(GRID, counts, side, risk) - limit) <= 0

    def _under(self, method: Method) -> Estimate:
        return self._student if method == "normal" else self.otherwise

    @cached_property
    def _share(self) -> float:
        return float(self.groups @ self.totals / (self.groups @ self.sizes))

    @cached_property
    def _less(self) -> float:
        return self._share - self.value

    @cached_property
    def _student(self) -> DeltaMethod:
        rows = float(self.groups @ self.sizes)
        influences = (self.totals - self._share * self.sizes) / rows
        effective_units = rows**2 / float(self.groups @ np.square(self.sizes))
        return DeltaMethod(
            measured=self.value,
            rows=self.rows,
            support=Support(int(self.rows), effective_units, class_rows=rows),
            squares=float(self.groups @ influences**2),
            cubes=float(self.groups @ influences**3),
            lowest=self.lowest - self._less,
            highest=1 - self._less,
            class_units=effective_units,
        )
