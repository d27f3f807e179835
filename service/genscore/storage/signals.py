"""Wake whoever waits for something: in this process, and through PostgreSQL in the others.

A signal only saves time. It may be lost or repeated, so listeners also look at the database now and then.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, cast

import psycopg
import sqlalchemy as sa

from genscore.errors import GenscoreError
from genscore.storage.database import FAILURES, Database

log = logging.getLogger(__name__)
_CHANNEL = "genscore"


class Signals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[object, tuple[str, Callable[[], object]]] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        if database.is_postgres:
            threading.Thread(target=self._relay, name="signals", daemon=True).start()

    @contextmanager
    def listening(self, topic: str, callback: Callable[[], object]) -> Iterator[None]:
        """`callback` runs in the sender's thread, so it must not block."""
        key = object()
        with self._lock:
            self._listeners[key] = (topic, callback)
        try:
            yield
        finally:
            with self._lock:
                del self._listeners[key]

    def send(self, topic: str) -> None:
        self._deliver(topic)
        if self._database.is_postgres:
            with suppress(GenscoreError), self._database.transaction() as connection:
                connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, topic)))

    def close(self) -> None:
        self._closed.set()

    def _deliver(self, topic: str) -> None:
        with self._lock:
            for wanted, callback in self._listeners.values():
                if wanted == topic:
                    callback()

    def _relay(self) -> None:
        while not self._closed.is_set():
            try:
                self._listen()
            except (psycopg.Error, *FAILURES) as error:
                log.warning("Not listening to the database: %s", getattr(error, "orig", error))
                self._closed.wait(1)

    def _listen(self) -> None:
        """On a connection that the engine makes, since only the engine knows how to read the URL."""
        pooled = self._database.engine.raw_connection()
        connection = cast(psycopg.Connection[Any], pooled.driver_connection)
        pooled.detach()
        with closing(connection):
            connection.autocommit = True
            connection.execute(f"LISTEN {_CHANNEL}")
            while not self._closed.is_set():
                for notice in connection.notifies(timeout=5):
                    self._deliver(notice.payload)
