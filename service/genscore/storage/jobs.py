"""The record of each job: what was asked, how far it has come, and what came of it."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import Json

from genscore.files import File
from genscore.storage.database import Database, upsert
from genscore.storage.tables import jobs, needed_files
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Progress, Status
from genscore_schemas.problem import Problem

Result = TypeVar("Result", bound=Schema)


class Job(Schema):
    number: int
    """Rises with each job accepted."""
    id: str
    kind: str
    status: Status
    attempts: int
    fingerprint: str
    created_at: datetime
    finished_at: datetime | None
    files: Json[dict[str, list[File]]]
    """By role: model, holdout and so on."""
    options: Json[dict[str, Any]]
    progress: Json[Progress] | None
    problem: Json[Problem] | None
    result: str | None
    """JSON, whose schema depends on the kind."""

    @property
    def finished(self) -> bool:
        return self.finished_at is not None

    def result_as(self, schema: type[Result]) -> Result:
        assert self.result, "only a job that has succeeded has a result"
        return schema.model_validate_json(self.result)


class JobRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, connection: sa.Connection, columns: Mapping[str, object]) -> Job | None:
        """Record a queued job and the files that it needs. None if another job has taken the idempotency key."""
        values = {**columns, "status": "queued", "attempts": 0, "created_at": time.time()}
        insert = upsert(connection, jobs).on_conflict_do_nothing().returning(jobs)
        row = connection.execute(insert, values).mappings().one_or_none()
        if row is None:
            return None
        job = Job.model_validate(row)
        digests = {file.digest for group in job.files.values() for file in group}
        connection.execute(needed_files.insert(), [{"job": job.id, "digest": digest} for digest in digests])
        return job

    def queued(self, connection: sa.Connection) -> int:
        return connection.scalar(sa.select(sa.func.count()).where(jobs.c.status == "queued")) or 0

    def counts(self) -> dict[str, int]:
        """How many jobs have each status."""
        with self._database.transaction() as connection:
            rows = connection.execute(sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status))
            return {row[0]: row[1] for row in rows}

    def find(self, *, limit: int | None = None, before: int | None = None, **equal: str | None) -> list[Job]:
        """Newest first. `equal` holds the wanted values of columns; None stands for any value."""
        query = sa.select(jobs).filter_by(**{column: value for column, value in equal.items() if value is not None})
        if before is not None:
            query = query.where(jobs.c.number < before)
        with self._database.transaction() as connection:
            rows = connection.execute(query.order_by(jobs.c.number.desc()).limit(limit)).mappings().all()
        return [Job.model_validate(row) for row in rows]

    def get(self, job_id: str) -> Job | None:
        return next(iter(self.find(id=job_id)), None)

    def older_than(self, seconds: float, kind: str) -> list[str]:
        query = sa.select(jobs.c.id).where(jobs.c.kind == kind, jobs.c.finished_at < time.time() - seconds)
        with self._database.transaction() as connection:
            return list(connection.scalars(query))

    def delete(self, job_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(jobs.delete().where(jobs.c.id == job_id))
