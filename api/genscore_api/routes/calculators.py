"""What needs no data: a model's capacity, and intervals and sample sizes from counts."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import ConfigDict, Field

from genscore.jobs.kinds import CAPACITY
from genscore.options import parse_options
from genscore.statistics import intervals
from genscore_api import problems
from genscore_api.openapi import form_body, option_schemas
from genscore_api.running import TheProject, one_off, submit
from genscore_api.uploads.forms import Form
from genscore_schemas.base import Confidence, Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.intervals import Bounds, SampleSize
from genscore_schemas.options import Options

router = APIRouter(tags=["Calculators"])

FORM = Form(
    files={"model": "The ONNX file, or its digest. Repeat the part for each external weight file."},
    required=("model",),
    options=option_schemas(Options, only=["tree_rule"]),
)


class _ConfidenceQuery(Schema):
    model_config = ConfigDict(extra="forbid")

    confidence: Confidence = 0.95
    """The confidence of the interval."""


class _BoundsQuery(_ConfidenceQuery):
    rows: int = Field(ge=1, examples=[1000])
    """The size of the holdout."""
    correct: int = Field(ge=0, examples=[800])
    """How many of its rows the model got right."""
    min_accuracy: float | None = Field(None, ge=0, le=1)
    """Also bound how often a model that is less accurate than this would score so well."""


class _SampleSizeQuery(_ConfidenceQuery):
    epsilon: float = Field(gt=0, lt=1, examples=[0.01])
    """The wanted half-width of the interval."""


@router.post("/v1/capacity", responses=problems.documented(413, 429), openapi_extra=form_body(FORM))
async def capacity(request: Request, project: TheProject) -> Capacity:
    """The Memory Equivalent Capacity of any graph, classifier or not."""
    accepted = await submit(request, project, CAPACITY, FORM, lambda filled: parse_options(filled.values))
    async with one_off(request, project, accepted) as job:
        return job.result_as(Capacity)


@router.get("/v1/bounds")
def bounds(query: Annotated[_BoundsQuery, Query()]) -> Bounds:
    """What a count of correct rows says about the true error."""
    return intervals.bounds(query.rows, query.correct, query.confidence, query.min_accuracy)


@router.get("/v1/sample-size")
def sample_size(query: Annotated[_SampleSizeQuery, Query()]) -> SampleSize:
    """The rows that a holdout needs for a two-sided Hoeffding interval of that half-width."""
    return SampleSize(rows=intervals.sample_size(query.epsilon, query.confidence))
