"""Who may call the service. It is decided from the headers, before any of the body is read."""

import hmac
import ipaddress
from collections.abc import Sequence
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from genscore.errors import GenscoreError, quoted
from genscore_api import problems

TOKEN_COOKIE = "genscore_token"
"""A browser may carry its token in this cookie, which counts only for requests from the service's own pages."""

SIGN_IN = "/sign-in"
_SIGNED_ROUTES = "/v1/hooks/"


class Access:
    def __init__(self, tokens: Sequence[str], *, loopback_only: bool) -> None:
        self._tokens = [token.encode() for token in tokens]
        self._loopback_only = loopback_only

    def accepts(self, token: str) -> bool:
        return any(hmac.compare_digest(token.encode(errors="replace"), known) for known in self._tokens)

    def admits(self, request: Request) -> bool:
        """Whether the request holds a token, or needs none."""
        cookie = request.cookies.get(TOKEN_COOKIE, "")
        return not self._tokens or self.accepts(_bearer(request)) or self.accepts(cookie)

    def check(self, request: Request) -> None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        # A page can point its own domain at 127.0.0.1, but the browser still names that domain.
        if self._loopback_only and not is_loopback(_without_port(host)):
            raise GenscoreError(
                "forbidden",
                f"The service has no tokens, so it answers only to localhost, not to {quoted(host)}.",
                "Set GENSCORE_TOKENS, or start it with --allow-anonymous.",
            )
        if _from_another_site(request) and not self.accepts(_bearer(request)):
            raise GenscoreError(
                "forbidden", "The request came from another site's page.", "Use the service's own page, or a script."
            )
        if path.startswith("/v1/") and not path.startswith(_SIGNED_ROUTES) and not self.admits(request):
            raise GenscoreError(
                "unauthorized",
                "The request holds no valid token.",
                "Send `Authorization: Bearer TOKEN`, with one of the service's GENSCORE_TOKENS.",
            )


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer, request = self._app, Request(scope)
        try:
            self._access.check(request)
        except GenscoreError as error:
            answer = problems.respond(error.problem)
            if error.problem.code == "unauthorized" and _opens_a_page(request):
                answer = RedirectResponse(f"{SIGN_IN}?{urlencode({'then': address_of(request)})}", 303)
        await answer(scope, receive, send)


def address_of(request: Request) -> str:
    """The path and the query."""
    path: str = request.scope["path"]
    return f"{path}?{request.query_params}" if request.query_params else path


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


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
