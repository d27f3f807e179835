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
from genscore.storage.jobs import IS_THE_JOB, Job, change_job, finish
from genscore.storage.tables import jobs, shards
from genscore.studies.briefs import Brief
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Progress
from genscore_schemas.problem import Problem

# An update that changes nothing is the one row lock that both databases have.
_LOCK = jobs.update().where(IS_THE_JOB, jobs.c.finished_at.is_(None)).values(lease=jobs.c.lease)
_LOCK_AND_READ = _LOCK.returning(jobs)
_LOCK_IF_LEASED = _LOCK.where(jobs.c.lease == sa.bindparam("held"))
_IS_CUT = sa.select(sa.exists().where(shards.c.job == sa.bindparam("job")))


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
    brief: Callable[[Any], Brief | None] = lambda _: None
    """Takes the result, outside any transaction."""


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
        with self._database.transaction(synced=False) as connection:
            # The lock comes first, so that the next statement sees the shards of an attempt that is just committing.
            job = self._lock_job(connection)
            if job is None or connection.scalar(_IS_CUT, {"job": self.job_id}):
                return None
            count = job.attempts + 1
            self._change_job(connection, status="running", attempts=count, lease=self._lease, turn=None, progress=None)
        self.count = count
        return job

    def hand_back(self) -> None:
        """End the attempt without counting it, since the job was not at fault."""
        with self.fenced(synced=False) as connection:
            self._change_job(connection, status="queued", attempts=self.count - 1, lease=None, progress=None)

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
            brief = conclusion.brief(result)
            with self.fenced() as connection:
                recorded = conclusion.record(connection)
                if recorded == expected:
                    finish(connection, self.job_id, result, brief=brief)
                    conclusion.follow(connection, result)
                    break
                connection.rollback()  # another job finished meanwhile, so this result is out of date
                expected = recorded
        self.has_succeeded = True

    def fail(self, problem: Problem) -> None:
        with self.fenced() as connection:
            finish(connection, self.job_id, problem=problem)

    @contextmanager
    def fenced(self, *, synced: bool = True) -> Iterator[sa.Connection]:
        """A transaction in which this attempt holds the lease, and the job's row is locked."""
        with self._database.transaction(synced=synced) as connection:
            if not self._holds_lease(connection):
                raise LeaseLostError
            yield connection

    def _holds_lease(self, connection: sa.Connection) -> bool:
        return bool(connection.execute(_LOCK_IF_LEASED, {"job": self.job_id, "held": self._lease}).rowcount)

    def _lock_job(self, connection: sa.Connection) -> Job | None:
        """The job, if it is unfinished."""
        row = connection.execute(_LOCK_AND_READ, {"job": self.job_id}).mappings().one_or_none()
        return Job.model_validate(row) if row else None

    def _change_job(self, connection: sa.Connection, **values: object) -> None:
        change_job(connection, self.job_id, **values)

    def _store_progress(self, connection: sa.Connection, progress: Progress | None) -> None:
        self._change_job(connection, progress=progress and progress.model_dump_json())
