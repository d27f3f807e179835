"""Bounds on the size of a value that may have either sign. They come from the value's, since a size bends at 0."""

from dataclasses import dataclass

from genscore.statistics.estimates import HIGH, LOW, Estimate, Guard, Shortage, Side, opposite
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
class Unpaired(_Derived):
    """`source` less a multiple of `other`, each of which is bounded with half the risk."""

    other: Estimate
    factor: float

    @property
    def value(self) -> float:
        return self.source.value - self.factor * self.other.value

    def bound(self, side: Side, risk: float, method: Method, scale: float = 1.0) -> float:
        own = self.source.bound(side, risk / 2, method, scale)
        return own - self.factor * self.other.bound(opposite(side), risk / 2, method, scale)
