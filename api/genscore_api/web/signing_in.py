"""Trade a token for a cookie, keep the pages from anyone who has neither, and let an operator choose a project."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from genscore.errors import GenscoreError, quoted
from genscore_api.access import PROJECT_COOKIE, SIGN_IN, TOKEN_COOKIE, Access, address_of, authorized, caller_of
from genscore_api.running import TheService
from genscore_api.uploads.receiving import MOST_SMALL_BODY_MB, whole_body
from genscore_api.web.layout import page
from genscore_schemas.teams import PROJECT_NAME

_MOST_SIGN_IN_MB = 0.05
"""Anyone may send it, so all connections together must not hold enough to keep large forms out."""
_OWN_ADDRESS = re.compile(r"/(?!/)[\w./:?=&%+~-]*", re.ASCII)


class PrivatePage(APIRoute):
    """Shows the sign-in form in its place until there is a token."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if caller_of(request):
                return await handle(request)
            return _form(request, address_of(request)) if request.method == "GET" else _form(request, "/", 401)

        return guarded


def refuse_another_project(request: Request) -> None:
    """All tabs share the cookies, so each form names the project that its page was headed with.

    A plain form does so in its address. The script uses a header, since an upload takes no query string.
    """
    current = authorized(request).project
    shown = request.headers.get("Genscore-Page-Project") or request.query_params.get("project", current)
    if shown != current:
        raise GenscoreError(
            "forbidden",
            f"This page is for the project {quoted(shown)}, but the browser has since switched to {quoted(current)}. "
            "Nothing was changed.",
            f"Switch back to {quoted(shown)} in another tab, and then send the form again.",
            409,
        )


async def posted_fields(request: Request, most_mb: float = MOST_SMALL_BODY_MB) -> dict[str, str]:
    """The filled fields of a form that has no files."""
    body = await whole_body(request, "Send such long options with the command line, or with curl.", most_mb)
    return dict(parse_qsl(body.decode(errors="replace")))


router = APIRouter()
_private = APIRouter(route_class=PrivatePage)


@router.get(SIGN_IN)
async def sign_in_form(request: Request, then: str = "/") -> Response:
    return RedirectResponse(own_address(then), 303) if caller_of(request) else _form(request, then)


@router.post(SIGN_IN)
async def sign_in(request: Request) -> Response:
    fields = await posted_fields(request, _MOST_SIGN_IN_MB)
    token, then = fields.get("token", "").strip(), fields.get("then", "/")
    access: Access = request.app.state.access
    if not await asyncio.to_thread(access.accepts, token):
        return _form(request, then, 401, refused=True)
    return _redirect_with_cookie(request, own_address(then), TOKEN_COOKIE, token)


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    for cookie in (TOKEN_COOKIE, PROJECT_COOKIE):
        response.delete_cookie(cookie, httponly=True, samesite="strict")
    return response


@_private.get("/project")
def projects(request: Request, service: TheService) -> Response:
    _require_operator(request)
    return page(request, "projects.html", projects=service.store.tokens.projects())


@_private.post("/project")
async def choose_project(request: Request) -> Response:
    _require_operator(request)
    name = (await posted_fields(request)).get("project", "")
    if not PROJECT_NAME.fullmatch(name):
        raise GenscoreError("invalid_request", f"{quoted(name)} is no project's name.", "Choose one from the list.")
    return _redirect_with_cookie(request, "/evaluations", PROJECT_COOKIE, name)


router.include_router(_private)


def _require_operator(request: Request) -> None:
    caller = caller_of(request)
    if not (caller and caller.is_operator):
        raise GenscoreError("forbidden", "Your token opens only its own project.", "Sign in with the other's token.")


def _redirect_with_cookie(request: Request, address: str, name: str, value: str) -> Response:
    response = RedirectResponse(address, 303)
    # Behind a proxy that does the TLS, only the browser knows the scheme.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(name, value, httponly=True, samesite="strict", secure=secure)
    return response


def _form(request: Request, then: str, status: int = 200, *, refused: bool = False) -> Response:
    return page(
        request,
        "sign_in.html",
        status,
        then=own_address(then),
        refused=refused,
        revoked=TOKEN_COOKIE in request.cookies,
        # A link from another site arrives without the cookie, so the page asks once more on its own behalf.
        ask_again=request.headers.get("sec-fetch-site") == "cross-site",
    )


def own_address(address: str) -> str:
    """A link to one of the pages must not be able to lead on to another site."""
    return address if _OWN_ADDRESS.fullmatch(address) else "/"
