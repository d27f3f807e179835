"""Trade a token for a cookie, and keep the pages from anyone who has neither."""

import re
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from genscore.errors import GenscoreError
from genscore_api.access import SIGN_IN, TOKEN_COOKIE, address_of
from genscore_api.uploads.receiving import whole_body
from genscore_api.web.layout import access_of, page

router = APIRouter()

_OWN_ADDRESS = re.compile(r"/(?!/)[\w./:?=&%+-]*", re.ASCII)


class PrivatePage(APIRoute):
    """Shows the sign-in form in its place until there is a token, and a refusal as a page."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if not access_of(request).admits(request):
                return _form(request, address_of(request)) if request.method == "GET" else _form(request, "/", 401)
            try:
                return await handle(request)
            except GenscoreError as error:
                return page(request, "problem.html", error.problem.status, problem=error.problem)

        return guarded


@router.get(SIGN_IN)
async def sign_in_form(request: Request, then: str = "/") -> Response:
    return RedirectResponse(_own(then), 303) if access_of(request).admits(request) else _form(request, then)


@router.post(SIGN_IN)
async def sign_in(request: Request) -> Response:
    body = await whole_body(request, most_mb=1)
    fields = dict(parse_qsl(body.decode(errors="replace")))
    token, then = fields.get("token", "").strip(), fields.get("then", "/")
    if not access_of(request).accepts(token):
        return _form(request, then, 401, refused=True)
    response = RedirectResponse(_own(then), 303)
    # Behind a proxy that does the TLS, only the browser knows the scheme.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(TOKEN_COOKIE, token, httponly=True, samesite="strict", secure=secure)
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(TOKEN_COOKIE, httponly=True, samesite="strict")
    return response


def _form(request: Request, then: str, status: int = 200, *, refused: bool = False) -> Response:
    # A link from another site arrives without the cookie, so the page asks once more on its own behalf.
    ask_again = request.headers.get("sec-fetch-site") == "cross-site"
    return page(request, "sign_in.html", status, then=_own(then), refused=refused, ask_again=ask_again)


def _own(address: str) -> str:
    """A link to the sign-in page must not be able to lead on to another site."""
    return address if _OWN_ADDRESS.fullmatch(address) else "/"
