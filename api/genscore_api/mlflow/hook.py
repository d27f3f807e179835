"""MLflow's webhook: prove that a delivery is MLflow's, and take from it only which version is new."""

import asyncio
import base64
import hmac
import time

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import Headers

from genscore.errors import GenscoreError
from genscore_api import problems
from genscore_api.mlflow import gatekeeper
from genscore_api.mlflow.registry import Version
from genscore_api.running import TheService
from genscore_api.uploads.receiving import whole_body
from genscore_schemas.problem import Problem

router = APIRouter(tags=["Registries"])

_LARGEST_MB = 4
_FRESH_SECONDS = 300


class _Event(BaseModel):
    entity: str
    action: str


class _NewVersion(BaseModel):
    name: str = Field(min_length=1, max_length=1000)
    version: int = Field(ge=1, lt=2**31)


class _Creation(BaseModel):
    data: _NewVersion
    workspace: str | None = Field(None, pattern=r"^[!-~]{1,200}$")


@router.post(
    "/v1/hooks/mlflow",
    status_code=202,
    response_class=Response,
    response_description="The new version will be judged, if its model has a policy.",
    responses={
        204: {"description": "Another event, which needs nothing."},
        401: {"model": Problem, "description": "The signature is wrong, or the timestamp is not within five minutes."},
        404: {"model": Problem, "description": "The hook is off."},
        **problems.documented(413),
    },
    openapi_extra={"security": []},
)
async def mlflow_hook(request: Request, service: TheService) -> Response:
    """For MLflow's registry webhook, which signs its deliveries with GENSCORE_MLFLOW_SECRET. It needs no token."""
    secret = service.settings.mlflow_secret
    if secret is None:
        hint = "Set GENSCORE_MLFLOW_URL and GENSCORE_MLFLOW_SECRET."
        raise GenscoreError("not_found", "The MLflow hook is off.", hint)
    _check_timestamp(request.headers)
    body = await whole_body(request, "Give the version a shorter description and fewer tags.", _LARGEST_MB)
    _check_signature(request.headers, body, secret.get_secret_value())
    version = _new_version(body)
    if version is None:
        return Response(status_code=204)
    await asyncio.to_thread(gatekeeper.accept, service, request.headers["x-mlflow-delivery-id"], version)
    return Response(status_code=202)


def _check_timestamp(headers: Headers) -> None:
    text = headers.get("x-mlflow-timestamp", "")
    if not (text.isdecimal() and len(text) < 20 and abs(time.time() - int(text)) <= _FRESH_SECONDS):
        raise GenscoreError(
            "unauthorized",
            f"The delivery's X-MLflow-Timestamp is missing, or more than {_FRESH_SECONDS} seconds from now.",
            "Check the clocks of both machines.",
        )


def _check_signature(headers: Headers, body: bytes, secret: str) -> None:
    # Latin-1 gives back the bytes that were sent.
    delivery, timestamp, signature = (
        headers.get(f"x-mlflow-{name}", "").encode("latin-1") for name in ("delivery-id", "timestamp", "signature")
    )
    digest = hmac.digest(secret.encode(), b".".join([delivery, timestamp, body]), "sha256")
    if not delivery or not hmac.compare_digest(signature, b"v1," + base64.b64encode(digest)):
        raise GenscoreError(
            "unauthorized",
            "The delivery's X-MLflow-Signature is missing or wrong.",
            "Create the webhook with the same secret as GENSCORE_MLFLOW_SECRET.",
        )


def _new_version(body: bytes) -> Version | None:
    try:
        event = _Event.model_validate_json(body)
        if (event.entity, event.action) != ("model_version", "created"):
            return None
        creation = _Creation.model_validate_json(body)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "body"
        detail = f"The delivery's {place} is not what MLflow sends."
        raise GenscoreError("invalid_request", detail, "Have MLflow call this route.") from None
    return Version(model=creation.data.name, number=creation.data.version, workspace=creation.workspace)
