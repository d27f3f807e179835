"""What the sandboxed child counted. Pure functions turn it into the report."""

from genscore_schemas.base import Digest, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.report import Mistake, ModelInfo, Runtime


class Count(Schema):
    rows: int
    correct: int
    effective_rows: float | None = None
    """With `group`: rows² / Σ (these rows in one group)². Set for the holdout, its classes and its slices."""


class ClassCount(Count):
    label: str
    predicted: int


class SliceCount(Count):
    column: str
    value: str


class ClassCounts(Schema):
    classes: list[ClassCount]
    """The model's classes in its own order, then any labels that it does not know."""
    confusion: list[list[int]] | None
    most_confused: list[Mistake]
    top_k_correct: int | None
    unknown_labels: list[str]
    """Labels that are none of the model's classes; their rows are wrong."""


class Residuals(Schema):
    """The sums are None when a prediction, or the sum itself, is not finite."""

    absolute_error: float | None
    squared_error: float | None
    label_spread: float | None
    """Σ (label - mean label)²"""
    sample: list[tuple[float, float]]


class Scoring(Count):
    """One model on one dataset. It has `classes` for classification and `residuals` for regression."""

    non_finite_rows: int
    """Rows that are wrong because their scores hold a NaN or their predicted number is not finite."""
    classes: ClassCounts | None = None
    residuals: Residuals | None = None


class Points(Schema):
    """The holdout's distinct (input, label) pairs."""

    distinct: int
    correct: int
    effective: float | None = None
    """With `group`: distinct² / Σ (points in one group)²."""


class BaselineCount(Schema):
    digest: Digest
    mec_bits: int
    scoring: Scoring
    only_model_wrong: int
    only_baseline_wrong: int


class Measurement(Schema):
    model: ModelInfo
    capacity: Capacity
    input_width: int
    """How many values one row feeds to the model."""
    holdout_digest: Digest
    holdout: Scoring
    points: Points
    slices: list[SliceCount] = []
    train: Scoring | None = None
    overlap_rows: int | None = None
    validation: Scoring | None = None
    baseline: BaselineCount | None = None
    interpretation: Interpretation
    findings: list[Finding] = []
    """What only the child could see, in the graph and in the files; those of `capacity` are not repeated."""
    runtime: Runtime
