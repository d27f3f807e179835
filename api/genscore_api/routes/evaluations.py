"""Score a model, gate it, and read, list or delete the results."""

import asyncio
import re
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from genscore.errors import GenscoreError
from genscore.files import REQUIRED_ROLES, ROLES
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.project import Project
from genscore.options import parse_options, require_a_check
from genscore.storage.jobs import Job
from genscore_api import problems
from genscore_api.openapi import form_body, option_schemas
from genscore_api.running import TheProject, finished, submit
from genscore_api.uploads.forms import Filled, Form
from genscore_schemas.evaluation import Evaluation, EvaluationPage, EvaluationQuery, GateProblem
from genscore_schemas.gate import Gate
from genscore_schemas.options import Options

router = APIRouter(tags=["Evaluations"])

FORM = Form(
    files={role: str(field.description) for role, field in ROLES.items()},
    required=REQUIRED_ROLES,
    options=option_schemas(Options),
)
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)
_PREFER = {
    "name": "prefer",
    "in": "header",
    "required": False,
    "description": "`respond-async` answers at once, without the report.",
    "schema": {"anyOf": [{"type": "string"}, {"type": "null"}]},
}

IdempotencyKey = Annotated[
    str | None,
    Header(description="A retry with the same key and the same content returns the same evaluation.", max_length=500),
]


@router.post(
    "/v1/evaluations",
    status_code=201,
    response_model=Evaluation,
    response_description="The finished evaluation.",
    responses={202: {"model": Evaluation, "description": "Accepted. Poll `Location`."}} | problems.documented(413, 429),
    openapi_extra=form_body(FORM) | {"parameters": [_PREFER]},
)
async def evaluate(
    request: Request,
    project: TheProject,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Score a model on a holdout, and wait for the report."""
    job = await submit(request, project, EVALUATION, FORM, _options, idempotency_key)
    if any(_RESPOND_ASYNC.search(line) for line in request.headers.getlist("prefer")):
        headers = {**_location(job), "Retry-After": "1", "Preference-Applied": "respond-async"}
        return _respond(project.evaluations.shown([job])[0], 202, headers)
    try:
        return _respond(await _scored(request, project, job), 201, _location(job))
    except GenscoreError as error:
        return problems.respond(error.problem, _location(job))


@router.post(
    "/v1/gate",
    response_model=Evaluation,
    response_description="The gate passed.",
    responses=problems.documented(413, 429) | problems.documented(412, schema=GateProblem),
    openapi_extra=form_body(FORM),
)
async def gate(request: Request, project: TheProject, idempotency_key: IdempotencyKey = None) -> Response:
    """Score a model, and answer 200 only if it passes every check. It needs at least one gate option."""
    job = await submit(request, project, EVALUATION, FORM, _gate_options, idempotency_key)
    return await verdict_on(request, project, job)


@router.get("/v1/evaluations")
def list_evaluations(query: Annotated[EvaluationQuery, Query()], project: TheProject) -> EvaluationPage:
    """Newest first."""
    return project.evaluations.page(query)


@router.get("/v1/evaluations/{id}")
def get_evaluation(id: str, project: TheProject) -> Evaluation:
    """The evaluation, with its progress while it runs."""
    return project.evaluations.get(id)


@router.delete("/v1/evaluations/{id}", status_code=204)
def delete_evaluation(id: str, project: TheProject) -> None:
    """Stop it if it runs, and remove it. A model that was scored still counts as a use of the holdout."""
    project.evaluations.delete(id)


async def verdict_on(request: Request, project: Project, job: Job) -> Response:
    """Wait for a gate's job, and answer 200 only if it has passed."""
    try:
        evaluation = await _scored(request, project, job)
    except GenscoreError as error:
        return problems.respond(error.problem, _location(job))
    result = evaluation.report and evaluation.report.gate
    assert result, "an evaluation that has succeeded with a gate option has a gate"
    if evaluation.revocation:  # a repeated request may find a pass from before it
        detail = f"An admin has revoked this model under this policy: {evaluation.revocation.reason!r}."
        refusal = GenscoreError("gate_failed", detail, "Do not ship this model.")
    elif result.verdict != "pass":
        refusal = _not_passed(result)
    else:
        return _respond(evaluation, 200, _location(job))
    return problems.respond(GateProblem(**refusal.problem.model_dump(), evaluation=evaluation), _location(job))


async def _scored(request: Request, project: Project, job: Job) -> Evaluation:
    """Wait for the evaluation, and raise its problem if it fails."""
    job, shown = await finished(request, project, job), project.evaluations.shown
    # Only one under a policy asks the database.
    (evaluation,) = await asyncio.to_thread(shown, [job]) if job.terms else shown([job])
    if evaluation.problem:
        raise GenscoreError.from_problem(evaluation.problem)
    return evaluation


def _options(filled: Filled) -> Options:
    return parse_options(filled.values, filled.files)


def _gate_options(filled: Filled) -> Options:
    options = _options(filled)
    require_a_check(options)
    return options


def _not_passed(result: Gate) -> GenscoreError:
    detail = " ".join(check.message for check in result.checks if check.verdict != "pass")
    if result.verdict == "fail":
        return GenscoreError("gate_failed", detail, "Do not ship this model. evaluation.report shows where it errs.")
    hint = "Do not ship it yet. Where more holdout rows would settle a check, its rows_needed says how many."
    if any(check.stopped_by for check in result.checks):
        hint = "Do not ship it yet. Mend what the warnings name; evaluation.report.findings says more of each."
    return GenscoreError("gate_inconclusive", detail, hint)


def _location(job: Job) -> dict[str, str]:
    return {"Location": f"/v1/evaluations/{job.id}"}


def _respond(evaluation: Evaluation, status: int, headers: dict[str, str]) -> Response:
    return Response(evaluation.model_dump_json(), status, headers, "application/json")
