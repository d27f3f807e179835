"""The report. A section that does not apply is null."""

from typing import Literal

from genscore_schemas.base import Digest, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.gate import Gate
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.intervals import ErrorInterval
from genscore_schemas.metrics import AnswerScore, Curves, Metrics, TargetScore, TrainBound
from genscore_schemas.options import LabelSource, Method, Task

Reading = Literal["needs_more_data", "memorizing", "generalizing", "unknown"]


class ModelInfo(Schema):
    """Which model was scored."""

    digest: Digest
    """Stands in for the upload, weight files included, in later requests."""
    graph: Digest | None = None
    """Of the file that holds the graph. It is `digest`, unless the model has several files."""
    bytes: int
    producer: str
    opset: int | None
    weight_types: dict[str, float] = {}
    """The share of the parameters that has each element type, such as float32 or int8. It has no part in MEC."""


class Score(Schema):
    """How a model did on some rows."""

    rows: int
    correct: int
    error: float


class Holdout(Score):
    """How the model did on the holdout."""

    digest: Digest
    accuracy: float
    majority_share: float | None
    """The accuracy of always guessing the commonest label; null for regression."""
    uses: int
    """Distinct models, and ways of reading them, scored on these rows so far, this one included; 0 without labels."""
    error_interval: ErrorInterval
    effective_rows: float | None = None
    """With `group`: how many independent rows the holdout is worth."""


class Generalization(Schema):
    """G: correct points per bit of capacity."""

    g: float | None
    low: float | None
    high: float | None
    reading: Reading
    points: int
    """Distinct (input, label) pairs."""
    correct_points: int
    above_chance: bool | None
    """Whether the accuracy clearly exceeds `majority_share`, or an exact test ties the predictions to the labels."""
    g_information: float | None
    """Bits of the labels that the model explains, per bit of capacity. Near 0 for a guess."""


class ClassScore(Schema):
    """How the model did on one class."""

    label: str
    rows: int
    correct: int
    recall: float | None
    """Null for a class that the holdout lacks."""
    precision: float | None
    """Null for a class that was never predicted."""


class Mistake(Schema):
    """How often one class was taken for another."""

    label: str
    prediction: str
    rows: int


class TopK(Score):
    """A row is correct here when its label is among the `k` highest scores."""

    k: int


class Classification(Schema):
    """The result by class."""

    classes: list[ClassScore]
    confusion: list[list[int]] | None
    """Rows are labels and columns predictions, both in the order of `classes`. Null above 50 classes."""
    most_confused: list[Mistake]
    """The 20 commonest mistakes."""
    balanced_accuracy: float
    top_k: TopK | None
    positive_class: str | None = None
    """The class whose precision and recall the report gives."""
    curves: Curves | None = None


class Regression(Schema):
    """The size of the errors. They are null when any prediction is not finite, since no row is left out."""

    tolerance: float
    mae: float | None
    rmse: float | None
    r2: float | None
    """Also null when all labels are equal."""
    sample: list[tuple[float, float]]
    """Up to 500 (label, prediction) pairs, for plotting."""
    default_tolerance: bool = False
    """No `tolerance` was given, so it is a tenth of the labels' standard deviation."""
    quantiles: list[float] | None = None
    """Those that the outputs stand for. A row is then correct if they cover its label, whatever the tolerance."""


class Validation(Score):
    """How the model did on the validation set."""

    gap: float
    """The holdout's error minus this one."""


class Train(Validation):
    """How the model did on its training set."""

    overlap_rows: int
    """Holdout rows whose input is also in the training set."""
    label_bits: float | None
    """The size of a lookup table of the training labels; null for regression."""
    bound: TrainBound | None = None
    """What the training error alone proves. Null where that is no better than a guess, or does not hold."""
    g: float | None = None
    g_information: float | None = None
    """These two are as in `generalization`, on the distinct training points. They do not depend on the holdout."""


class Shift(Schema):
    """A column whose values are distributed otherwise in the holdout than in the training set."""

    column: str
    psi: float
    """The population stability index."""


class Comparison(Schema):
    """How another model did on the same rows."""

    correct: int
    error: float
    only_model_wrong: int
    only_baseline_wrong: int
    p_value: float
    """McNemar's exact two-sided test."""
    changed: int | None = None
    """The rows on which the two predict differently, whether or not either is right."""


class Baseline(Comparison):
    """The model in production, on the same rows."""

    digest: Digest
    mec_bits: int
    weight_types: dict[str, float] = {}


class BaselineColumn(Comparison):
    """Another model's predictions, from a column of the holdout."""

    column: str


class Slice(Score):
    """The rows that share one value of a `slice_by` column."""

    column: str
    value: str
    error_interval: ErrorInterval
    metrics: Metrics = {}


class WeakSlice(Schema):
    """Rows on which the model does clearly worse than on the rest, measured on rows that the search did not see."""

    description: str
    """A filter, such as `region = APAC and tenure < 12`."""
    columns: list[str]
    rows: int
    all_rows: int | None = None
    """The rows of the whole holdout that the filter matches."""
    error: float
    """The share that is wrong; for regression, the mean absolute error."""
    low: float | None
    high: float | None


class WrongRow(Schema):
    """One row that the model got wrong."""

    row: int
    """Its place in the holdout, from 1."""
    source: str | None = None
    """Where it is in the file, in the way that `interpretation.source` names."""
    id: str | None = None
    label: str
    prediction: str | None
    score: float | None = None
    """The model's score for its prediction."""
    positive_score: float | None = None
    """Its score for the positive class, if there is one. That is the `score` of the predictions file."""


class Runtime(Schema):
    """Where the model ran."""

    versions: dict[str, str]
    cpu: str
    threads: int
    seconds: float
    device: str = "cpu"
    """What ran the model."""


class Report(Schema):
    """How well a model generalizes."""

    schema_version: Literal[1] = 1
    summary: str
    task: Task
    confidence: float
    method: Method | None = None
    """Of the intervals in `metrics` and `summary`."""
    labels_from: LabelSource | None = None
    """With `baseline`, its answers stand for the labels: a row is correct where the two agree, and there is no G."""
    model: ModelInfo
    capacity: Capacity
    holdout: Holdout
    metrics: Metrics = {}
    """By name. A metric that does not apply is absent."""
    weight: str | None = None
    """The column that weights the rows in `metrics`. The counts elsewhere are not weighted."""
    mean_over: list[str] | None = None
    """The classes that the means over classes in `metrics` are restricted to."""
    generalization: Generalization
    classification: Classification | None
    regression: Regression | None
    answers: list[AnswerScore] | None = None
    """With several answers per row: the result for each tag, or for each class of token or pixel."""
    targets: list[TargetScore] | None = None
    """For a regression with several targets: the result for each."""
    train: Train | None
    shift: list[Shift] | None = None
    """With `train` and a table: up to 10 columns, the most shifted first."""
    validation: Validation | None
    baseline: Baseline | None
    baseline_column: BaselineColumn | None = None
    slices: list[Slice] | None
    weak_slices: list[WeakSlice] | None = None
    """With `find_slices`: up to 10, worst first."""
    mistakes: list[WrongRow] = []
    """Up to 20 wrong rows: those that the model was surest of, or for regression the largest misses."""
    gate: Gate | None
    interpretation: Interpretation
    findings: list[Finding]
    runtime: Runtime
