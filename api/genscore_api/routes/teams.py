"""Make and revoke a project's tokens, and read its audit trail."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request

from genscore_api import problems
from genscore_api.access import authorized
from genscore_api.openapi import json_body
from genscore_api.running import TheProject, TheService
from genscore_api.uploads.forms import read_json
from genscore_schemas.teams import AuditPage, AuditQuery, NewToken, TokenPage, TokenRequest

router = APIRouter(tags=["Teams"])


@router.post("/v1/tokens", status_code=201, responses=problems.documented(413), openapi_extra=json_body(TokenRequest))
async def create_token(request: Request, service: TheService) -> NewToken:
    """Make a token with a role in one project. Only this answer shows its secret."""
    wanted = await read_json(request, TokenRequest, '{"name": "ci", "project": "fraud", "role": "writer"}')
    return await asyncio.to_thread(service.store.tokens.create, wanted, authorized(request).token)


@router.get("/v1/tokens")
def list_tokens(service: TheService) -> TokenPage:
    """The tokens of all projects, without their secrets."""
    return TokenPage(items=service.store.tokens.all())


@router.delete("/v1/tokens/{id}", status_code=204)
def revoke_token(id: str, request: Request, service: TheService) -> None:
    """Revoke a token at once, also for the browsers that signed in with it."""
    service.store.tokens.revoke(id, authorized(request).token)


@router.get("/v1/audit")
def audit_trail(query: Annotated[AuditQuery, Query()], project: TheProject) -> AuditPage:
    """Who evaluated, stored, deleted, promoted, waived and revoked what in the project, newest first."""
    return project.audit_trail(query)
