"""The versions of each policy, and the reigns of its champions. Whoever changes either holds `lock_policies`."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import Json
from pydantic_core import to_json

from genscore.files import File, model_digest
from genscore.policies.champions import OwnOptions
from genscore.policies.rules import Rules
from genscore.storage import audit
from genscore.storage.queries import lock
from genscore.storage.tables import policies, policy_files, reigns
from genscore_schemas.base import Digest, Schema
from genscore_schemas.finding import Finding
from genscore_schemas.policy import PolicyVersion
from genscore_schemas.teams import Action

_SPARED_REIGNS = 5
"""The files of so many earlier champions do not expire, since a revocation may bring one back."""


class Contender(Schema):
    """A model, as it would be a champion."""

    files: list[File]
    options: OwnOptions
    evaluation: str | None
    """None if it came with the policy."""

    @property
    def digest(self) -> str:
        return model_digest(self.files)


class Reign(Schema):
    number: int
    champion: Json[Contender]


class StoredPolicy(Schema):
    name: str
    version: int
    digest: Digest
    rules: Json[Rules]
    findings: Json[list[Finding]]
    created_at: datetime
    token: str | None
    reign: int | None
    champion: Json[Contender] | None

    @property
    def identity(self) -> PolicyVersion:
        return PolicyVersion(name=self.name, version=self.version, digest=self.digest)


def lock_policies(connection: sa.Connection, project: str) -> None:
    lock(connection, f"policies {project}")


class PolicyRecords:
    """One project's, within one transaction. `token` is the name that the audit trail gets."""

    def __init__(self, connection: sa.Connection, project: str, token: str | None = None) -> None:
        self._connection, self._project, self._token = connection, project, token

    def get(self, name: str, version: int | None = None) -> StoredPolicy | None:
        """Without a version, the one in force. A deleted policy has none in force."""
        which = policies.c.in_force if version is None else policies.c.version == version
        return next(iter(self._select(policies.c.name == name, which)), None)

    def in_force(self) -> list[StoredPolicy]:
        return self._select(policies.c.in_force)

    def add_version(self, name: str, rules: Rules, findings: Sequence[Finding], reign: int | None) -> None:
        """A policy that is stored again after its deletion counts on, so that no number means two things."""
        last = self._connection.scalar(sa.select(sa.func.max(policies.c.version)).where(self._named(name))) or 0
        self._end_version(name)
        row = {
            "project": self._project,
            "name": name,
            "version": last + 1,
            "in_force": True,
            "digest": rules.digest,
            "rules": rules.model_dump_json(),
            "findings": to_json(findings).decode(),
            "created_at": time.time(),
            "token": self._token,
            "reign": reign,
        }
        self._connection.execute(policies.insert(), row)
        self._keep_files(name)
        facts = {role: file.digest for role, file in rules.files.items() if role in audit.ROLES}
        subject = f"version {last + 1} ({rules.digest})"
        self._audit("policy_stored", name, subject=subject, options=to_json(rules.options).decode(), **facts)

    def delete(self, name: str) -> None:
        self._end_version(name)
        self._connection.execute(reigns.update().where(self._reigns_of(name)).values(may_return=False))
        self._keep_files(name)
        self._audit("policy_deleted", name)

    def begin_reign(self, name: str, champion: Contender) -> int:
        """Its number, for `add_version` or `enthrone`."""
        row = {"project": self._project, "policy": name, "may_return": True, "evaluation": champion.evaluation}
        insert = reigns.insert().values(**row, champion=champion.model_dump_json()).returning(reigns.c.number)
        self._audit("promoted", name, evaluation=champion.evaluation, model=champion.digest)
        return int(self._connection.execute(insert).scalar_one())

    def enthrone(self, name: str, reign: int | None) -> None:
        """Change the champion of the version in force."""
        self._connection.execute(policies.update().where(self._named(name), policies.c.in_force).values(reign=reign))
        self._keep_files(name)

    def reigns(self, name: str, most: int | None = None) -> list[Reign]:
        """Those whose champion may hold the place again, newest first."""
        query = sa.select(reigns).where(self._reigns_of(name), reigns.c.may_return).order_by(reigns.c.number.desc())
        return [Reign.model_validate(row) for row in self._connection.execute(query.limit(most)).mappings()]

    def bar(self, numbers: Sequence[int]) -> None:
        """Keep the champions of these reigns from returning."""
        self._connection.execute(reigns.update().where(reigns.c.number.in_(numbers)).values(may_return=False))

    def _keep_files(self, name: str) -> None:
        """Note anew which files the policy needs, and which it only spares from expiry."""
        its_rows = (policy_files.c.project == self._project) & (policy_files.c.policy == name)
        self._connection.execute(policy_files.delete().where(its_rows))
        policy = self.get(name)
        if policy is None:
            return
        spared = [file for reign in self.reigns(name, 1 + _SPARED_REIGNS) for file in reign.champion.files]
        needed = [*policy.rules.files.values(), *(policy.champion.files if policy.champion else [])]
        is_needed = {file.digest: False for file in spared} | {file.digest: True for file in needed}
        rows = [{"digest": digest, "is_needed": each} for digest, each in is_needed.items()]
        self._connection.execute(policy_files.insert().values(project=self._project, policy=name), rows)

    def _end_version(self, name: str) -> None:
        self._connection.execute(policies.update().where(self._named(name), policies.c.in_force).values(in_force=False))

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[StoredPolicy]:
        query = sa.select(policies, reigns.c.champion).outerjoin(reigns, reigns.c.number == policies.c.reign)
        query = query.where(policies.c.project == self._project, *conditions).order_by(policies.c.name)
        rows: Sequence[Mapping[Any, Any]] = self._connection.execute(query).mappings().all()
        return [StoredPolicy.model_validate(row) for row in rows]

    def _named(self, name: str) -> sa.ColumnElement[bool]:
        return (policies.c.project == self._project) & (policies.c.name == name)

    def _reigns_of(self, name: str) -> sa.ColumnElement[bool]:
        return (reigns.c.project == self._project) & (reigns.c.policy == name)

    def _audit(self, action: Action, name: str, **facts: str | None) -> None:
        audit.record(self._connection, self._project, self._token, action, policy=name, **facts)
