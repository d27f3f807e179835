"""What a metric is, and what it reads from a measurement."""

from collections.abc import Callable
from dataclasses import dataclass

from genscore.contract.measurement import Measurement
from genscore.statistics.estimates import HIGH, Increase, Rate, Side


@dataclass(frozen=True)
class Subject:
    """An estimate of a metric for the holdout, or for one class or slice of it."""

    title: str
    rows: int
    estimate: Rate | Increase


@dataclass(frozen=True)
class Fact:
    """A value that is compared with its limit as it stands, without a bound."""

    value: float | None
    statement: str
    ceiling: float | None = None
    """What a perfect model would reach on this holdout."""


@dataclass(frozen=True)
class Metric:
    name: str
    option: str
    """The gate option that limits it."""
    read: Callable[[Measurement], list[Subject] | Fact]
    """Gives an empty list if the measurement lacks what the metric `needs`."""
    needs: str | None = None
    worse: Side = HIGH
    """The side on which a value is worse, and so the bound that must clear a limit."""
    is_share: bool = True
