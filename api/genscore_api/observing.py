"""Logs as one JSON object per line, on standard error, with a line, metrics and an id for each request.

The middleware is also the last resort for an error that nobody expected.
"""

import asyncio
import json
import logging
import re
import time
import uuid
from contextvars import ContextVar
from datetime import UTC, datetime
from http import HTTPMethod

from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from genscore.errors import GenscoreError, our_fault
from genscore_api import problems

log = logging.getLogger(__name__)
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}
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


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": _request_id.get(),
            **{name: value for name, value in vars(record).items() if name not in _BUILT_IN},
            "traceback": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None}, default=str)


def configure_logs() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in ("genscore", "genscore_api"):
        logging.getLogger(name).setLevel(logging.INFO)
    # DBOS would add a handler of its own to a logger that has none.
    logging.getLogger("dbos").addHandler(logging.NullHandler())


class ObservingMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if _CLIENTS_ID.fullmatch(offered) else uuid.uuid4().hex
        _request_id.set(request_id)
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
        except asyncio.CancelledError:  # by uvicorn, whose time to shut down is up. Its own answer is a plain 500.
            if status is not None:
                raise
            await problems.respond(_shutting_down().problem)(scope, receive, answer)
        except Exception:
            if status is not None:
                raise  # the server breaks the connection, so that half an answer cannot pass for a whole one
            log.exception("Unexpected error in a request")
            await problems.respond(our_fault(request_id).problem)(scope, receive, answer)
        finally:
            _record(scope, status, time.monotonic() - started)


def _shutting_down() -> GenscoreError:
    detail = "The service is shutting down, and could wait no longer for this request."
    return GenscoreError("unavailable", detail, "Send it again.")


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
