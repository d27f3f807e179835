"""Store and read policies, send a model through one, and choose its champion."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import ConfigDict, Field

from genscore.contract.requests import Survey
from genscore.errors import prefixed
from genscore.jobs.drafts import Draft
from genscore.jobs.policies import Policies
from genscore.jobs.project import Project
from genscore.jobs.verdicts import Verdicts
from genscore.policies.rules import DECIDED_BY_EVERY_POLICY, PIPELINE_OPTIONS, PIPELINE_ROLES
from genscore_api import problems
from genscore_api.openapi import form_body, json_body, option_schemas
from genscore_api.routes.evaluations import FORM, IdempotencyKey, verdict_on
from genscore_api.running import TheProject, is_large, one_off
from genscore_api.uploads.forms import Form, read_json
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Evaluation, GateProblem
from genscore_schemas.options import Options
from genscore_schemas.policy import Policy, PolicyPage, PolicySettings, Promotion
from genscore_schemas.report import Report
from genscore_schemas.teams import PROJECT_NAME

router = APIRouter(prefix="/v1/policies", tags=["Policies"])

_POLICY_FORM = Form(
    files={role: text for role, text in FORM.files.items() if role != "model"}
    | {"baseline": "The champion. Without this part, the policy keeps the one that it has."},
    required=("holdout",),
    options={**FORM.options, **option_schemas(PolicySettings)},
)
_GATE_FORM = Form(
    files={role: FORM.files[role] for role in PIPELINE_ROLES},
    required=("model",),
    options=option_schemas(Options, only=PIPELINE_OPTIONS),
    left_to_a_policy=DECIDED_BY_EVERY_POLICY,
)

NewName = Annotated[
    str,
    Path(
        pattern=f"^{PROJECT_NAME.pattern}$",
        description="A letter or digit, then up to 62 of those or of `.`, `_`, `-`.",
    ),
]


class VersionQuery(Schema):
    model_config = ConfigDict(extra="forbid")

    version: int | None = Field(None, ge=1, lt=2**31)
    """An earlier version, even of a policy that has been deleted."""


@router.put(
    "/{name}",
    response_description="The policy, in its next version if anything has changed.",
    responses={201: {"model": Policy, "description": "A new policy."}} | problems.documented(409, 413, 429),
    openapi_extra=form_body(_POLICY_FORM),
)
async def store_policy(name: NewName, request: Request, response: Response, project: TheProject) -> Policy:
    """Set the holdout, the limits and the champion. It reads the holdout, and judges the champion against itself."""
    Verdicts(project).signing_key("invalid_request")
    async with _POLICY_FORM.read(request, project) as filled:
        draft = await asyncio.to_thread(Draft, project, name, filled.files, filled.values)
        if unchanged := draft.unchanged:
            return unchanged
        job = await asyncio.to_thread(draft.survey)
    async with one_off(request, project, job) as surveyed:
        rehearsal = await _rehearsal(request, project, draft)
        policy, is_new = await asyncio.to_thread(draft.store, surveyed.result_as(Survey), rehearsal)
    response.status_code = 201 if is_new else 200
    return policy


@router.get("")
def list_policies(project: TheProject) -> PolicyPage:
    """The versions in force."""
    return PolicyPage(items=Policies(project).all())


@router.get("/{name}")
def get_policy(name: str, query: Annotated[VersionQuery, Query()], project: TheProject) -> Policy:
    """Its limits, its holdout and its champion."""
    return Policies(project).get(name, query.version)


@router.delete("/{name}", status_code=204)
def delete_policy(name: str, project: TheProject) -> None:
    """Its evaluations, attestations, revocations and audit entries stay."""
    Policies(project).delete(name)


@router.post(
    "/{name}/gate",
    response_model=Evaluation,
    response_description="The gate passed.",
    responses=problems.documented(413, 429) | problems.documented(412, schema=GateProblem),
    openapi_extra=form_body(_GATE_FORM),
)
async def policy_gate(
    name: str, request: Request, project: TheProject, idempotency_key: IdempotencyKey = None
) -> Response:
    """Judge a model by the policy, and answer 200 only if it passes. A pipeline says only how its model is fed."""
    policies = Policies(project)
    if is_large(request):
        await asyncio.to_thread(policies.check_room, name, idempotency_key)
    async with _GATE_FORM.read(request, project) as filled:
        job = await asyncio.to_thread(policies.challenge, name, filled.files, filled.values, idempotency_key)
    return await verdict_on(request, project, job)


@router.post("/{name}/champion", responses=problems.documented(409, 413), openapi_extra=json_body(Promotion))
async def promote(name: str, request: Request, project: TheProject) -> Policy:
    """Make a model that passed this policy, or was waived, its baseline. It is fed as it was then."""
    wanted = await read_json(request, Promotion, '{"evaluation": "ID"}')
    return await asyncio.to_thread(Policies(project).promote, name, wanted.evaluation)


async def _rehearsal(request: Request, project: Project, draft: Draft) -> Report | None:
    with prefixed("The champion cannot be judged by this policy. ", "baseline"):
        job = await asyncio.to_thread(draft.rehearse)
        if job is None:
            return None
        async with one_off(request, project, job) as rehearsed:
            return rehearsed.result_as(Report)
