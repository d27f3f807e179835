"""Every error, ours or the framework's, as application/problem+json."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from genscore.errors import GenscoreError, quoted, reason_of, suggestion
from genscore_schemas.problem import Problem

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
_REASONS = {
    "missing": "is missing",
    "extra_forbidden": "is not known",
    "json_invalid": "is not JSON",
    "string_pattern_mismatch": "does not have the right form",
}
_MEANINGS = {
    401: "The service has tokens, and the request holds none of them, or a revoked one.",
    403: "The token's role does not allow this, or the request came from another site or by a foreign host name.",
    404: "The project has no such evaluation, policy, attestation, file or token.",
    409: "That cannot be done to this evaluation, policy or file as it stands.",
    410: "The model has been revoked under this policy.",
    412: "The gate did not pass.",
    413: "The request is too large, or the project has no room for its files.",
    422: "The request, the model or the data cannot be used. `detail` says why, and `hint` what to do.",
    429: "Try again after `Retry-After` seconds.",
    503: "The database or the file store is out, or the service is stopping. Try again after `Retry-After` seconds.",
}


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    headers = {**_HEADERS.get(problem.status, {}), **(headers or {})}
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def documented(*statuses: int, schema: type[Problem] = Problem) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`."""
    return {status: {"model": schema, "description": _MEANINGS[status]} for status in statuses}


def install(app: FastAPI) -> None:
    @app.exception_handler(GenscoreError)
    async def refused(_: Request, error: GenscoreError) -> Response:
        return respond(error.problem)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        place, *path = first["loc"]
        return respond(invalid_input(place, path, first, "/docs shows what this route takes.").problem)

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> Response:
        return respond(_unroutable(request, error).problem, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(*_: object) -> Response:
        return Response(status_code=499)  # nobody receives it; logs and metrics know this code from nginx


def invalid_input(place: str, path: Sequence[object], error: Mapping[str, Any], hint: str) -> GenscoreError:
    """The refusal of the value at `path` in a request's query or body. `error` is one of pydantic's."""
    name = quoted(".".join(map(str, path))) if path else "content"
    reason = _REASONS.get(error["type"]) or f"is {quoted(error['input'])}: {reason_of(error)}"
    return GenscoreError("invalid_request", f"The {place}'s {name} {reason}.", hint)


def _unroutable(request: Request, error: HTTPException) -> GenscoreError:
    path, hint = quoted(request.scope["path"]), "/docs lists the routes."
    if error.status_code == 404:
        near = suggestion(request.scope["path"], request.app.openapi()["paths"])
        return GenscoreError("not_found", f"There is nothing at {path}.", near + hint)
    if error.status_code == 405:
        return GenscoreError("method_not_allowed", f"{path} does not take {request.method}.", hint)
    return GenscoreError("invalid_request", f"{error.detail}.", hint)
