"""Connections to SQLite or PostgreSQL. What differs between the two stays in this file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from genscore.errors import GenscoreError
from genscore.settings import Settings
from genscore.storage.outages import outage_of

_FAILURES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
_POOL = {"pool_size": 8, "max_overflow": 8, "pool_timeout": 30, "pool_use_lifo": True}
# Notice within seconds a server that has vanished without closing its connections. The URL can override these.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "application_name": "genscore",
}


class Database:
    def __init__(self, settings: Settings) -> None:
        self.is_postgres = settings.database_url is not None
        if settings.database_url:
            self._synced = self.engine = _postgres(settings.database_url.get_secret_value())
        else:
            path = settings.data_dir / "genscore.sqlite"
            self._synced, self.engine = _sqlite(path, "FULL"), _sqlite(path, "NORMAL")

    @contextmanager
    def transaction(self, *, synced: bool = True) -> Iterator[sa.Connection]:
        """Commits on leaving. Bookkeeping that a power cut may safely undo need not wait to be `synced`."""
        with outage_of("database", *_FAILURES), (self._synced if synced else self.engine).begin() as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()
        self._synced.dispose()

    def migrate(self) -> None:
        """Bring the tables up to date, one process at a time."""
        with self.transaction() as connection:
            connection.exec_driver_sql(
                "SELECT pg_advisory_xact_lock(hashtext('genscore'))" if self.is_postgres else "BEGIN IMMEDIATE"
            )
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "genscore.storage:migrations")
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise GenscoreError(
                    "invalid_request",
                    f"The database belongs to a newer genscore, or to another program: {error}.",
                    "Upgrade genscore, or give it a database of its own.",
                ) from None


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what to do on a conflict."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def _postgres(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address).set(drivername="postgresql+psycopg")
    except (sa.exc.ArgumentError, ValueError):
        raise GenscoreError(
            "invalid_request", "GENSCORE_DATABASE_URL is not a URL.", "Write postgresql://user:password@host:port/name."
        ) from None
    return sa.create_engine(url.set(query={**_POSTGRES_DEFAULTS, **url.query}), pool_pre_ping=True, **_POOL)


def _sqlite(path: Path, synchronous: str) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, **_POOL)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous={synchronous}; PRAGMA foreign_keys=ON")

    return engine
