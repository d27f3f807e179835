"""Every decision about an evaluation, made once, before any row is scored."""

import math
from typing import Literal

from genscore.contract.feeds import Batching, Feeding
from genscore_schemas.base import Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.finding import Finding
from genscore_schemas.metrics import ScoreScale
from genscore_schemas.options import Options, Task
from genscore_schemas.report import ModelInfo

Stage = Literal["holdout", "train", "validation", "baseline"]
"""The model on one of its three datasets, or the baseline on the holdout."""

ClassOrigin = Literal["named", "described", "numbered", "indices", "single_score", "unlisted"]
"""named: by the graph or the request. described: by the model's metadata, so labels may be names or positions.
numbered: the graph lists 0, 1, 2... indices: it only has so many scores. single_score: it might be a regressor.
unlisted: it puts out labels and does not list them."""


class TaskPlan(Schema):
    """What the model's outputs mean."""

    name: Task
    prediction: str
    """How an output becomes a prediction, in words."""
    output: str
    """The one that holds the prediction, or the scores that it is made from."""
    reads_label: bool = False
    """That output is the model's own decision."""
    scores_output: str | None = None
    """The scores behind that decision, if the model has them."""
    threshold: float | None = None
    own_classes: list[str] | None = None
    """What the model calls its classes."""
    classes: list[str] = []
    """The label that each of those stands for. For an unlisted model, only the classes that are spelled alike."""
    class_origin: ClassOrigin = "unlisted"
    gives_probabilities: bool = False
    """Whether the scores that a threshold would cut are probabilities."""
    score_scale: ScoreScale | None = None
    doubts_scale: bool = False
    """The scores may not be what they were taken for, so they count as margins, which only rank the rows."""
    separate_cut: float | None = None
    """For classes that are scored apart from each other: the score above which one is likely."""
    class_axis: int | None = None
    """For scores at each position: the axis of the output, rows included, that holds the classes."""
    is_per_token: bool = False
    enlarged_to: tuple[int, int] | None = None
    """The height and width of the masks, if the scores are smaller."""
    reduces_labels: bool = False
    """The masks' 0 and 255 are not scored, and their classes count from 1."""
    lists_tags: bool = False
    """A row's label lists its tags, and is no 0 or 1 for each."""
    tag_names: dict[str, str] = {}
    """The tag that each number in those lists stands for, where the dataset says so."""
    may_be_one_class: bool = False
    """Only the option `labels` speaks for tags, so the columns may be one class in one-hot form."""
    targets: list[str] | None = None
    """The names of a regression's targets, if it has several."""
    entity_tags: list[str] | None = None
    """The tag that each class is, such as B-PER, where the classes mark entities."""
    vector_length: int | None = None
    """For an embedder, whose result is then a unit vector of so many numbers for each text of a row."""
    is_compared: bool = False
    """There is a model and a baseline, so the scored rows also keep what their answers are compared by."""
    class_count: int | None = None
    """A detector's, if that is known."""
    object_ids: list[int] = []
    object_names: list[str] = []
    """The classes of a dataset's objects. It may have no names for them."""
    notes: list[str] = []
    findings: list[Finding] = []

    @property
    def threshold_scale(self) -> ScoreScale:
        """A threshold means the same to two models only if this is the same."""
        if self.gives_probabilities:
            return "probability"
        return "margin" if self.score_scale == "margin" else "logit"


class Plan(Schema):
    """One model on one dataset."""

    format: str
    label: str
    named_labels: bool
    """The labels are positions in a list of names that the dataset holds, and are read as those names."""
    unused_columns: list[str]
    slice_columns: list[str]
    feeding: Feeding
    outputs: list[str]
    """Those that its task reads. The report names the first."""
    batching: Batching
    task: TaskPlan
    notes: list[str]
    findings: list[Finding]

    @property
    def options(self) -> Options:
        return self.feeding.options


class CountedWeights(Capacity):
    """What the walk through a graph finds. Two exports of one network differ only in `weight_types`."""

    weight_types: dict[str, float] = {}


class CountedModel(Schema):
    info: ModelInfo
    capacity: CountedWeights


class Plans(Schema):
    """A plan for each stage, and what the files alone say."""

    model: CountedModel
    baseline: CountedModel | None
    stages: dict[Stage, Plan]
    inherited: list[str] = []
    """The options that the baseline took over from the model, and that change how it is fed or read."""


class Shard(Schema):
    """Consecutive rows of one stage. It starts where a block does, so its batches are those of a single pass."""

    stage: Stage
    start: int
    stop: int | None
    """None for the last, since a text file's rows are only estimated."""
    rows: int
    """How many it is expected to hold."""
    is_kept: bool = False
    """An earlier evaluation has scored just these rows, so it is not divided."""

    def divided(self, parts: int, block_rows: int) -> list["Shard"]:
        """The same rows, as at most so many shards of whole blocks."""
        if self.is_kept:
            return [self]
        size = math.ceil(self.rows / parts / block_rows) * block_rows
        end = self.start + self.rows
        *starts, last = range(self.start, end, size)
        return [
            *(Shard(stage=self.stage, start=start, stop=start + size, rows=size) for start in starts),
            Shard(stage=self.stage, start=last, stop=self.stop, rows=end - last),
        ]


class Split(Schema):
    """An evaluation that is too long for one child."""

    plans: Plans
    shards: list[Shard]
