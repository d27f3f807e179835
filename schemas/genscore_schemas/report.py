"""The report. A section that does not apply is null."""

from typing import Literal

from genscore_schemas.base import Digest, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.gate import Gate
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.intervals import ErrorInterval
from genscore_schemas.options import Task

Reading = Literal["needs_more_data", "memorizing", "generalizing", "unknown"]


class ModelInfo(Schema):
    """Which model was scored."""

    digest: Digest
    """Stands in for the upload, weight files included, in later requests."""
    bytes: int
    producer: str
    opset: int | None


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
    """Distinct models scored on this holdout so far, this one included."""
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
    """Whether the lower confidence bound on accuracy exceeds `majority_share`."""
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


class Regression(Schema):
    """The size of the errors. They are null when any prediction is not finite, since no row is left out."""

    tolerance: float
    mae: float | None
    rmse: float | None
    r2: float | None
    """Also null when all labels are equal."""
    sample: list[tuple[float, float]]
    """Up to 500 (label, prediction) pairs, for plotting."""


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


class Baseline(Schema):
    """The model in production, on the same rows."""

    digest: Digest
    mec_bits: int
    correct: int
    error: float
    only_model_wrong: int
    only_baseline_wrong: int
    p_value: float
    """McNemar's exact two-sided test."""


class Slice(Score):
    """The rows that share one value of a `slice_by` column."""

    column: str
    value: str
    error_interval: ErrorInterval


class Runtime(Schema):
    """Where the model ran."""

    versions: dict[str, str]
    cpu: str
    threads: int
    seconds: float


class Report(Schema):
    """How well a model generalizes."""

    schema_version: Literal[1] = 1
    summary: str
    task: Task
    confidence: float
    model: ModelInfo
    capacity: Capacity
    holdout: Holdout
    generalization: Generalization
    classification: Classification | None
    regression: Regression | None
    train: Train | None
    validation: Validation | None
    baseline: Baseline | None
    slices: list[Slice] | None
    gate: Gate | None
    interpretation: Interpretation
    findings: list[Finding]
    runtime: Runtime
