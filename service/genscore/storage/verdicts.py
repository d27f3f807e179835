"""The statements of passes and waivers, and the revocations of models. Both outlive their evaluations and policies."""

import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import Json

from genscore.contract.history import Standing
from genscore.files import File, companion_name, model_digest
from genscore.policies.champions import OwnOptions
from genscore.policies.statements import statement
from genscore.storage import audit
from genscore.storage.jobs import FILES_BY_ROLE, Job
from genscore.storage.policies import Contender, PolicyRecords, lock_policies
from genscore.storage.tables import jobs, revocations, statements
from genscore_schemas.base import Schema
from genscore_schemas.policy import Overruling
from genscore_schemas.report import Report
from genscore_schemas.teams import Action


class StoredStatement(Schema):
    evaluation: str
    policy: str
    files: Json[list[File]]
    """The model's."""
    statement: str
    """JSON, in the very bytes that are signed."""


class Revocation(Schema):
    policy: str
    contents: Json[set[str]]
    """The digests of its graph and its weights."""
    overruling: Json[Overruling]


def covering(revoked: Sequence[Revocation], policy: str, files: Sequence[File]) -> Overruling | None:
    """The revocation of the model with these files."""
    contents = _contents(files)
    return next((each.overruling for each in revoked if each.policy == policy and each.contents <= contents), None)


def _contents(files: Sequence[File]) -> set[str]:
    """Of the graph and its weights. Renaming a file, or changing the config.json, makes no other model."""
    own = {file.digest for file in files if file.bytes and not companion_name(file.name)}
    return own or {file.digest for file in files}


class VerdictRecords:
    """One project's, within one transaction. Whoever adds to them holds `lock_policies`."""

    def __init__(self, connection: sa.Connection, project: str) -> None:
        self._connection, self._project = connection, project

    def of_evaluation(self, evaluation: str) -> StoredStatement | None:
        return self._newest(statements.c.evaluation == evaluation)

    def of_model(self, policy: str, digest: str) -> StoredStatement | None:
        """By the model's digest, or else by its graph file's: that graph with a config.json is another model."""
        ours = statements.c.policy == policy
        return self._newest(ours, statements.c.model == digest) or self._newest(ours, statements.c.graph == digest)

    def waivers(self, evaluations: Collection[str]) -> dict[str, Overruling]:
        query = sa.select(statements.c.evaluation, statements.c.waiver).where(statements.c.evaluation.in_(evaluations))
        rows = self._connection.execute(query.where(statements.c.waiver.is_not(None)))
        return {row.evaluation: Overruling.model_validate_json(row.waiver) for row in rows}

    def revocations(self, policies: Collection[str]) -> list[Revocation]:
        query = sa.select(revocations).where(revocations.c.project == self._project, revocations.c.policy.in_(policies))
        return [Revocation.model_validate(row) for row in self._connection.execute(query).mappings()]

    def revocation_of(self, policy: str, files: Sequence[File]) -> Overruling | None:
        return covering(self.revocations([policy]), policy, files)

    def attest(self, job: Job, report: Report, ended_at: datetime, waiver: Overruling | None = None) -> None:
        assert job.terms
        policy, model = job.terms.policy, job.files["model"]
        said = statement(job.project, policy, job.id, ended_at, job.files, job.options, report, waiver)
        row = {
            "project": self._project,
            "policy": policy.name,
            "evaluation": job.id,
            "model": model_digest(model),
            "graph": report.model.graph,
            "files": json.dumps([file.model_dump() for file in model]),
            "statement": said.model_dump_json(exclude_none=True),
            "waiver": waiver and waiver.model_dump_json(),
        }
        self._connection.execute(statements.insert(), row)
        if waiver:
            self._audit("waived", policy.name, job.id, model, waiver)

    def revoke(self, policy: str, evaluation: str, files: Sequence[File], overruling: Overruling) -> None:
        row = {
            "project": self._project,
            "policy": policy,
            "model": model_digest(files),
            "contents": json.dumps(sorted(_contents(files))),
            "overruling": overruling.model_dump_json(),
        }
        self._connection.execute(revocations.insert(), row)
        self._fail_evaluations(policy, files)
        self._audit("revoked", policy, evaluation, files, overruling)

    def _fail_evaluations(self, policy: str, revoked: Sequence[File]) -> None:
        """So that no search for passes finds the model. The reports and the audit trail keep what was decided then."""
        judged = sa.select(jobs.c.id, jobs.c.files).where(jobs.c.project == self._project, jobs.c.policy == policy)
        rows = self._connection.execute(judged.where(jobs.c.verdict != "fail"))
        contents = _contents(revoked)
        ids = [row.id for row in rows if contents <= _contents(FILES_BY_ROLE.validate_json(row.files)["model"])]
        self._connection.execute(jobs.update().where(jobs.c.id.in_(ids)).values(verdict="fail"))

    def _newest(self, *conditions: sa.ColumnElement[bool]) -> StoredStatement | None:
        query = sa.select(statements).where(statements.c.project == self._project, *conditions)
        row = self._connection.execute(query.order_by(statements.c.number.desc()).limit(1)).mappings().first()
        return StoredStatement.model_validate(row) if row else None

    def _audit(self, action: Action, policy: str, evaluation: str, files: Sequence[File], why: Overruling) -> None:
        facts = {"policy": policy, "evaluation": evaluation, "model": model_digest(files), "reason": why.reason}
        audit.record(self._connection, self._project, why.token, action, **facts)


def standing(connection: sa.Connection, job: Job) -> Standing | None:
    """What the job's policy, if it has one, adds to its gate. It stays true until the transaction ends."""
    if job.terms is None:
        return None
    lock_policies(connection, job.project)
    revocation = VerdictRecords(connection, job.project).revocation_of(job.terms.policy.name, job.files["model"])
    return Standing(revoked_for=revocation.reason if revocation else None, uncompared=job.terms.uncompared)


def record_pass(connection: sa.Connection, job: Job, report: Report) -> None:
    """Attest a pass under a policy, and promote it if the policy says so. Call it after `standing`."""
    terms = job.terms
    if terms is None or report.gate is None or report.gate.verdict != "pass":
        return
    VerdictRecords(connection, job.project).attest(job, report, datetime.now(UTC))
    records, name = PolicyRecords(connection, job.project, job.token), terms.policy.name
    now = records.get(name) if terms.promotes else None
    if now and (now.version, now.reign) == (terms.policy.version, terms.champion):
        records.enthrone(name, records.begin_reign(name, contender_of(job, report)))


def contender_of(job: Job, report: Report) -> Contender:
    options = OwnOptions.among(job.options, report.holdout.digest, report)
    return Contender(files=job.files["model"], options=options, evaluation=job.id)
