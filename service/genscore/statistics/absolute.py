"""Bounds on the size of a value that may have either sign. They come from the value's, since a size bends at 0."""

from dataclasses import dataclass

from genscore.statistics.estimates import HIGH, LOW, Estimate, Guard, Shortage, Side
from genscore_schemas.metrics import Guarantee
from genscore_schemas.options import Method


@dataclass(frozen=True)
class _Derived(Estimate):
    source: Estimate

    @property
    def rows(self) -> float:  # type: ignore[override]
        return self.source.rows

    def guarantee_under(self, method: Method) -> Guarantee:
        return self.source.guarantee_under(method)

    def shortage(self, method: Method) -> Shortage | None:
        return self.source.shortage(method)

    def guard(self, limit: float, side: Side, risk: float, method: Method) -> Guard | None:
        return self.source.guard(limit, side, risk, method)


class Absolute(_Derived):
    """The size of `source`, whose measured value is not negative."""

    @property
    def value(self) -> float:
        return self.source.value

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        if side == LOW:  # luck of either sign can make a size look large
            return max(0.0, self.source.bound(LOW, risk / 2, method, scale))
        return max(self.source.bound(HIGH, risk, method, scale), -self.source.bound(LOW, risk, method, scale))


@dataclass(frozen=True)
class AbsoluteChange(_Derived):
    """|a| - |b|, from `source`, which is a - b, and `total`, which is a + b. Neither a nor b is measured negative.

    It is at most max(a - b, -a - b) and at least min(a - b, a + b), whatever the true signs. The measured signs have
    chosen those two from two pairs, which costs half the risk.
    """

    total: Estimate

    @property
    def value(self) -> float:
        return self.source.value

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        difference, total = (
            self.source.bound(side, risk / 2, method, scale),
            self.total.bound(LOW, risk / 2, method, scale),
        )
        return max(difference, -total) if side == HIGH else min(difference, total)
