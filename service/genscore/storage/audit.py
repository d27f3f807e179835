"""Each project's audit trail. An entry is written in the transaction of what it records, and never changes."""

import hashlib
import json
import time

import sqlalchemy as sa
from pydantic_core import to_json

from genscore.storage import queries
from genscore.storage.database import Database
from genscore.storage.tables import audit
from genscore_schemas.teams import Action, AuditEntry, AuditPage, AuditQuery

ROLES = ("model", "holdout", "baseline", "train", "images")
"""The files whose digests an entry has."""
MOST_OPTIONS_BYTES = 2**15
_ADD_ENTRY = audit.insert()


def record(connection: sa.Connection, project: str, token: str | None, action: Action, **facts: str | None) -> None:
    """`facts` are an entry's other fields, with `options` as JSON."""
    if options := facts.get("options"):
        facts["options"] = _abridged(options)
    entry = {"project": project, "at": time.time(), "token": token, "action": action, **facts}
    connection.execute(_ADD_ENTRY, entry)


def _abridged(options: str) -> str:
    """No entry can be deleted, so the longest options give way to their digests until the rest is small."""
    if len(options.encode()) <= MOST_OPTIONS_BYTES:
        return options
    values = json.loads(options)
    longest = max(values, key=lambda name: len(to_json(values[name])))
    values[longest] = f"sha256:{hashlib.sha256(to_json(values[longest])).hexdigest()}"
    return _abridged(to_json(values).decode())


def page(database: Database, project: str, query: AuditQuery) -> AuditPage:
    equal = {"project": project, **query.model_dump(include={"evaluation", "policy"}, exclude_none=True)}
    fitting = sa.and_(*(audit.c[column] == value for column, value in equal.items()))
    with database.transaction() as connection:
        rows, cursor = queries.page(connection, sa.select(audit).where(fitting), query)
    entries = [AuditEntry.model_validate(row | {"options": json.loads(row["options"] or "null")}) for row in rows]
    return AuditPage(items=entries, next=cursor)
