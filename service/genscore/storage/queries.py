"""What several of the store's records do alike: take turns, and list a page at a time."""

from typing import Any

import sqlalchemy as sa

from genscore.settings import MB
from genscore.storage.database import built_once, upsert
from genscore.storage.tables import locks
from genscore_schemas.base import PageQuery

MOST_PAGE_BYTES = 16 * MB
"""A page ends early after the row that takes it past this, since a report can be a thousand times its usual size."""
_ROWS_AT_ONCE = 8


def lock(connection: sa.Connection, name: str) -> None:
    """Wait until no other transaction holds the lock of this name, and hold it until this one ends."""
    connection.execute(_take_lock(connection), {"name": name})


@built_once
def _take_lock(connection: sa.Connection) -> sa.Executable:
    return upsert(connection, locks).on_conflict_do_update(index_elements=["name"], set_={"name": locks.c.name})


def page(connection: sa.Connection, rows: sa.Select[Any], query: PageQuery) -> tuple[list[dict[str, Any]], str | None]:
    """One page of these numbered rows, newest first, and the cursor of the next page."""
    number = rows.selected_columns.number
    if query.cursor:
        rows = rows.where(number < int(query.cursor))
    newest = rows.order_by(number.desc()).limit(query.limit + 1)
    shown: list[dict[str, Any]] = []
    size = 0
    with connection.execute(newest.execution_options(yield_per=_ROWS_AT_ONCE)) as found:
        for row in found.mappings():
            if len(shown) == query.limit or size > MOST_PAGE_BYTES:
                return shown, str(shown[-1]["number"])
            shown.append(dict(row))
            size += sum(len(value) for value in row.values() if isinstance(value, str))
    return shown, None
