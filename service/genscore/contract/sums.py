"""What the child sums for the metrics. The worker turns these sums into intervals and checks."""

from genscore_schemas.base import Schema
from genscore_schemas.metrics import AnswerScore, ScoreScale, TargetScore, ThresholdPoint


class Influences(Schema):
    """How far each unit moves a metric, summed for an approximate bound. A unit is a row, or with `group` a group."""

    units: int
    effective_units: float
    """How many equal units they are worth: (Σw)² / Σw², with w the weight or the size of each."""
    class_rows: int
    """The rows of the rarest class that the metric rests on."""
    class_units: float
    """The effective units of that class; for a mean over K classes, K times as many."""
    squares: list[float]
    cubes: list[float]
    """The sums of the influences' squares and cubes. For a model less c times its baseline they are polynomials in
    1 - c, lowest power first, so that any c can be bounded later and two close models lose no digits."""


class BaselineSums(Schema):
    value: float | None
    influences: Influences | None = None


class MetricSums(Schema):
    """A metric has `trials` or `influences`, unless it has no value or its sums overflow."""

    value: float | None
    trials: float | None = None
    """The independent units behind a bound that needs only a count."""
    influences: Influences | None = None
    unseen: float = 0.0
    """How far errors that the holdout has not shown would move the value, per share of the data that has them."""
    empty_classes: list[str] = []
    """For a mean over classes: the first few classes of the model that have no rows."""
    baseline: BaselineSums | None = None


class PartSums(Schema):
    """The holdout, or one slice of it."""

    rows: int
    metrics: dict[str, MetricSums]
    discordant: tuple[int, int] | None = None
    """The rows that only the model gets wrong, and only the baseline. None with weights or groups."""


class BinSums(Schema):
    rows: int
    predicted: float
    observed: float
    effective_rows: float | None
    """Set with weights or groups."""


class CurveSums(Schema):
    scale: ScoreScale
    thresholds: list[ThresholdPoint]
    calibration: list[BinSums] | None


class Sums(Schema):
    holdout: PartSums
    slices: list[PartSums] = []
    """In the order of the measurement's slices."""
    positive_class: str | None = None
    score_correlation: float | None = None
    """Spearman's, with the baseline's scores. Only for a condition on disagreement, and scores that really differ."""
    curves: CurveSums | None = None
    answers: list[AnswerScore] | None = None
    targets: list[TargetScore] | None = None
