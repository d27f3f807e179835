"""Run the service until a signal stops it."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.jobs.service import Service
from genscore.settings import MB, Settings, load_settings
from genscore_api import mlflow
from genscore_api.access import Access, is_loopback
from genscore_api.app import create_app
from genscore_api.connections import Connection, allow_connections
from genscore_api.observing import configure_logs

log = logging.getLogger(__name__)

_BLOCKING_THREADS = 32
_SECONDS_TO_ANSWER = 5


def serve(host: str, port: int, allow_anonymous: bool) -> None:
    """Answer HTTP, and run jobs unless GENSCORE_SLOTS is 0."""
    settings = load_settings()
    loopback_only = not settings.tokens and not allow_anonymous
    if loopback_only and not is_loopback(host):
        raise GenscoreError(
            "invalid_request",
            f"Anyone who can reach {host} could use the service, since it has no tokens.",
            "Set GENSCORE_TOKENS, or add --allow-anonymous if something else guards the port.",
        )
    if settings.slots and not is_loopback(host):
        sandbox.require_guards(settings.device, settings.without_guards)
    Connection.most_connections = allow_connections()
    with _bind(host, port) as listener, _running(settings) as (service, stop):
        config = uvicorn.Config(
            create_app(service, Access(service, loopback_only=loopback_only)),
            lifespan="off",
            http=Connection,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than clients and proxies keep theirs, so it is never we who close first
            timeout_graceful_shutdown=int(settings.drain_seconds) + _SECONDS_TO_ANSWER,
        )
        address = f"[{host}]" if ":" in host else host
        facts = {"most_connections": Connection.most_connections}
        log.info("Listening on http://%s:%d", address, listener.getsockname()[1], extra=facts)
        _Server(config, service, stop).run([listener])


def work() -> None:
    """Run jobs that other processes accept."""
    settings = load_settings()
    if not settings.slots:
        raise GenscoreError("invalid_request", "GENSCORE_SLOTS is 0, so a worker would do nothing.", "Unset it.")
    sandbox.require_guards(settings.device, settings.without_guards)
    with _running(settings) as (service, stop):
        stop.wait()
        service.drain()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, stop: threading.Event) -> None:
        super().__init__(config)
        self._service, self._stop = service, stop

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_BLOCKING_THREADS, "request"))
        # glibc keeps freed memory up to twice the largest block yet freed, so this keeps uploads' buffers: mallopt(3).
        bytes(8 * MB)
        await super().startup(sockets)
        if self._stop.is_set():  # the signal came before uvicorn began to listen for it
            self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Side by side, since open requests wait for the jobs."""
        await asyncio.gather(super().shutdown(sockets), asyncio.to_thread(self._service.drain))


@contextmanager
def _running(settings: Settings) -> Iterator[tuple[Service, threading.Event]]:
    """A started service, and an event that SIGTERM or SIGINT sets."""
    configure_logs()
    service, stop = Service(settings), threading.Event()
    mlflow.connect(service)
    service.start()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    gc.freeze()  # a full collection would otherwise pause some request to walk every imported module
    try:
        yield service, stop
    finally:
        service.close()
        _exit_soon()


def _exit_soon() -> None:
    """Python waits at exit for DBOS's threads, and those retry an unreachable database for ever."""
    timer = threading.Timer(_SECONDS_TO_ANSWER, os._exit, [1])
    timer.daemon = True
    timer.start()


def _bind(host: str, port: int) -> socket.socket:
    """Before anything else starts, so that a port in use is a plain refusal."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise GenscoreError(
            "invalid_request",
            f"The service cannot listen on {host}:{port}: {error}.",
            "Choose another --port or --host.",
        ) from None
