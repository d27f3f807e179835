"""The record of each job: what was asked, how far it has come, and what came of it."""

import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import Json, TypeAdapter

from genscore.files import File, model_digest
from genscore.policies.rules import Terms
from genscore.storage import audit, queries
from genscore.storage.database import Database, built_once, upsert
from genscore.storage.searching import folded, tidied
from genscore.storage.tables import job_tags, jobs, needed_files, policies, reigns, results
from genscore.studies.briefs import Brief
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import EvaluationQuery, Progress, Status
from genscore_schemas.gate import Verdict
from genscore_schemas.problem import Problem
from genscore_schemas.report import Report
from genscore_schemas.teams import Action

EVALUATION = "evaluation"
"""The kind of job that clients can list, and that the audit trail records."""

Result = TypeVar("Result", bound=Schema)
_AUDITED = jobs.c["id", "project", "token", "kind", "files", "policy", "options", "verdict"]
FILES_BY_ROLE = TypeAdapter(dict[str, list[File]])
IS_THE_JOB = jobs.c.id == sa.bindparam("job")
_WITH_RESULTS = sa.select(jobs, results.c.result).outerjoin_from(jobs, results)
_BY_ID = _WITH_RESULTS.where(IS_THE_JOB)
_BY_KEY = _WITH_RESULTS.where(jobs.c.idempotency_key == sa.bindparam("key"))
_QUEUED = sa.select(sa.func.count()).where(jobs.c.status == "queued", jobs.c.project == sa.bindparam("project"))
_CHANGE = jobs.update().where(IS_THE_JOB)
_FINISH = _CHANGE.where(jobs.c.finished_at.is_(None)).returning(*_AUDITED)
_ADD_RESULT = results.insert()
_NEED_FILES = needed_files.insert()
_RELEASE_FILES = needed_files.delete().where(needed_files.c.job == sa.bindparam("job"))


class Job(Schema):
    number: int
    """Rises with each job accepted."""
    id: str
    project: str
    token: str | None
    kind: str
    status: Status
    attempts: int
    fingerprint: str
    created_at: datetime
    finished_at: datetime | None
    verdict: Verdict | None
    files: Json[dict[str, list[File]]]
    """By role: model, holdout and so on."""
    options: Json[dict[str, Any]]
    terms: Json[Terms] | None
    """None without a policy."""
    progress: Json[Progress] | None
    problem: Json[Problem] | None
    brief: Json[Brief] | None
    """Of an evaluation that has succeeded. One from an earlier storage format has none until it is first shown."""
    result: str | None = None
    """JSON, whose schema depends on the kind. A brief page leaves it out."""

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
        row = connection.execute(_add(connection), values).mappings().one_or_none()
        if row is None:
            return None
        job = Job.model_validate(row)
        digests = {file.digest for group in job.files.values() for file in group}
        connection.execute(_NEED_FILES, [{"job": job.id, "digest": digest} for digest in digests])
        if tags := set(map(tidied, job.options.get("tags", []))):
            connection.execute(job_tags.insert(), [{"job": job.id, "tag": tag} for tag in tags])
        return job

    def queued(self, connection: sa.Connection, project: str) -> int:
        count: int = connection.execute(_QUEUED, {"project": project}).scalar_one()
        return count

    def counts(self) -> dict[str, int]:
        """How many jobs have each status."""
        with self._database.transaction() as connection:
            rows = connection.execute(sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status))
            return {row[0]: row[1] for row in rows}

    def get(self, job_id: str) -> Job | None:
        return self._one(_BY_ID, job=job_id)

    def with_key(self, idempotency_key: str) -> Job | None:
        return self._one(_BY_KEY, key=idempotency_key)

    def page(self, project: str, query: EvaluationQuery, only_policies: bool = False) -> tuple[list[Job], str | None]:
        """A page of the project's evaluations that fit the query, and the cursor of the next page."""
        listed = sa.select(jobs) if query.brief else _WITH_RESULTS
        with self._database.transaction() as connection:
            rows, cursor = queries.page(connection, listed.where(_fitting(project, query, only_policies)), query)
        return [Job.model_validate(row) for row in rows], cursor

    def total(self, project: str, query: EvaluationQuery, only_policies: bool) -> int:
        with self._database.transaction() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(_fitting(project, query, only_policies))) or 0

    def keep_brief(self, job_id: str, brief: Brief) -> None:
        with self._database.transaction(synced=False) as connection:
            change_job(connection, job_id, brief=brief.model_dump_json())

    def older_than(self, seconds: float, kind: str) -> list[str]:
        """Without the passes of the champions, which a pipeline that runs again is answered with."""
        reigning = sa.exists().where(
            reigns.c.evaluation == jobs.c.id, policies.c.reign == reigns.c.number, policies.c.in_force
        )
        query = sa.select(jobs.c.id).where(jobs.c.kind == kind, jobs.c.finished_at < time.time() - seconds, ~reigning)
        with self._database.transaction() as connection:
            return list(connection.scalars(query))

    def delete(self, job_id: str, token: str | None, action: Action) -> None:
        with self._database.transaction(freeing=True) as connection:
            row = connection.execute(jobs.delete().where(jobs.c.id == job_id).returning(*_AUDITED)).one_or_none()
            if row:
                _audit(connection, row, token, action)

    def _one(self, query: sa.Executable, **parameters: str) -> Job | None:
        with self._database.transaction() as connection:
            row = connection.execute(query, parameters).mappings().one_or_none()
        return Job.model_validate(row) if row else None


