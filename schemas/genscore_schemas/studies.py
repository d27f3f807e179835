"""Studies across evaluations."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from genscore_schemas.base import Confidence, Digest, Schema
from genscore_schemas.capacity import Basis
from genscore_schemas.gate import Verdict
from genscore_schemas.intervals import ErrorInterval, Interval
from genscore_schemas.options import Task, TreeRule


class RankingEntry(Schema):
    """One model on the ranking's holdout, at one threshold."""

    evaluation: str
    model: Digest
    name: str | None
    mec_bits: int
    basis: Basis
    """An estimated capacity makes the model's place in the ranking an estimate too."""
    error: float
    error_interval: ErrorInterval
    train_error: float | None
    g: float | None
    warnings: list[str] = []
    """The codes of the warnings in its report."""
    pareto: bool = False
    """No other model is at least as good in both capacity and the ranking's metric, and better in one."""
    value: float | None = None
    """Of the ranking's metric."""
    low: float | None = None
    high: float | None = None
    """With `low`, the interval on `value`. An end is null where it is endless or unknown."""
    rules: int | None = None
    """The rule set that counted `mec_bits`."""
    train_rows: int | None = None
    verdict: Verdict | None = None
    """Of that evaluation's gate."""
    file_name: str | None = None
    created_at: datetime | None = None
    threshold: float | None = None
    """The one that was given or chosen, or else the model's own, if it has one."""
    options: dict[str, Any] = {}
    """Those that were set of the options that feed and read a model."""
    replaced: int = 0
    """How many evaluations it stands for that fed or read the model otherwise."""


class Ranking(Schema):
    """The models scored on one holdout, by rising capacity."""

    entries: list[RankingEntry]
    recommended: str | None
    """The evaluation of the smallest model that the holdout cannot tell from the best one."""


class Terms(Schema):
    """How an evaluation read the holdout and counted capacity. Only those on the same terms can be compared."""

    label: str
    task: Task
    tolerance: float | None
    tree_rule: TreeRule


class HoldoutRanking(Ranking):
    """The models scored on one holdout, by rising capacity, and how they were compared."""

    holdout: Digest
    rows: int
    confidence: float
    """Of the error's intervals and of the test between two models."""
    terms: Terms
    left_out: int
    """How many evaluations on this holdout had other terms, or lack the metric."""
    metric: str = "error"
    """What the models are compared on."""
    metrics: list[str] = []
    """All that they could be compared on, with those that fit the task first."""
    paired: bool = True
    """Whether two models were compared row by row. If not, one is as good if it is within the other's interval."""
    marked: str | None = None
    """The evaluation that the query named."""


class RankingQuery(Schema):
    """The terms to rank on are those of the latest evaluation that has all that is given here."""

    model_config = ConfigDict(extra="forbid")

    label: str | None = None
    """The label column, spelled as the holdout has it."""
    task: Task | None = None
    """The kind of task."""
    tolerance: float | None = Field(None, ge=0)
    """The tolerance of a regression."""
    tree_rule: TreeRule | None = None
    """How the capacity of trees was counted."""
    confidence: Confidence = 0.95
    """The confidence of the error's intervals and of the test between two models."""
    metric: str | None = Field(None, max_length=200)
    """A name in a report's `metrics`. Default: error, or with `evaluation` the metric that fits its task."""
    evaluation: str | None = Field(None, max_length=200)
    """Rank on this evaluation's terms, and let it stand for its model at its threshold."""


class CrossValidationRequest(Schema):
    """The folds to combine."""

    model_config = ConfigDict(extra="forbid")

    evaluations: list[str] = Field(min_length=2, max_length=1000)
    """One finished evaluation per fold."""
    test_share: float | None = Field(None, gt=0, lt=1)
    """The share of all rows that each fold holds out. Default: one over the number of folds."""
    confidence: Confidence = 0.95


class CrossValidation(Schema):
    """The error of a training procedure, over its folds."""

    folds: int
    mean_error: float
    std_error: float
    """The standard error of the mean, corrected for the training rows that the folds share."""
    interval: Interval
    """Nadeau and Bengio's corrected t interval, clipped to [0, 1]."""
    confidence: float
    approximate: Literal[True] = True
    """Unlike a holdout's intervals, this one carries no guarantee."""
