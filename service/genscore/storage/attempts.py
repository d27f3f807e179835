"""The worker's side of a job's record: an attempt starts, makes progress, and succeeds, fails or is handed back.

Each attempt takes the job's lease, and can change the record only while it holds that. So a worker that was paused
and replaced is fenced off when it wakes.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from genscore.storage.database import Database
from genscore.storage.jobs import Job, finish
from genscore.storage.tables import jobs, shards
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Progress
from genscore_schemas.problem import Problem


class LeaseLostError(Exception):
    """Another attempt has taken over, or the job has been finished or deleted."""


@dataclass(frozen=True)
class Conclusion:
    """How to get a job's result, which may depend on what the database holds, such as a holdout's count of uses."""

    build: Callable[[Any], Schema]
    """Takes what `record` returns. It may be slow, so it runs outside any transaction."""
    record: Callable[[sa.Connection], Any] = lambda _: None
    """Runs in the transaction that stores the result."""
    prepare: Callable[[sa.Connection], None] = lambda _: None
    """Runs once before `record`, which is tried several times. What it writes stays, even if the job then fails."""
    follow: Callable[[sa.Connection, Any], None] = lambda *_: None
    """Takes the result, once, in the transaction that stores it."""


class Attempt:
    """One try at a job. Once it has started, its methods raise `LeaseLostError` if it no longer counts."""

    def __init__(self, database: Database, job_id: str) -> None:
        self.job_id = job_id
        self.count = 0
        """How many attempts have been made, this one included. It is 0 until this one has started."""
        self.has_succeeded = False
        """Whether it has stored the job's result."""
        self._database, self._lease = database, uuid.uuid4().hex

    def start(self) -> Job | None:
        """Take the lease. None if there is nothing to do: the job is finished, deleted or cut into shards."""
        is_cut = sa.exists().where(shards.c.job == self.job_id)
        with self._database.transaction(synced=False) as connection:
            # The lock comes first, so that the next statement sees the shards of an attempt that is just committing.
            job = self._lock_job(connection)
            if job is None or connection.scalar(sa.select(is_cut)):
                return None
            count = job.attempts + 1
            self._change_job(connection, status="running", attempts=count, lease=self._lease, turn=None, progress=None)
        self.count = count
        return job

    def hand_back(self) -> None:
        """End the attempt without counting it, since the job was not at fault."""
        with self.fenced(synced=False) as connection:
            self._change_job(connection, status="queued", attempts=jobs.c.attempts - 1, lease=None, progress=None)

    def note_progress(self, progress: Progress | None) -> None:
        with self.fenced(synced=False) as connection:
            self._store_progress(connection, progress)

    def succeed(self, conclusion: Conclusion) -> None:
        with self.fenced(synced=False) as connection:
            conclusion.prepare(connection)
            with connection.begin_nested() as trial:
                expected = conclusion.record(connection)
                trial.rollback()
        while True:
            result = conclusion.build(expected)
            with self.fenced() as connection:
                recorded = conclusion.record(connection)
                if recorded == expected:
                    self._finish(connection, result=result)
                    conclusion.follow(connection, result)
                    break
                connection.rollback()  # another job finished meanwhile, so this result is out of date
                expected = recorded
        self.has_succeeded = True

    def fail(self, problem: Problem) -> None:
        with self.fenced() as connection:
            self._finish(connection, problem=problem)

    @contextmanager
    def fenced(self, *, synced: bool = True) -> Iterator[sa.Connection]:
        """A transaction in which this attempt holds the lease, and the job's row is locked."""
        with self._database.transaction(synced=synced) as connection:
            if not self._holds_lease(connection):
                raise LeaseLostError
            yield connection

    def _holds_lease(self, connection: sa.Connection) -> bool:
        return self._lock_job(connection, jobs.c.lease == self._lease) is not None

    def _lock_job(self, connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Job | None:
        """The job, if it is unfinished. An update that changes nothing is the one row lock that both databases have."""
        lock = jobs.update().where(jobs.c.id == self.job_id, jobs.c.finished_at.is_(None), *conditions)
        row = connection.execute(lock.values(lease=jobs.c.lease).returning(jobs)).mappings().one_or_none()
        return Job.model_validate(row) if row else None

    def _change_job(self, connection: sa.Connection, **values: object) -> None:
        connection.execute(jobs.update().where(jobs.c.id == self.job_id).values(values))

    def _store_progress(self, connection: sa.Connection, progress: Progress | None) -> None:
        self._change_job(connection, progress=progress and progress.model_dump_json())

    def _finish(self, connection: sa.Connection, result: Schema | None = None, problem: Problem | None = None) -> None:
        self._change_job(connection, lease=None, turn=None)
        finish(connection, self.job_id, result, problem)
