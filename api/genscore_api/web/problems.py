"""Show a problem as a page wherever a person would otherwise be shown its JSON."""

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from genscore_api.problems import MEDIA_TYPE
from genscore_api.web.layout import page
from genscore_schemas.problem import Problem

_SITE = {
    *("", "check", "evaluations", "example", "history", "holdouts", "policies", "project"),
    *("sent", "sign-in", "sign-out"),
}
"""The first segments of the site's addresses."""
_HEADERS_OF_THE_BODY = ("content-type", "content-length")


class ProblemPages:
    """As the outermost middleware it also meets the problems that no route raised: a wrong address, or a crash."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _is_page(Request(scope)):
            await self._app(scope, receive, send)
            return
        headers = Headers()

        async def answer(message: Message) -> None:
            nonlocal headers
            if message["type"] == "http.response.start":
                headers = Headers(raw=message["headers"])
            if headers.get("content-type") != MEDIA_TYPE:
                await send(message)
            elif message["type"] == "http.response.body":  # a problem's body comes in one piece
                problem = Problem.model_validate_json(message["body"])
                response = page(Request(scope), "problem.html", problem.status, problem=problem)
                response.headers.update({key: headers[key] for key in headers if key not in _HEADERS_OF_THE_BODY})
                await response(scope, receive, send)

        await self._app(scope, receive, answer)


def _is_page(request: Request) -> bool:
    """Whether it is for one of the site's addresses, or from a browser that opens what is not the API's JSON."""
    path: str = request.scope["path"]
    if path.removeprefix("/").partition("/")[0] in _SITE:
        return True
    from_browser = request.headers.get("accept", "").startswith("text/html,application/xhtml+xml")
    return from_browser and (path.endswith(".html") or not path.startswith("/v1/"))
