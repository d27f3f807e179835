"""Who is calling, and what they may do. It is decided from the headers, before any of the body is read."""

import asyncio
import hmac
import ipaddress
import re
from dataclasses import dataclass, replace
from typing import Literal, get_args
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from genscore.errors import GenscoreError, UnauthorizedError, quoted
from genscore.jobs.service import Service
from genscore.storage.tokens import SECRET_PREFIX
from genscore_api import problems
from genscore_schemas.teams import DEFAULT_PROJECT, PROJECT_NAME, Role

TOKEN_COOKIE = "genscore_token"
"""A browser may carry its token in this cookie, which counts only for requests from the service's own pages."""

PROJECT_HEADER = "Genscore-Project"
PROJECT_COOKIE = "genscore_project"
"""Where an operator's browser, which cannot send the header, names its project."""

SIGN_IN = "/sign-in"
_SIGNED_ROUTES = "/v1/hooks/"
_CALLER = "genscore.caller"

Rank = Literal[Role, "operator"]
"""Each may do all that those before it may, except that a reader cannot call a policy's gate."""

_GATE_OF_A_POLICY = re.compile(r"POST /v1/policies/[^/]+/gate")
_FOR_SUBMITTERS = re.compile(
    r"""GET\ (?: / | /history | /v1/signing-key
        | (?:/v1)? /policies (?: /[^/]+ (?:/attestation)? )?
        | (?:/v1)? /evaluations (?: /[^/]+ (?: /attestation | /report\.(?:html|md|xml) )? )? )""",
    re.VERBOSE,
)
"""A route that is not listed, and so any new one, is closed to a submitter."""
_FOR_ADMINS = re.compile(
    r"(DELETE|PUT) .*|\w+ (/v1/audit|/evaluations/.*/delete)|POST .*/(champion|waiver|revocation)",
    re.DOTALL,  # a path can hold a line break, and a route matches one at its end too
)


@dataclass(frozen=True)
class Caller:
    token: str
    """The name that the audit trail gets."""
    project: str
    role: Rank
    signed_in: bool = False
    """Whether the token came in the cookie."""

    @property
    def is_operator(self) -> bool:
        return self.role == "operator"

    def may(self, role: Rank) -> bool:
        return get_args(Rank).index(self.role) >= get_args(Rank).index(role)


class Access:
    """Its methods may ask the database, and so block."""

    def __init__(self, service: Service, *, loopback_only: bool) -> None:
        self._service = service
        self._loopback_only = loopback_only

    def accepts(self, secret: str) -> bool:
        return self._holder_of(secret) is not None

    def identify(self, request: Request) -> Caller | None:
        """Who sent the request; None if it needs a token and holds none. Refuses what another site's page sent."""
        host = request.headers.get("host", "")
        # A page can point its own domain at 127.0.0.1, but the browser still names that domain.
        if self._loopback_only and not is_loopback(_without_port(host)):
            raise GenscoreError(
                "forbidden",
                f"The service has no tokens, so it answers only to localhost, not to {quoted(host)}.",
                "Set GENSCORE_TOKENS, or start it with --allow-anonymous.",
            )
        caller = self._holder_of(_bearer(request))
        if caller is None and _from_another_site(request):
            raise GenscoreError(
                "forbidden", "The request came from another site's page.", "Use the service's own page, or a script."
            )
        caller = caller or self._signed_in(request) or self._anonymous(request)
        return _in_named_project(caller, request) if caller else None

    def _holder_of(self, secret: str) -> Caller | None:
        for known in self._service.settings.tokens:
            if hmac.compare_digest(secret.encode(errors="replace"), known.get_secret_value().encode()):
                return Caller("operator", DEFAULT_PROJECT, "operator")
        token = self._service.store.tokens.find(secret)
        return Caller(token.name, token.project, token.role) if token else None

    def _signed_in(self, request: Request) -> Caller | None:
        caller = self._holder_of(request.cookies.get(TOKEN_COOKIE, ""))
        return replace(caller, signed_in=True) if caller else None

    def _anonymous(self, request: Request) -> Caller | None:
        """A service without tokens takes anyone for an operator, but not the holder of a revoked token."""
        if self._service.settings.tokens or _bearer(request).startswith(SECRET_PREFIX):
            return None
        return Caller("anonymous", DEFAULT_PROJECT, "operator")


