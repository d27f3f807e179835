"""An evaluation: one job, from its acceptance to its report."""

from datetime import datetime
from typing import Literal

from genscore_schemas.base import Schema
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
