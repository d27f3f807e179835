"""Every decision about an evaluation, made once, before any row is scored."""

from typing import Literal

from genscore.contract.feeds import Batching, Feeding
from genscore_schemas.base import Digest, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options, Task
from genscore_schemas.report import ModelInfo

Stage = Literal["holdout", "train", "validation", "baseline"]
"""The model on one of its three datasets, or the baseline on the holdout."""

ClassOrigin = Literal["named", "numbered", "indices", "single_score", "unlisted"]
"""named: by the model or the request. numbered: the model lists 0, 1, 2... indices: it only has so many scores.
single_score: it might be a regressor. unlisted: it puts out labels and does not list them."""


class TaskPlan(Schema):
    """What the model's outputs mean."""

    name: Task
    prediction: str
    """How an output becomes a prediction, in words."""
    reads_label: bool = False
    """The output is the model's own decision, and not its scores."""
    threshold: float | None = None
    tolerance: float | None = None
    top_k: int | None = None
    own_classes: list[str] | None = None
    """What the model calls its classes."""
    classes: list[str] = []
    """The label that each of those stands for."""
    class_origin: ClassOrigin = "unlisted"
    gives_probabilities: bool = False
    notes: list[str] = []
    findings: list[Finding] = []


class Plan(Schema):
    """One model on one dataset."""

    options: Options
    format: str
    label: str
    unused_columns: list[str]
    slice_columns: list[str]
    feeding: Feeding
    outputs: list[str]
    """The one to read, and perhaps a second to check it against."""
    batching: Batching
    task: TaskPlan
    notes: list[str]
    findings: list[Finding]


class CountedModel(Schema):
    info: ModelInfo
    capacity: Capacity


class Plans(Schema):
    """A plan for each stage, and what the files alone say."""

    model: CountedModel
    baseline: CountedModel | None
    holdout_digest: Digest
    stages: dict[Stage, Plan]