def change_job(connection: sa.Connection, job_id: str, **values: object) -> None:
    connection.execute(_CHANGE, {"job": job_id, **values})


def finish(
    connection: sa.Connection,
    job_id: str,
    result: Schema | None = None,
    problem: Problem | None = None,
    brief: Brief | None = None,
) -> bool:
    """Store the job's result or its problem, and let go of its files. False if it was finished or deleted already."""
    values = {
        "status": "failed" if problem else "succeeded",
        "finished_at": time.time(),
        "progress": None,
        "lease": None,
        "turn": None,
        "brief": brief.model_dump_json() if brief else None,
        "problem": problem.model_dump_json() if problem else None,
        "verdict": result.gate.verdict if isinstance(result, Report) and result.gate else None,
    }
    row = connection.execute(_FINISH, {"job": job_id, **values}).one_or_none()
    if row is None:
        return False
    if result:
        connection.execute(_ADD_RESULT, {"job": job_id, "result": result.model_dump_json()})
    connection.execute(_RELEASE_FILES, {"job": job_id})
    _audit(connection, row, row.token, "failed" if problem else "evaluated")
    return True


def _fitting(project: str, query: EvaluationQuery, only_policies: bool) -> sa.ColumnElement[bool]:
    equal = query.model_dump(include={"model", "holdout", "status", "verdict", "policy"}, exclude_none=True)
    conditions = [jobs.c[column] == value for column, value in equal.items()]
    if only_policies:
        conditions.append(jobs.c.policy.is_not(None))
    if query.name is not None:
        conditions.append(jobs.c.name == tidied(query.name))
    if query.tag is not None:
        conditions.append(jobs.c.id.in_(sa.select(job_tags.c.job).where(job_tags.c.tag == tidied(query.tag))))
    conditions += [jobs.c.search.contains(word, autoescape=True) for word in folded(query.q or "").split()]
    return sa.and_(jobs.c.project == project, jobs.c.kind == EVALUATION, *conditions)


@built_once
def _add(connection: sa.Connection) -> sa.Executable:
    return upsert(connection, jobs).on_conflict_do_nothing().returning(jobs)


def _audit(connection: sa.Connection, job: sa.Row[Any], token: str | None, action: Action) -> None:
    if job.kind == EVALUATION:
        files = FILES_BY_ROLE.validate_json(job.files)
        digests = {role: model_digest(group) for role, group in files.items() if role in audit.ROLES}
        facts = {"evaluation": job.id, "policy": job.policy, "options": job.options, "verdict": job.verdict}
        audit.record(connection, job.project, token, action, **facts, **digests)
