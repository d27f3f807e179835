"""An evaluation: one job, from its acceptance to its report."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from genscore_schemas.base import Digest, PageQuery, Schema
from genscore_schemas.gate import Verdict
from genscore_schemas.options import LabelSource
from genscore_schemas.policy import Overruling, PolicyName, PolicyVersion
from genscore_schemas.problem import Problem
from genscore_schemas.report import Report

Status = Literal["queued", "running", "succeeded", "failed"]
_Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]


class Progress(Schema):
    """How far a running evaluation has come."""

    stage: str
    """What is being read: model, holdout, baseline, train or validation."""
    rows: int
    """Rows scored in this stage."""
    share: float | None
    """The part of this stage that is done, from 0 to 1; null where the file does not tell."""


class Headline(Schema):
    """The few figures of a report that a list or a plot over time needs."""

    metric: str
    """The metric that fits the task, or that the gate limits."""
    value: float | None
    low: float | None
    high: float | None
    """With `low`, the metric's interval. Where a check limits the metric, these are the bounds that decided it."""
    limit: float | None
    """The gate's limit on this metric, if it has one."""
    higher_is_better: bool
    rows: int
    g: float | None
    mec_bits: int
    warnings: int
    """How many warnings the report has."""
    model: Digest
    holdout: Digest
    labels_from: LabelSource | None = None
    """If set, the metric is measured against the baseline's answers."""
    failed_checks: list[str] = []
    inconclusive_checks: list[str] = []
    """With `failed_checks`: the names of the checks that did not pass."""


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
    verdict: Verdict | None = None
    """The gate's; null without a gate or a report."""
    files: dict[str, str] = {}
    """Each part's file name, as this request sent it. A model of several files goes by its graph's."""
    limits: list[str] = []
    """What the gate was asked to check, such as `max_error 0.1` and `roc_auc>=0.9`."""
    headline: Headline | None = None
    """Set once it has succeeded, even where `brief` leaves the report out."""
    options: dict[str, Any] = {}
    """Those that were set, by the request or by its policy."""
    token: str | None = None
    """The name of the token that sent it."""
    policy: PolicyVersion | None = None
    """The one whose gate it went through."""
    waiver: Overruling | None = None
    revocation: Overruling | None = None
    """Set if its model has been revoked under its policy. Then `verdict` is `fail`, whatever its report says."""


class EvaluationQuery(PageQuery):
    """Which evaluations to list."""

    name: _Text | None = None
    """Only those with this name."""
    model: Digest | None = None
    """Only those of the model with this digest."""
    holdout: Digest | None = None
    """Only those on the holdout with this digest."""
    status: Status | None = None
    """Only those with this status."""
    verdict: Verdict | None = None
    """Only those whose gate gave this verdict."""
    tag: _Text | None = None
    """Only those with this tag."""
    policy: PolicyName | None = None
    """Only those under the policy with this name."""
    q: _Text | None = None
    """Only those that have each of these words, in any case, within their name, tags or files' names."""
    brief: bool = False
    """Leave each report out. `headline` has its main figures."""


class EvaluationPage(Schema):
    """Evaluations, newest first."""

    items: list[Evaluation]
    next: str | None
    """The `cursor` of the next page; null on the last."""
    total: int | None = None
    """How many evaluations fit the filters, on all pages."""


class GateProblem(Problem):
    """The gate did not pass."""

    evaluation: Evaluation
