"""Studies across evaluations: Occam's ranking, cross-validation, and randomized data to retrain on."""

import asyncio
import os
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, StreamingResponse

from genscore.contract.requests import Copy
from genscore.jobs import studies as stored
from genscore.jobs.kinds import RANDOMIZATION
from genscore.local.outputs import chunks_of
from genscore.randomization import parse_recipe
from genscore.render import ranking as pages
from genscore_api import problems
from genscore_api.openapi import BINARY, form_body, json_body, option_schemas
from genscore_api.pages import page_response
from genscore_api.routes.files import DigestInPath
from genscore_api.running import TheProject, one_off, submit
from genscore_api.uploads.forms import Form, read_json
from genscore_schemas.options import COPY_OPTIONS, Options
from genscore_schemas.randomization import Randomization
from genscore_schemas.studies import CrossValidation, CrossValidationRequest, HoldoutRanking, RankingQuery

router = APIRouter(tags=["Studies"])

FORM = Form(
    files={"dataset": "The labelled data, usually a training set, or its digest."},
    required=("dataset",),
    options=option_schemas(Randomization) | option_schemas(Options, only=COPY_OPTIONS),
)
_MEDIA_TYPES = {"csv": "text/csv", "npz": "application/octet-stream"}
_COPY = {
    "description": "A table as CSV; arrays and images as npz.",
    "content": {media_type: {"schema": BINARY} for media_type in _MEDIA_TYPES.values()},
}

Ranked = Annotated[RankingQuery, Query()]


@router.get("/v1/holdouts/{digest}/ranking")
def ranking(digest: DigestInPath, query: Ranked, project: TheProject) -> HoldoutRanking:
    """The models scored on a holdout, by capacity and error or `metric`, with the Pareto front and Occam's choice."""
    return stored.ranking(project.evaluations, digest, query)


@router.get("/v1/holdouts/{digest}/ranking.html", response_class=HTMLResponse)
def ranking_page(digest: DigestInPath, query: Ranked, project: TheProject) -> HTMLResponse:
    """The ranking as a page that plots training and holdout error against capacity."""
    return page_response(pages.html(ranking(digest, query, project), linked=True))


@router.post(
    "/v1/cross-validation", responses=problems.documented(413), openapi_extra=json_body(CrossValidationRequest)
)
async def cross_validation(request: Request, project: TheProject) -> CrossValidation:
    """The mean error over folds, with an approximate interval, for data too small to spare a holdout."""
    folds = await read_json(request, CrossValidationRequest, '{"evaluations": [...], "confidence": 0.99}')
    return await asyncio.to_thread(stored.cross_validation, project.evaluations, folds)


@router.post(
    "/v1/randomizations",
    response_class=StreamingResponse,
    responses={200: _COPY} | problems.documented(413, 429),
    openapi_extra=form_body(FORM),
)
async def randomize(request: Request, project: TheProject) -> StreamingResponse:
    """A copy of a dataset with random labels or features. Retrain on it to see whether a model can memorize."""
    accepted = await submit(request, project, RANDOMIZATION, FORM, lambda filled: parse_recipe(filled.values))
    async with one_off(request, project, accepted) as job:
        made = job.result_as(Copy)
        file = await asyncio.to_thread(project.open_output, job)
    headers = {
        "Content-Length": str(os.fstat(file.fileno()).st_size),
        "Content-Disposition": f'attachment; filename="randomized.{made.format}"',
    }
    return StreamingResponse(chunks_of(file), headers=headers, media_type=_MEDIA_TYPES[made.format])
