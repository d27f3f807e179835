"""HTTP to a genscore service: retries, and every failure as a `GenscoreError`."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from genscore.errors import GenscoreError, quoted
from genscore.local import outputs
from genscore_client.proxies import transport_to
from genscore_schemas.problem import Problem
from genscore_schemas.teams import PROJECT_NAME

Show = Callable[[str, float | None], None]
"""Takes what is being done, and the share of it that is done, if that is known."""

_Schema = TypeVar("_Schema", bound=BaseModel)

_PATIENCE_SECONDS = 120.0
"""How long to wait out a service that is busy or restarting."""
_FIRST_CONTACT_SECONDS = 3.0
"""A service that has never answered is more likely mistyped than restarting."""
_PASSING_TROUBLE = (408, 429, 502, 503, 504)
_BACKOFF = wait_exponential(multiplier=0.25, max=10)


class Connection:
    def __init__(self, url: str, token: str | None, project: str | None, show: Show) -> None:
        base = _base_url(url)
        self.address = str(base.copy_with(userinfo=b"")).rstrip("/")
        self.http = httpx.Client(
            base_url=base,
            headers=_authorization(token) | _project_header(project),
            timeout=httpx.Timeout(30, connect=10),
            transport=transport_to(base),
        )
        self.show = show
        self._has_answered = False

    def get(self, route: str, schema: type[_Schema], query: Mapping[str, Any] | None = None) -> _Schema:
        return self.read(self.ask(partial(self.http.get, route, params=query)), schema)

    def post_once(self, route: str, body: BaseModel, schema: type[_Schema]) -> _Schema:
        """For a request that is not safe to repeat."""
        try:
            return self.read(self.http.post(route, json=body.model_dump()), schema)
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    def delete(self, route: str) -> None:
        tries = 0

        def send() -> httpx.Response:
            nonlocal tries
            tries += 1
            return self.http.delete(route)

        response = self.ask(send)
        done_by_an_earlier_try = tries > 1 and response.status_code == httpx.codes.NOT_FOUND
        if response.status_code != httpx.codes.NO_CONTENT and not done_by_an_earlier_try:
            raise self.refusal(response)

    def download(self, route: str, path: Path) -> None:
        def fetch() -> httpx.Response:
            with self.http.stream("GET", route) as response:
                if _is_a_file(response):
                    outputs.write(path, response.iter_bytes())
                else:
                    response.read()
            return response

        response = self.ask(fetch)
        if not _is_a_file(response):
            raise self.refusal(response)

    def ask(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        """Repeat a request, which must be safe to repeat, until it gets an answer that waiting would not change."""
        troubled_since, asked_pause = None, 0.0

        def attempt() -> httpx.Response:
            nonlocal asked_pause
            asked_pause = 0
            response = send()
            self._has_answered = True
            if response.status_code in _PASSING_TROUBLE:
                asked_pause = _retry_after(response)
                response.raise_for_status()
            return response

        def is_out_of_patience(state: RetryCallState) -> bool:
            nonlocal troubled_since
            troubled_since = troubled_since or time.monotonic()  # the first try may have been a long upload
            patience = _PATIENCE_SECONDS if self._has_answered else _FIRST_CONTACT_SECONDS
            return time.monotonic() + state.upcoming_sleep > troubled_since + patience

        retrying = Retrying(
            retry=retry_if_exception_type(httpx.HTTPError),
            wait=lambda state: max(asked_pause, _BACKOFF(state)),
            stop=is_out_of_patience,
            before_sleep=lambda _: self.show("Waiting for the service", None),
            reraise=True,
        )
        try:
            return retrying(attempt)
        except httpx.HTTPStatusError as error:
            raise self.refusal(error.response) from None
        except httpx.RequestError as error:
            raise self._unreachable(error) from None

    def read(self, response: httpx.Response, schema: type[_Schema]) -> _Schema:
        if not response.is_success:
            raise self.refusal(response)
        try:
            return schema.model_validate_json(response.content)
        except ValidationError:
            raise self.unexpected("sent an answer that this version of genscore cannot read") from None

    def unexpected(self, behaviour: str) -> GenscoreError:
        hint = "Check that this is the address of a genscore service that is no older than this client."
        return GenscoreError("unavailable", f"{self.address} {behaviour}.", hint)

    def refusal(self, response: httpx.Response) -> GenscoreError:
        if response.status_code == httpx.codes.UNAUTHORIZED:
            hint = "Set GENSCORE_TOKEN to one of the service's tokens that has not been revoked."
            return GenscoreError("unauthorized", f"{self.address} needs a valid token.", hint)
        with suppress(ValueError):
            return GenscoreError.from_problem(Problem.model_validate_json(response.content))
        if response.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
            hint = "Raise the limit on a request's size in the proxy before the service."
            return GenscoreError("limit_exceeded", f"{self.address} refused the upload as too large.", hint, 413)
        # Redirects are not followed, since that would send the files somewhere that the user did not name.
        target = f" to {quoted(response.headers['location'])}" if response.has_redirect_location else ""
        return self.unexpected(f"answered {response.status_code} {response.reason_phrase}{target}")

    def _unreachable(self, error: httpx.RequestError) -> GenscoreError:
        detail = f"{self.address} did not answer: {str(error).rstrip('.') or type(error).__name__}."
        return GenscoreError("unavailable", detail, "Check the address, and that the service is running.")


def path_segment(identifier: str) -> str:
    """An id as part of an address. It must not be able to lead to another route."""
    if not identifier.strip("."):
        raise GenscoreError("invalid_request", f"{quoted(identifier)} is not an id.", "Give one from the list.")
    return quote(identifier, safe="", errors="replace")


def _is_a_file(response: httpx.Response) -> bool:
    """A proxy's sign-in page comes with 200 too."""
    return response.is_success and not response.headers.get("content-type", "").startswith("text/html")


def _base_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        base = httpx.URL(url)
        if base.scheme in ("http", "https") and base.host and 0 < (base.port or 80) < 2**16 and not base.query:
            return base
    hint = "Give it in full, such as http://localhost:8000."
    raise GenscoreError("invalid_request", "The server's address is not that of a web service.", hint)


def _authorization(token: str | None) -> dict[str, str]:
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise GenscoreError("invalid_request", "The token holds a character that HTTP cannot carry.", "Copy it again.")
    return {"Authorization": f"Bearer {token}"} if token else {}


def _project_header(project: str | None) -> dict[str, str]:
    if project and not PROJECT_NAME.fullmatch(project):
        hint = "A project's name has up to 63 letters, digits, dots, hyphens and underscores."
        raise GenscoreError("invalid_request", f"{quoted(project)} cannot be the name of a project.", hint)
    return {"Genscore-Project": project} if project else {}


def _retry_after(response: httpx.Response) -> float:
    """The header gives either seconds or a date."""
    value = response.headers.get("retry-after", "")
    try:
        return int(value) if value.isdecimal() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
