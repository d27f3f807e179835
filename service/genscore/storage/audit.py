"""Each project's audit trail. An entry is written in the transaction of what it records, and never changes."""

import json
import time

import sqlalchemy as sa

from genscore.storage import queries
from genscore.storage.database import Database
from genscore.storage.tables import audit
from genscore_schemas.base import PageQuery
from genscore_schemas.teams import Action, AuditEntry, AuditPage


def record(connection: sa.Connection, project: str, token: str | None, action: Action, **facts: str | None) -> None:
    """`facts` are an entry's other fields, with `options` as JSON."""
    entry = {"project": project, "at": time.time(), "token": token, "action": action, **facts}
    connection.execute(audit.insert(), entry)


def page(database: Database, project: str, query: PageQuery) -> AuditPage:
    with database.transaction() as connection:
        rows, cursor = queries.page(connection, audit, audit.c.project == project, query)
    entries = [AuditEntry.model_validate(row | {"options": json.loads(row["options"] or "null")}) for row in rows]
    return AuditPage(items=entries, next=cursor)
