"""The limits on a connection that uvicorn lacks. They act before a token is looked at, so they hold for anyone."""

import asyncio
import resource
import socket
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from genscore.errors import GenscoreError
from genscore_api import problems
from genscore_api.uploads.receiving import LONGEST_SILENCE_SECONDS

MOST_CONNECTIONS = 2000
MOST_HEAD_BYTES = 2**16
MOST_HEADERS = 200
MOST_PIPELINED = 16
_FILES_FOR_EACH_CONNECTION = 2
"""Its socket, and a file that it sends or receives."""
_FILES_FOR_THE_REST = 256
"""The database, the file store and the children."""


def allow_connections() -> int:
    """Raise this process's limit on open files as far as it needs and may. Says how many connections then fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_CONNECTIONS * _FILES_FOR_EACH_CONNECTION
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    spare = max(files - _FILES_FOR_THE_REST, files // 4)
    return min(MOST_CONNECTIONS, spare // _FILES_FOR_EACH_CONNECTION)


class Connection(HttpToolsProtocol):
    """A slow body or a slow job is not its concern, as long as there is room for others."""

    most_connections = MOST_CONNECTIONS
    header_seconds: float = 15
    stalled_seconds: float = 5
    """After this long a silence, an upload gives way to a new connection that would find no room."""
    unread_seconds: float = LONGEST_SILENCE_SECONDS

    _header_timer: asyncio.TimerHandle | None = None
    _head_bytes = 0
    _unparsed_bytes = 0
    """What has come since the parser last handed something over. It keeps a header to itself until that ends."""
    _refusal: GenscoreError | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        has_room = len(self.connections) < self.most_connections or self._make_room()
        super().connection_made(transport)
        self._heard_at = self.loop.time()
        if not has_room:
            self._refuse(_crowded(self.most_connections))
            return
        self._start_header_timer()
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux then drops a client that does not read its answer
            milliseconds = int(1000 * self.unread_seconds)
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_header_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._heard_at = self.loop.time()
        self._unparsed_bytes += len(data)
        if self._is_between_requests:  # any byte stops uvicorn's timer for idle connections, so ours takes over
            self._start_header_timer()
        super().data_received(data)
        if self._unparsed_bytes > MOST_HEAD_BYTES:
            self._refuse(_long_head())

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        if len(self.pipeline) >= MOST_PIPELINED:
            self._stop_parsing(_malformed(f"more than {MOST_PIPELINED} requests wait for their answers"))
        super().on_message_begin()

    def on_url(self, url: bytes) -> None:
        self._count_head(len(url))
        super().on_url(url)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._count_head(len(name) + len(value))
        if len(self.headers) >= MOST_HEADERS:
            self._stop_parsing(_long_head())
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        self._stop_header_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        """uvicorn calls it for whatever stops the parser."""
        self._refuse(self._refusal or _malformed("it is not HTTP/1.1"))

    @property
    def _is_between_requests(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    @property
    def _may_give_way(self) -> bool:
        """Whether nothing is lost by closing it: it is idle, or has stalled in a request that is not accepted yet."""
        if self._is_between_requests:
            return not self.transport.get_write_buffer_size()
        awaits_a_body = self.cycle.more_body and not self.flow.read_paused
        return awaits_a_body and self.loop.time() - self._heard_at > self.stalled_seconds

    def _make_room(self) -> bool:
        """Close the connection that has been silent for longest, so that idle ones cannot lock anyone out."""
        spare = [each for each in self.connections if isinstance(each, Connection) and each._may_give_way]
        if spare:
            quietest = min(spare, key=lambda each: each._heard_at)
            self.connections.discard(quietest)
            quietest.transport.abort()
        return bool(spare)

    def _count_head(self, size: int) -> None:
        self._head_bytes += size
        if self._head_bytes > MOST_HEAD_BYTES:
            self._stop_parsing(_long_head())

    def _stop_parsing(self, refusal: GenscoreError) -> None:
        self._refusal = refusal
        raise refusal

    def _refuse(self, refusal: GenscoreError) -> None:
        """An earlier request that is still open gets no answer, since it would take this one for its own."""
        if self._is_between_requests and not self.transport.is_closing():
            response = problems.respond(refusal.problem, {"Connection": "close"})
            status = f"HTTP/1.1 {response.status_code} {HTTPStatus(response.status_code).phrase}".encode()
            headers = map(b": ".join, response.raw_headers)
            self.transport.write(b"\r\n".join([status, *headers, b"", response.body]))
        self.connections.discard(self)
        self.transport.close()

    def _start_header_timer(self) -> None:
        if self._header_timer is None:
            self._header_timer = self.loop.call_later(self.header_seconds, self.transport.close)

    def _stop_header_timer(self) -> None:
        if self._header_timer:
            self._header_timer.cancel()
            self._header_timer = None


def _crowded(most_connections: int) -> GenscoreError:
    return GenscoreError(
        "unavailable",
        f"The service is answering {most_connections:,} requests, which is its limit.",
        "Try again shortly. With `Prefer: respond-async`, an evaluation needs no connection while it waits.",
    )


def _long_head() -> GenscoreError:
    return GenscoreError(
        "limit_exceeded",
        f"The request's address and headers are past the limit of {MOST_HEAD_BYTES // 2**10} KB "
        f"or {MOST_HEADERS} headers.",
        "Send options in the body. In a browser, delete this host's cookies.",
        status=431,
    )


def _malformed(reason: str) -> GenscoreError:
    hint = "Send one request at a time, to an address that begins with http://."
    return GenscoreError("invalid_request", f"The request cannot be read: {reason}.", hint, status=400)
