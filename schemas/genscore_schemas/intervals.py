"""Confidence intervals, and the answers of the two calculators."""

from genscore_schemas.base import Schema


class Interval(Schema):
    """A range that holds the true value with the stated confidence."""

    low: float
    high: float


class HoeffdingInterval(Interval):
    """Hoeffding's two-sided interval, clipped to [0, 1]."""

    epsilon: float
    """The half-width before clipping."""


class ErrorInterval(Schema):
    """Two intervals on the true error."""

    hoeffding: HoeffdingInterval
    exact: Interval | None
    """Clopper-Pearson; null when rows are grouped."""


class Bounds(Schema):
    """What a count of correct rows says about the true error."""

    error: float
    error_interval: ErrorInterval
    chance_below: float | None = None
    """At most how often a model whose true accuracy is below `min_accuracy` would score this well."""


class SampleSize(Schema):
    """The size of holdout that gives a Hoeffding half-width."""

    rows: int
