"""Signed verdicts and the key that verifies them; waivers and revocations."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, Field

from genscore.jobs.verdicts import Verdicts
from genscore.policies.signing import public_pem
from genscore_api import problems
from genscore_api.openapi import json_body
from genscore_api.running import TheProject
from genscore_api.uploads.forms import read_json
from genscore_schemas.attestation import Attestation
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.policy import Reason

router = APIRouter(tags=["Signed verdicts"])

_PEM = "application/x-pem-file"
_EXAMPLE = '{"reason": "The model in production is worse."}'


class _ModelQuery(Schema):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(pattern="^(sha256:)?[0-9a-f]{64}$")
    """The model's digest, or the SHA-256 of its graph file."""


@router.get("/v1/evaluations/{id}/attestation", responses=problems.documented(410))
def attestation(id: str, project: TheProject) -> Attestation:
    """The signed verdict of a pass under a policy, or of a waiver. Anything else is a 404."""
    return Verdicts(project).of_evaluation(id)


@router.get("/v1/policies/{name}/attestation", responses=problems.documented(410))
def attestation_of_model(name: str, query: Annotated[_ModelQuery, Query()], project: TheProject) -> Attestation:
    """A model's newest signed verdict under this policy."""
    return Verdicts(project).of_model(name, f"sha256:{query.model.removeprefix('sha256:')}")


@router.get(
    "/v1/signing-key",
    response_class=Response,
    responses={200: {"description": "The public key.", "content": {_PEM: {"schema": {"type": "string"}}}}},
)
def signing_key(project: TheProject) -> Response:
    """The public key that verifies this service's attestations."""
    return Response(public_pem(Verdicts(project).signing_key()), media_type=_PEM)


@router.post("/v1/evaluations/{id}/waiver", responses=problems.documented(409, 413), openapi_extra=json_body(Reason))
async def waive(id: str, request: Request, project: TheProject) -> Evaluation:
    """Give an inconclusive gate under a policy an attestation whose result is `WARNED`. Its verdict stays."""
    given = await read_json(request, Reason, _EXAMPLE)
    return await asyncio.to_thread(Verdicts(project).waive, id, given.reason)


@router.post(
    "/v1/evaluations/{id}/revocation",
    response_model=Evaluation,
    responses={204: {"description": "Revoked. The evaluation itself had been deleted."}}
    | problems.documented(409, 413),
    openapi_extra=json_body(Reason),
)
async def revoke(id: str, request: Request, project: TheProject) -> Evaluation | Response:
    """Withdraw this model's attestations under its policy, for good. If it is the champion, the one before returns."""
    given = await read_json(request, Reason, _EXAMPLE)
    return await asyncio.to_thread(Verdicts(project).revoke, id, given.reason) or Response(status_code=204)
