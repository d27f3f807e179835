"""A model's capacity, without any data."""

from fastapi import APIRouter, Request

from genscore.jobs.kinds import CAPACITY
from genscore.options import parse_options
from genscore_api import problems
from genscore_api.openapi import form_body, option_schemas
from genscore_api.running import one_off
from genscore_api.uploads.forms import Form
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import Options

router = APIRouter(tags=["Calculators"])

FORM = Form(
    files={"model": "The ONNX file, or its digest. Repeat the part for each external weight file."},
    required=("model",),
    options=option_schemas(Options, only=["tree_rule"]),
)


@router.post("/v1/capacity", responses=problems.documented(404, 413, 429), openapi_extra=form_body(FORM))
async def capacity(request: Request) -> Capacity:
    """The Memory Equivalent Capacity of any graph, classifier or not."""
    async with one_off(request, CAPACITY, FORM, lambda filled: parse_options(filled.values)) as job:
        assert job.result
        return Capacity.model_validate_json(job.result)
