"""What a child is asked to do, and its smaller answers."""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field

from genscore.contract.caches import CacheFolders, EntryName
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Plan, Plans, Shard, Split, Stage
from genscore.files import EvaluationFiles, LocalFile
from genscore_schemas.base import Schema
from genscore_schemas.options import Options, TreeRule
from genscore_schemas.randomization import Randomization


class StartRequest(Schema):
    files: EvaluationFiles
    options: Options
    scored_rows: dict[Stage, Path]
    """A scratch file for each stage."""
    predictions: Path
    shard_seconds: float | None
    """None to finish in this one child, however long it takes."""
    policy: Options | None
    """The own options of the policy that judges the model."""
    caches: CacheFolders


class Started(Schema):
    outcome: Measurement | Split
    unparsed: list[Plan]
    """A plan for each way of reading the holdout that the cache lacks."""
    unkept_baseline: Plan | None
    """Set if the baseline was scored here, and took long enough for its rows to be worth keeping."""


class ParseRequest(Schema):
    files: EvaluationFiles
    plan: Plan
    folder: Path
    output: Path
    most_bytes: int
    most_seconds: float


class Parsed(Schema):
    name: EntryName


class ShardRequest(Schema):
    files: EvaluationFiles
    plan: Plan
    shard: Shard
    scored_rows: Path
    under_a_policy: bool
    caches: CacheFolders


class ShardDone(Schema):
    is_from_the_cache: bool


class SummariseRequest(Schema):
    files: EvaluationFiles
    plans: Plans
    scored_rows: dict[Stage, list[Path]]
    predictions: Path
    seconds_spent: float
    caches: CacheFolders


class SurveyRequest(Schema):
    holdout: LocalFile
    images: LocalFile | None
    options: Options


class Survey(Schema):
    """What a holdout shows without a model."""

    rows: int


class CapacityRequest(Schema):
    model: list[LocalFile]
    tree_rule: TreeRule


class WeightFilesRequest(Schema):
    graph: LocalFile


class WeightFiles(Schema):
    locations: list[str]


class Recipe(Schema):
    """How to read a dataset, and how to randomize it."""

    model_config = ConfigDict(serialize_by_alias=True)

    randomization: Randomization
    options: Options = Field(alias="reading")  # as waiting jobs and idempotency keys spell it


class RandomizeRequest(Schema):
    dataset: LocalFile
    recipe: Recipe
    output: Path


class Copy(Schema):
    """A randomized copy that has been written."""

    format: Literal["csv", "npz"]
    rows: int
