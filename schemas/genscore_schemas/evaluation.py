"""An evaluation: one job, from its acceptance to its report."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from genscore_schemas.base import Digest, Schema
from genscore_schemas.problem import Problem
from genscore_schemas.report import Report

Status = Literal["queued", "running", "succeeded", "failed"]


class Progress(Schema):
    """How far a running evaluation has come."""

    stage: str
    """What is being read: model, holdout, baseline, train or validation."""
    rows: int
    """Rows scored in this stage."""
    share: float | None
    """The part of this stage that is done, from 0 to 1; null where the file does not tell."""


class Evaluation(Schema):
    """A gate that does not pass is still a `succeeded` evaluation."""

    id: str
    status: Status
    name: str | None
    tags: list[str]
    created_at: datetime
    finished_at: datetime | None
    progress: Progress | None
    report: Report | None
    problem: Problem | None


class EvaluationQuery(Schema):
    """Which evaluations to list."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(20, ge=1, le=200)
    """The most to put on a page."""
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next` of the page before."""
    name: str | None = Field(None, max_length=200, pattern=r"^[^\x00]*$")
    """Only those with this name."""
    model: Digest | None = None
    """Only those of the model with this digest."""
    holdout: Digest | None = None
    """Only those on the holdout with this digest."""
    status: Status | None = None
    """Only those with this status."""


class EvaluationPage(Schema):
    """Evaluations, newest first."""

    items: list[Evaluation]
    next: str | None
    """The `cursor` of the next page; null on the last."""


class GateProblem(Problem):
    """The gate did not pass."""

    evaluation: Evaluation
