"""Metrics with their intervals, and the curves and tables that go with them."""

from typing import Literal

from genscore_schemas.base import Schema

Guarantee = Literal["strict", "approximate"]
"""A strict bound holds for any data at any size."""

ScoreScale = Literal["probability", "logit", "margin"]


class MetricChange(Schema):
    """The model against the baseline, on the same rows."""

    value: float
    """The baseline's own value."""
    change: float
    """The model's value minus the baseline's."""
    low: float | None
    high: float | None
    """With `low`, the interval on `change`. An end is null where it is endless."""
    guarantee: Guarantee


class MetricValue(Schema):
    """One metric, with its two-sided interval. An end is null where it is endless."""

    value: float
    low: float | None
    high: float | None
    guarantee: Guarantee
    baseline: MetricChange | None = None


Metrics = dict[str, MetricValue | None]
"""By name. A metric that does not apply is absent, and one whose denominator is 0 is null."""


class ThresholdPoint(Schema):
    """What follows if the scores above `threshold` are called positive."""

    threshold: float
    precision: float | None
    """Null where no score is above the threshold."""
    recall: float
    false_positive_rate: float


class CalibrationBin(Schema):
    """Rows with a similar probability of the positive class."""

    rows: int
    predicted: float
    """Their mean probability."""
    observed: float
    """The share of them that is positive."""
    low: float
    high: float
    """With `low`, the interval on `observed`."""


class Curves(Schema):
    """The points of the ROC, precision-recall and calibration plots."""

    positive_class: str
    """The class that they are of. In a report without a positive class, it is the rare one of two."""
    scale: ScoreScale
    """What kind of score the thresholds cut."""
    thresholds: list[ThresholdPoint]
    """At most 200, from the lowest threshold up."""
    calibration: list[CalibrationBin] | None
    """Null for margins, which are not probabilities."""


class AnswerScore(Schema):
    """One tag or class, where a row has several answers. A ratio is null where its denominator is 0."""

    label: str
    rows: int
    """Rows whose labels hold it."""
    labelled: int
    """Answers that have it as their label."""
    predicted: int
    """Answers that have it as their prediction."""
    correct: int
    """Answers that have it as both."""
    precision: float | None
    recall: float | None
    f1: float | None
    iou: float | None
    ap: float | None = None
    """For a detector, whose answers are objects and boxes: the average precision at the IoUs from 0.5 to 0.95."""


class TargetScore(Schema):
    """One of several regression targets. A figure is null where it is not a finite number."""

    label: str
    mae: float | None
    rmse: float | None
    r2: float | None
    wape: float | None


class TrainBound(Schema):
    """Occam's bound: what the training error alone proves of the true error."""

    bits: int
    """The compressed length of the model and of the options that feed and read it."""
    high: float
    """The true error is at most this, with the report's confidence."""
