"""What the sandboxed child counted. Pure functions turn it into the report."""

from genscore.contract.history import Sketch
from genscore.contract.plan import Stage
from genscore_schemas.base import Digest, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.metrics import AnswerScore, ScoreScale, TargetScore, ThresholdPoint
from genscore_schemas.options import LabelSource, Task
from genscore_schemas.report import Mistake, ModelInfo, Runtime, Shift, WeakSlice, WrongRow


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


class GroupTable(Schema):
    """For a share of grouped rows: how many `groups` have each pair of a denominator and a numerator."""

    sizes: list[int]
    totals: list[int]
    groups: list[int]


class GroupTables(Schema):
    """Those of the gate options that are set, which count rows whatever their weights. The totals are right rows."""

    holdout: GroupTable
    classes: list[GroupTable] = []
    slices: list[GroupTable] = []
    gains: GroupTable | None = None
    """The model's right rows less the baseline's."""


class RareClass(Schema):
    label: str
    rows: int


class ApSums(Schema):
    """What the bound on a mean of average precisions needs beside the influences. See `MapBound`."""

    fair: float
    step: float
    images_per_class: float


class BaselineSums(Schema):
    value: float | None
    ap: ApSums | None = None
    influences: Influences | None = None
    groups: GroupTable | None = None
    """For a condition on the accuracy of grouped rows: the model's right rows less the baseline's."""
    discordant: tuple[int, int] | None = None
    """For a share that pairs strictly: the rows that count only for the model, and only for the baseline."""
    histograms: tuple[list[float], list[float]] | None = None
    """For an absolute value: of the model's terms less the baseline's, and plus them."""
    changes: list[float] | None = None
    """For a mean that is always tight: a histogram of the model's values less the baseline's, from -1 to 1."""


class MetricSums(Schema):
    """A metric has `trials` or `influences`, unless it has no value or its sums overflow."""

    value: float | None
    trials: float | None = None
    """The independent units behind a bound that needs only a count."""
    fewest_trials: float | None = None
    """For a mean over classes: the units that it would have if every class were as small as the rarest."""
    histogram: list[float] | None = None
    """For a mean of values from 0 to 1: how many lie at each of some even steps."""
    groups: GroupTable | None = None
    rarest: RareClass | None = None
    """The rarest class that it rests on. This and `groups` are only for a metric that a condition limits."""
    influences: Influences | None = None
    unseen: float = 0.0
    """How far errors that the holdout has not shown would move the value, per share of the data that has them."""
    empty_classes: list[str] = []
    """For a mean over classes: the first few classes of the model that have no rows."""
    ap: ApSums | None = None
    baseline: BaselineSums | None = None


class PartSums(Schema):
    """The holdout, or one slice of it."""

    rows: int
    metrics: dict[str, MetricSums]
    discordant: tuple[int, int] | None = None
    """The rows that only the model gets wrong, and only the baseline. None with weights or groups."""


class BinSums(Schema):
    rows: int
    share: float
    """Of all rows, by weight."""
    predicted: float
    observed: float
    effective_rows: float | None
    """Set with weights or groups."""


class CurveSums(Schema):
    scale: ScoreScale
    thresholds: list[ThresholdPoint]
    calibration: list[BinSums] | None
    of_class: str
    """The positive class, or without one the rare one of two."""


class Sums(Schema):
    holdout: PartSums
    slices: list[PartSums] = []
    """In the order of the measurement's slices."""
    groups: GroupTables | None = None
    positive_class: str | None = None
    score_correlation: float | None = None
    """Spearman's, with the baseline's scores. Only for a condition on disagreement, and scores that really differ."""
    by_chance: dict[str, float | None] = {}
    """For a task without classes to guess: what a model that knows nothing gets in each metric."""
    curves: CurveSums | None = None
    answers: list[AnswerScore] | None = None
    targets: list[TargetScore] | None = None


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
    guess_share: float
    """The share of rows that the best constant prediction gets right. A long holdout's is from a sample."""
    sample: list[tuple[float, float]]
    quantiles: list[float] | None = None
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
    weight_types: dict[str, float] = {}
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
    labels_from: LabelSource | None = None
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
    train_points: Points | None = None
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
    threshold_risk: float | None = None
    """With `choose_threshold`: the share of the risk at which the chosen one passed. None if none did."""
    shift: list[Shift] | None = None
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
