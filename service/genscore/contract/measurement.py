"""What the sandboxed child counted. Pure functions turn it into the report."""

from genscore.contract.history import Sketch
from genscore.contract.plan import Stage
from genscore.contract.sums import Sums
from genscore_schemas.base import Digest, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.options import Task
from genscore_schemas.report import Mistake, ModelInfo, Runtime, WeakSlice, WrongRow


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
    """Without weights. A figure is None where a prediction, or the figure itself, is not finite."""

    mae: float | None
    rmse: float | None
    r2: float | None
    label_deviation: float
    sample: list[tuple[float, float]]
    tolerance: float
    """The one in force: the request's, or else a tenth of the labels' standard deviation."""


class Relabelling(Schema):
    """A value of the option `classes` that would get far more rows right."""

    classes: list[str]
    correct: int


class Scoring(Count):
    """One model on one dataset. Its task adds `classes` or `residuals`, if it has them."""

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
    """A baseline is a model, with a digest and a capacity, or else a `column` of predictions."""

    digest: Digest | None = None
    mec_bits: int | None = None
    column: str | None = None
    scoring: Scoring
    only_model_wrong: int
    only_baseline_wrong: int
    changed: int
    """Rows that the two predict differently."""
    reading: Digest | None = None
    """As `Measurement.reading` would be, had the baseline been the model."""
    inherited: list[str] = []
    """The options that it took over from the model, and that change how it is fed or read."""


class HoldoutCounts(Schema):
    """All of a measurement that a gate's bounds are made from."""

    holdout: Scoring
    slices: list[SliceCount]
    baseline: BaselineCount | None
    sums: Sums


class Runs(Schema):
    """Pairs of errors that are neighbours within their class."""

    neighbours: int
    expected: float


class Measurement(Schema):
    task: Task
    model: ModelInfo
    capacity: Capacity
    input_width: int
    """How many values one row feeds to the model."""
    holdout_digest: Digest
    rows_digest: Digest
    """Of the values fed and the labels: the same for the same rows in any order and any file format."""
    sketches: list[Sketch]
    reading: Digest
    """How the model was fed and read, by the names of its columns."""
    trial: Digest
    """The values that it was fed and how it was read: the same for the same rows in any file format."""
    holdout: Scoring
    points: Points
    ids: Points | None = None
    """With `id`: the distinct ids in the place of distinct pairs."""
    slices: list[SliceCount] = []
    train: Scoring | None = None
    overlap_rows: int | None = None
    overlap_by_class: list[int] = []
    """With one class for each row: `overlap_rows` in the order of the holdout's classes."""
    validation: Scoring | None = None
    baseline: BaselineCount | None = None
    sums: Sums
    without_copies: HoldoutCounts | None = None
    """For a gate whose bounds count repeated rows: the same from the first of each."""
    mistakes: list[WrongRow] = []
    """The most confident ones; for regression, the largest misses."""
    weak_slices: list[WeakSlice] | None = None
    runs: Runs | None = None
    """Set only where there are far more than chance allows."""
    relabelling: Relabelling | None = None
    description_bits: int | None = None
    """The compressed length of the model and its options; None where the training rows could not support a bound."""
    interpretation: Interpretation
    findings: dict[Stage, list[Finding]] = {}
    """What only the child could see, in the graph and in the files; those of `capacity` are not repeated."""
    runtime: Runtime

    @property
    def distinct_rows(self) -> Points:
        """The holdout without its repeats."""
        return self.ids or self.points
