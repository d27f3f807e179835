"""MLflow's model registry, over its REST API. Nothing here connects to anything but the configured address."""

from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import Any

import httpx

from genscore.errors import GenscoreError, UnavailableError, quoted
from genscore.settings import MB
from genscore_api.mlflow.artifacts import LOG_AS_ONNX, Artifacts, find_model
from genscore_schemas.base import Schema

_API = "/api/2.0/mlflow/"
_API_TIMEOUT = httpx.Timeout(30, connect=5)
_FILE_TIMEOUT = httpx.Timeout(900, connect=5)  # MLflow copies a whole file from its store before it answers
_MISSING, _REFUSED = "RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"


class Version(Schema):
    """One version of a registered model."""

    model: str
    number: int
    workspace: str | None = None

    @property
    def title(self) -> str:
        """Short enough for an evaluation's name."""
        return f"{self.model[:180]} v{self.number}"


class Listing(Schema):
    """What the registry says of a version and its model, at one moment."""

    model: str = ""
    """As the registry spells it, whose database may ignore case or accents. Release 2.0.0 did not record it."""
    created: int
    """Tells the version from a namesake: a model that is deleted and made again counts from 1 again."""
    tags: dict[str, str]
    model_tags: dict[str, str]
    aliases: dict[str, int]


class VersionGoneError(Exception):
    """The version or its model was deleted, or never was."""


class FilesUnavailableError(UnavailableError):
    """The registry answers, but does not hand over a file. Unlike an outage, that may last for ever."""


class _ForbiddenError(UnavailableError):
    """It counts as an outage, since an administrator can still grant the permission."""


class Registry:
    """A registry that is down raises `unavailable`. Every method may be called again with the same arguments."""

    def __init__(self, url: str, token: str | None) -> None:
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=_API_TIMEOUT,
            follow_redirects=False,
            trust_env=False,  # no proxy, and no credentials from .netrc
            verify=httpx.create_ssl_context(trust_env=True),  # but SSL_CERT_FILE counts
        )

    def look_up(self, version: Version) -> Listing:
        # Aliases come with the model, since MLflow answers a missing alias as it answers a bad request.
        entry = self._get("model-versions/get", "model_version", version, **_named(version))
        model = self._get("registered-models/get", "registered_model", version, name=version.model)
        return Listing(
            model=model["name"],
            created=entry["creation_timestamp"],
            tags=_tags(entry),
            model_tags=_tags(model),
            aliases={each["alias"]: each["version"] for each in model.get("aliases", [])},
        )

    def artifacts(self, version: Version) -> Artifacts:
        source = self._get("model-versions/get-download-uri", "artifact_uri", version, **_named(version))
        if source.startswith("runs:/"):  # a server that proxies its artifacts serves these only by their run
            run, _, root = source.removeprefix("runs:/").strip("/").partition("/")
            read = partial(self._read, version, "/get-artifact", {"run_id": run})
        else:
            root, read = "", partial(self._read, version, "/model-versions/get-artifact", _named(version))
        return find_model(read, root, may_be_the_graph=source.endswith(".onnx"))

    def set_alias(self, version: Version, alias: str) -> None:
        self._call("POST", "registered-models/alias", version, **_named(version), alias=alias)

    def set_tag(self, version: Version, key: str, value: str) -> None:
        self._call("POST", "model-versions/set-tag", version, **_named(version), key=key, value=value)

    def delete_tag(self, version: Version, key: str) -> None:
        """An account with MLflow's EDIT permission may set tags but not delete them, so it empties the tag."""
        try:
            self._call("DELETE", "model-versions/delete-tag", version, **_named(version), key=key)
        except _ForbiddenError:
            self.set_tag(version, key, "")

    def _get(self, route: str, key: str, subject: Version, **fields: str) -> Any:
        answer = self._call("GET", route, subject, **fields)
        if key not in answer:
            raise _down(f"MLflow answered {route} without {key}.")
        return answer[key]

    def _call(self, method: str, route: str, subject: Version, **fields: str) -> dict[str, Any]:
        """Only MLflow's own word ends a delivery: any other answer may come from a proxy, or from a wrong setting."""
        query, body = (fields, None) if method == "GET" else (None, fields)
        try:
            response = self._http.request(method, _API + route, params=query, json=body, headers=_headers(subject))
        except httpx.HTTPError as error:
            raise _down(f"MLflow cannot be reached: {error!r}.") from None
        answer = _json(response)
        if response.is_success and answer is not None:
            return answer
        detail = f"MLflow answered {route} with {_described(response)}."
        if _code(response) == _MISSING:
            raise VersionGoneError(detail)
        if _code(response) == _REFUSED:
            raise GenscoreError("invalid_request", detail, "Check the names of the model and the alias.")
        if response.status_code == httpx.codes.FORBIDDEN:
            raise _ForbiddenError("unavailable", detail, "Give genscore's account the EDIT permission on the model.")
        raise _down(detail)

    def _read(self, version: Version, route: str, query: dict[str, str], path: str) -> Generator[bytes]:
        name, params = quoted(path or "the model"), {**query, "path": path}
        try:
            with self._http.stream(
                "GET", route, params=params, headers=_headers(version), timeout=_FILE_TIMEOUT
            ) as reply:
                if reply.status_code == 200:
                    yield from reply.iter_bytes(MB)
                    return
                reply.read()
        except httpx.HTTPError as error:
            raise _withheld(name, type(error).__name__) from None
        if _code(reply) in (_MISSING, _REFUSED):
            raise GenscoreError("model_data_missing", f"The version has no file {name}.", LOG_AS_ONNX)
        raise _withheld(name, _described(reply))


def _named(version: Version) -> dict[str, str]:
    return {"name": version.model, "version": str(version.number)}


def _headers(version: Version) -> dict[str, str]:
    return {"X-MLflow-Workspace": version.workspace} if version.workspace else {}


def _tags(entity: dict[str, Any]) -> dict[str, str]:
    return {tag["key"]: tag.get("value", "") for tag in entity.get("tags", [])}


def _json(response: httpx.Response) -> dict[str, Any] | None:
    with suppress(ValueError):
        if isinstance(answer := response.json(), dict):
            return answer
    return None


def _code(response: httpx.Response) -> object:
    """The status says too little: MLflow also answers 400 when its database fails."""
    return (_json(response) or {}).get("error_code")


def _described(response: httpx.Response) -> str:
    if response.is_redirect:
        return "a redirect, which genscore does not follow"
    return f"{response.status_code} {quoted((_json(response) or {}).get('message') or response.text)}"


def _down(detail: str) -> GenscoreError:
    return GenscoreError("unavailable", detail, "Check GENSCORE_MLFLOW_URL and GENSCORE_MLFLOW_TOKEN.")


def _withheld(name: str, cause: str) -> FilesUnavailableError:
    return FilesUnavailableError(
        "unavailable",
        f"MLflow did not hand over {name}: {cause}.",
        "Check that the MLflow server can read its artifact store, and register the version again.",
    )
