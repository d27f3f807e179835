"""Tie a file store to one database. A service removes what its own database has no use for, so two cannot share."""

import logging
import time

import sqlalchemy as sa

from genscore.errors import GenscoreError
from genscore.storage.blobs import MARK, Blobs
from genscore.storage.database import Database
from genscore.storage.outages import is_outage
from genscore.storage.tables import identity

log = logging.getLogger(__name__)


def database_id(database: Database) -> str:
    with database.transaction() as connection:
        return str(connection.execute(sa.select(identity.c.id)).scalar_one())


def claim(blobs: Blobs, owner: str, place: str) -> None:
    """Adopt a store that has no mark, and refuse one with another database's. `place` names it in the refusal."""
    if _mark(blobs, owner) != owner:
        raise GenscoreError(
            "invalid_request",
            f"The file store {place} belongs to another database, and the two would delete each other's files.",
            "Set GENSCORE_DATABASE_URL as the store's own service has it, or give this service a GENSCORE_DATA_DIR and "
            f"a GENSCORE_STORAGE_URL of its own. If the other database is gone for good, delete {place}/{MARK}.",
        )


def _mark(blobs: Blobs, owner: str) -> str:
    """A store that is out cannot say whose it is, so wait for it."""
    while True:
        try:
            return blobs.mark(owner)
        except GenscoreError as error:
            if not is_outage(error):
                raise
        log.warning("Waiting for the file store")
        time.sleep(2)
