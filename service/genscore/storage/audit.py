"""Each project's audit trail. An entry is written in the transaction of what it records, and never changes."""

import json
import time

import sqlalchemy as sa

from genscore.storage import queries
from genscore.storage.database import Database
from genscore.storage.tables import audit
from genscore_schemas.teams import Action, AuditEntry, AuditPage, AuditQuery

ROLES = ("model", "holdout", "baseline", "train", "images")
"""The files whose digests an entry has."""


def record(connection: sa.Connection, project: str, token: str | None, action: Action, **facts: str | None) -> None:
    """`facts` are an entry's other fields, with `options` as JSON."""
    entry = {"project": project, "at": time.time(), "token": token, "action": action, **facts}
    connection.execute(audit.insert(), entry)


def page(database: Database, project: str, query: AuditQuery) -> AuditPage:
    equal = {"project": project, **query.model_dump(include={"evaluation", "policy"}, exclude_none=True)}
    fitting = sa.and_(*(audit.c[column] == value for column, value in equal.items()))
    with database.transaction() as connection:
        rows, cursor = queries.page(connection, audit, fitting, query)
    entries = [AuditEntry.model_validate(row | {"options": json.loads(row["options"] or "null")}) for row in rows]
    return AuditPage(items=entries, next=cursor)
