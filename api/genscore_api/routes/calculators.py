"""Intervals and sample sizes from counts alone."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from genscore.statistics import intervals
from genscore_schemas.base import Confidence, Schema
from genscore_schemas.intervals import Bounds, SampleSize

router = APIRouter(tags=["Calculators"])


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


@router.get("/v1/bounds")
def bounds(query: Annotated[_BoundsQuery, Query()]) -> Bounds:
    """What a count of correct rows says about the true error."""
    return intervals.bounds(query.rows, query.correct, query.confidence, query.min_accuracy)


@router.get("/v1/sample-size")
def sample_size(query: Annotated[_SampleSizeQuery, Query()]) -> SampleSize:
    """The rows that a holdout needs for a two-sided Hoeffding interval of that half-width."""
    return SampleSize(rows=intervals.sample_size(query.epsilon, query.confidence))
