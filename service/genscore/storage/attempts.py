"""The worker's side of a job's record: an attempt starts, makes progress, and succeeds, fails or is handed back."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from genscore.storage.database import Database
from genscore.storage.jobs import Job
from genscore.storage.tables import jobs, needed_files
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Progress
from genscore_schemas.problem import Problem

_UNFINISHED = jobs.c.status.in_([sa.literal(status) for status in ("queued", "running")])


@dataclass(frozen=True)
class Conclusion:
    """How to get a job's result, which may depend on what the database holds, such as a holdout's count of uses."""

    build: Callable[[Any], Schema]
    """Takes what `record` returns. It may be slow, so it runs outside any transaction."""
    record: Callable[[sa.Connection], Any] = lambda _: None
    """Runs in the transaction that stores the result."""


class Attempts:
    """Every change is safe to repeat, and a finished job never changes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, job_id: str) -> Job | None:
        """Count an attempt. None if the job is finished or deleted."""
        return self._note(job_id, status="running", attempts=jobs.c.attempts + 1, progress=None)

    def hand_back(self, job_id: str) -> None:
        """End the attempt without counting it, since the job was not at fault."""
        self._note(job_id, status="queued", attempts=jobs.c.attempts - 1, progress=None)

    def note_progress(self, job_id: str, progress: Progress | None) -> bool:
        """Store the progress, and say whether the job is still wanted."""
        return self._note(job_id, progress=progress.model_dump_json() if progress else None) is not None

    def succeed(self, job_id: str, conclusion: Conclusion) -> bool:
        """Store the result. False if the job was finished or deleted already."""
        with self._database.transaction() as connection:
            expected = conclusion.record(connection)
            connection.rollback()
        while True:
            result = conclusion.build(expected).model_dump_json()
            with self._database.transaction() as connection:
                if not _finish(connection, job_id, status="succeeded", result=result):
                    return False
                recorded = conclusion.record(connection)
                if recorded == expected:
                    return True
                connection.rollback()  # another job finished meanwhile, so this result is out of date
                expected = recorded

    def fail(self, job_id: str, problem: Problem) -> None:
        with self._database.transaction() as connection:
            _finish(connection, job_id, status="failed", problem=problem.model_dump_json())

    def _note(self, job_id: str, **values: object) -> Job | None:
        with self._database.transaction(synced=False) as connection:
            row = connection.execute(_unfinished(job_id).values(values).returning(jobs)).mappings().one_or_none()
        return Job.model_validate(row) if row else None


def _unfinished(job_id: str) -> sa.Update:
    return jobs.update().where(jobs.c.id == job_id, _UNFINISHED)


def _finish(connection: sa.Connection, job_id: str, **values: object) -> bool:
    changed = connection.execute(_unfinished(job_id), {**values, "finished_at": time.time(), "progress": None}).rowcount
    connection.execute(needed_files.delete().where(needed_files.c.job == job_id))
    return changed > 0
