"""Connections to SQLite or PostgreSQL. What differs between the two stays in this file."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.dialects import postgresql, sqlite

from genscore.errors import GenscoreError, UnavailableError
from genscore.settings import Settings
from genscore.storage.outages import outage_of, waiting_for
from genscore.storage.reserve import Reserve

FAILURES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
_POOL = {"pool_size": 8, "max_overflow": 8, "pool_timeout": 30, "pool_use_lifo": True}
# Notice within seconds a server that has vanished without closing its connections. The URL can override these.
_POSTGRES_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "application_name": "genscore",
}
# The server ends the transaction of a paused process before those that wait for its locks give up.
_POSTGRES_TIMEOUTS = {"idle_in_transaction_session_timeout": "10s", "lock_timeout": "15s"}
# libpq gives no error code for a failed connection. These are the failures that waiting cannot mend.
_MISCONFIGURED = re.compile(r"authentication failed|no password supplied|does not exist|pg_hba.conf|invalid ")


class Database:
    def __init__(self, settings: Settings) -> None:
        self.is_postgres = settings.database_url is not None
        self._reserve = Reserve(settings.data_dir)
        if settings.database_url:
            self._synced = self.engine = _postgres(settings.database_url.get_secret_value())
        else:
            path = settings.data_dir / "genscore.sqlite"
            self._synced, self.engine = _sqlite(path, "FULL"), _sqlite(path, "NORMAL")

    @contextmanager
    def transaction(self, *, synced: bool = True, freeing: bool = False) -> Iterator[sa.Connection]:
        """Commits on leaving. Bookkeeping that a power cut may safely undo need not wait to be `synced`.

        One that is `freeing` space works on a full disk too, where SQLite needs room to write down the deletion.
        """
        if freeing and not self.is_postgres:
            self._reserve.make_room()
        with outage_of("database", *FAILURES), (self._synced if synced else self.engine).begin() as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()
        self._synced.dispose()

    def migrate(self) -> None:
        """Bring the tables up to date, one process at a time. If PostgreSQL is down, wait for it."""
        if self.is_postgres:
            waiting_for("database")(self._migrate_postgres)
        else:
            with self.transaction() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _upgrade(connection)

    def _migrate_postgres(self) -> None:
        try:
            with rights_checked(), self.transaction() as connection:
                _prepare_postgres(connection)
                _upgrade(connection)
        except UnavailableError as error:
            if _MISCONFIGURED.search(str(error.__cause__)):
                raise GenscoreError(
                    "invalid_request",
                    "PostgreSQL does not accept GENSCORE_DATABASE_URL. The log line above has its reason.",
                    "Check the user, the password and the parameters, and create the database first.",
                ) from None
            raise


@contextmanager
def rights_checked() -> Iterator[None]:
    """Turn PostgreSQL's refusal to create something into one that says which rights the service needs."""
    try:
        yield
    except sa.exc.ProgrammingError as error:
        if not isinstance(error.orig, psycopg.errors.InsufficientPrivilege):
            raise
        raise GenscoreError(
            "invalid_request",
            f"The user of GENSCORE_DATABASE_URL lacks a right: {error.orig.diag.message_primary}.",
            "Make it the database's owner, or grant it CREATE on the database and on the schema public.",
        ) from None


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what to do on a conflict."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def built_once(build: Callable[[sa.Connection], sa.Executable]) -> Callable[[sa.Connection], sa.Executable]:
    """For an `upsert` that every job sends. Building a statement takes several times as long as running it.

    For that reason the other statements of every job are constants, with bound parameters.
    """
    by_dialect: dict[str, sa.Executable] = {}

    def statement(connection: sa.Connection) -> sa.Executable:
        if connection.dialect.name not in by_dialect:
            by_dialect[connection.dialect.name] = build(connection)
        return by_dialect[connection.dialect.name]

    return statement


def _prepare_postgres(connection: sa.Connection) -> None:
    for timeout in _POSTGRES_TIMEOUTS:  # a migration takes as long as it takes
        connection.exec_driver_sql(f"SET LOCAL {timeout} = 0")
    connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('genscore'))")
    if connection.scalar(sa.text("SELECT to_regnamespace('dbos')")) is None:
        connection.exec_driver_sql("CREATE SCHEMA dbos")  # DBOS would meet a missing right with a traceback


def _upgrade(connection: sa.Connection) -> None:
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


def _postgres(address: str) -> sa.Engine:
    try:
        url = _postgres_url(address)
        engine = sa.create_engine(url.set(query={**_POSTGRES_DEFAULTS, **url.query}), pool_pre_ping=True, **_POOL)
    except (sa.exc.ArgumentError, psycopg.ProgrammingError):
        raise GenscoreError(
            "invalid_request", "GENSCORE_DATABASE_URL is not a URL.", "Write postgresql://user:password@host:port/name."
        ) from None

    @sa.event.listens_for(engine, "connect")
    def set_timeouts(connection: psycopg.Connection[Any], _: object) -> None:
        """A timeout that the server, the role or the URL has set stays as it is."""
        for name, value in _POSTGRES_TIMEOUTS.items():
            connection.execute("SELECT set_config(%s, %s, false) WHERE current_setting(%s) = '0'", [name, value, name])
        connection.commit()

    return engine


def _postgres_url(address: str) -> sa.URL:
    driver = "postgresql+psycopg"
    try:
        return sa.make_url(address).set(drivername=driver)
    except ValueError:  # libpq's form for several hosts, `one:5432,two:5432`, which SQLAlchemy takes only as a query
        parts = {name: str(value) for name, value in conninfo_to_dict(address).items()}
    user, password, name = (parts.pop(key, None) for key in ("user", "password", "dbname"))
    return sa.URL.create(driver, user, password, database=name, query=parts)


def _sqlite(path: Path, synchronous: str) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(url, connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"}, **_POOL)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous={synchronous}; PRAGMA foreign_keys=ON")

    return engine
