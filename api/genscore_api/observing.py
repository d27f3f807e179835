"""A log line, metrics and an id for each request; and the last resort for an error that nobody expected."""

import logging
import re
import time
import uuid
from http import HTTPMethod

from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from genscore.errors import our_fault
from genscore_api import logs, problems

log = logging.getLogger(__name__)

_REQUESTS = Counter("genscore_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "genscore_request_seconds",
    "Time to answer, with the upload and any wait for the result.",
    ["method", "route"],
    buckets=(0.01, 0.05, 0.1, 0.25, 1, 5, 30, 120, 600, 3600),
)
_CLIENTS_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
_PROBES = ("/healthz", "/readyz", "/metrics")
_SAME_FOR_EVERYONE = "/docs/static/"


class ObservingMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _CLIENTS_ID.fullmatch(offered) else uuid.uuid4().hex
        logs.request_id.set(request_id)
        started, status = time.monotonic(), None

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.update({"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff"})
                if not scope["path"].startswith(_SAME_FOR_EVERYONE):
                    headers["Cache-Control"] = "no-store"  # or Back would show a report after signing out
            await send(message)

        try:
            await self._app(scope, receive, answer)
        except Exception:
            if status is not None:
                raise  # the server breaks the connection, so that half an answer cannot pass for a whole one
            log.exception("Unexpected error in a request")
            await problems.respond(our_fault(request_id).problem)(scope, receive, answer)
        finally:
            _record(scope, status, time.monotonic() - started)


def _record(scope: Scope, status: int | None, seconds: float) -> None:
    # Labels come from fixed sets, so that clients cannot make the metrics grow.
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    route = getattr(scope.get("route"), "path", "other")
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(method, route).observe(seconds)
    if route not in _PROBES or status != 200:
        log.info(
            "Request", extra={"method": method, "path": scope["path"], "status": status, "seconds": round(seconds, 3)}
        )