class AccessMiddleware:
    """Finds each request's caller, and guards all of /v1, so that no route there can forget to."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer, request, path = self._app, Request(scope), scope["path"]
        try:
            scope[_CALLER] = await self._identify(request)
            if path.startswith("/v1/") and not path.startswith(_SIGNED_ROUTES):
                authorized(request)
        except GenscoreError as error:
            answer = problems.respond(error.problem)
            if isinstance(error, UnauthorizedError) and _opens_a_page(request):
                answer = RedirectResponse(f"{SIGN_IN}?{urlencode({'then': address_of(request)})}", 303)
        await answer(scope, receive, send)

    async def _identify(self, request: Request) -> Caller | None:
        secrets = (_bearer(request), request.cookies.get(TOKEN_COOKIE, ""))
        if any(secret.startswith(SECRET_PREFIX) for secret in secrets):
            return await asyncio.to_thread(self._access.identify, request)
        return self._access.identify(request)  # it needs no database, so a probe never waits for a thread


def caller_of(request: Request) -> Caller | None:
    caller: Caller | None = request.scope.get(_CALLER)
    return caller


def authorized(request: Request) -> Caller:
    """The caller, if it may make this request."""
    caller = caller_of(request)
    if caller is None:
        raise GenscoreError(
            "unauthorized",
            "The request holds no valid token.",
            "Send `Authorization: Bearer TOKEN`. If yours has been revoked, ask the service's operator for a new one.",
        )
    roles = allowed_roles(request.method, request.scope["path"])
    if caller.role not in roles:
        needed = roles[0]
        raise GenscoreError(
            "forbidden",
            f"The token {quoted(caller.token)} has the role {caller.role}, and this needs the role {needed}.",
            "Use one of GENSCORE_TOKENS." if needed == "operator" else "Ask the service's operator for such a token.",
        )
    return caller


def allowed_roles(method: str, path: str) -> tuple[Rank, ...]:
    """Those that may call a route or open a page, the least first."""
    ranks: tuple[Rank, ...] = get_args(Rank)
    if _GATE_OF_A_POLICY.fullmatch(f"{method} {path}"):
        return tuple(rank for rank in ranks if rank != "reader")
    return ranks[ranks.index(_least_role(method, path)) :]


def _least_role(method: str, path: str) -> Rank:
    if path.startswith("/v1/tokens"):
        return "operator"
    if _FOR_ADMINS.fullmatch(f"{method} {path}".rstrip("\n")):
        return "admin"
    if _FOR_SUBMITTERS.fullmatch(f"{method} {path}"):
        return "submitter"
    if method in ("GET", "HEAD") or path == "/v1/cross-validation":  # that one posts only to carry its list of ids
        return "reader"
    return "writer"


def address_of(request: Request) -> str:
    """The path and the query."""
    path: str = request.scope["path"]
    return f"{path}?{request.query_params}" if request.query_params else path


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _in_named_project(caller: Caller, request: Request) -> Caller:
    """An operator may name any project. Another token that does is refused, since its work would land elsewhere."""
    named = request.headers.get(PROJECT_HEADER)
    if named is None:
        remembered = request.cookies.get(PROJECT_COOKIE, "")
        is_usable = caller.is_operator and PROJECT_NAME.fullmatch(remembered)
        return replace(caller, project=remembered) if is_usable else caller
    if not PROJECT_NAME.fullmatch(named):
        raise GenscoreError(
            "invalid_request",
            f"The header {PROJECT_HEADER} is {quoted(named)}, which is not a project's name.",
            "Write up to 63 letters, digits, dots, hyphens and underscores, starting with a letter or a digit.",
        )
    if not caller.is_operator and named != caller.project:
        raise GenscoreError(
            "not_found",
            f"The token {quoted(caller.token)} opens only the project {quoted(caller.project)}, not {quoted(named)}.",
            f"Leave out the header {PROJECT_HEADER}, or use a token of that project.",
        )
    return replace(caller, project=named)


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _opens_a_page(request: Request) -> bool:
    """Whether a browser asks for a page. A script could take the redirect to the sign-in form for success."""
    asks_for_html = request.headers.get("accept", "").startswith("text/html,application/xhtml+xml")
    return asks_for_html and request.method == "GET" and request.scope["path"].endswith(".html")


def _from_another_site(request: Request) -> bool:
    """Whether another site's page sent it. Following a link does not count: that page cannot read the answer."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        follows_link = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        return site not in ("same-origin", "none") and not follows_link
    # Browsers leave that header out over plain HTTP to anything but localhost.
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
