"""Users' files, each stored once under its digest.

A file's row is its lock. Whoever removes a file holds the row until the blob is gone, and whoever is about to rely
on a file first takes the row and then looks for the blob. So no accepted job can lose a file.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from genscore.errors import GenscoreError, quoted
from genscore.files import File, LocalFile, model_digest
from genscore.storage.blobs import Blobs, lost
from genscore.storage.database import Database, upsert
from genscore.storage.tables import files, model_files, needed_files
from genscore.storage.uploads import Upload

UploadOrDigest = Upload | str
"""A file as a client gives it: its content, or the digest of a stored file or of a stored model's files."""


class FileStore:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def receive(self, name: str) -> Upload:
        return Upload(name, self._blobs.scratch)

    def pin(self, upload: Upload) -> File:
        """Store a file until a client deletes it."""
        file = self.put(upload)
        with self._database.transaction() as connection:
            self.record(connection, [[file]], pinned=True)
        return file

    def put(self, upload: Upload) -> File:
        """Store the content. It has no row, and so counts for nothing, until `record`."""
        file = upload.finish()
        if not self._blobs.has(_key(file.digest)):
            self._blobs.put(_key(file.digest), upload.path)
        return file

    def record(self, connection: sa.Connection, groups: Sequence[Sequence[File]], *, pinned: bool = False) -> None:
        """Note that these files were used just now. A group of several is a model, and its manifest is kept."""
        distinct = {file.digest: file for group in groups for file in group}
        insert, now = upsert(connection, files), time.time()
        changes = {"used_at": now, "name": insert.excluded.name, "pinned": files.c.pinned | insert.excluded.pinned}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["digest"], set_=changes),
            # Taking the rows in one order keeps two requests from deadlocking.
            [{**distinct[digest].model_dump(), "pinned": pinned, "used_at": now} for digest in sorted(distinct)],
        )
        for digest in distinct:
            if not self._blobs.has(_key(digest)):
                raise lost(digest)
        for group in groups:
            if len(group) > 1:
                model = model_digest(group)
                rows = [{**file.model_dump(), "model": model} for file in group]
                connection.execute(upsert(connection, model_files).on_conflict_do_nothing(), rows)

    def describe(self, source: UploadOrDigest) -> list[File]:
        """The file, or the model's several files, that a source stands for."""
        if isinstance(source, Upload):
            return [source.finish()]
        with self._database.transaction() as connection:
            found = _manifest(connection, source) or _select(connection, files, files.c.digest == source)
        if not found or not all(self._blobs.has(_key(file.digest)) for file in found):
            raise _not_held(source)
        return found

    @contextmanager
    def local(self, file: File) -> Iterator[LocalFile]:
        with self._blobs.local(_key(file.digest)) as path:
            yield LocalFile(**file.model_dump(), path=path)

    def delete(self, digest: str) -> None:
        """Deleting a model of several files spares those that were pinned or that another model shares."""
        with self._database.transaction() as connection:
            parts = [file.digest for file in _manifest(connection, digest)]
            connection.execute(model_files.delete().where(model_files.c.model == digest))
            shared = sa.exists().where(model_files.c.digest == files.c.digest)
            removed = _delete_rows(
                connection, (files.c.digest == digest) | (files.c.digest.in_(parts) & ~files.c.pinned & ~shared)
            )
            if not removed and not parts:
                raise _not_held(digest)
            if _needed(connection, removed):
                raise GenscoreError(
                    "busy", f"An unfinished evaluation needs {digest}.", "Wait for it to finish, or delete it first."
                )
            self._erase(connection, removed)

    def expire(self, unused_seconds: float) -> None:
        """Remove the files that nobody pinned, that no job needs, and that no request has used for that long.

        Using a model uses all its files, so none of them expires before the model's digest does.
        """
        needed = sa.exists().where(needed_files.c.digest == files.c.digest)
        expired = ~files.c.pinned & (files.c.used_at < time.time() - unused_seconds) & ~needed
        with self._database.transaction() as connection:
            digests = connection.scalars(sa.select(files.c.digest).where(expired)).all()
        for digest in digests:
            with self._database.transaction() as connection:
                removed = _delete_rows(connection, expired & (files.c.digest == digest))
                if _needed(connection, removed):  # by a job that was accepted while we waited for the row
                    connection.rollback()
                else:
                    self._erase(connection, removed)

    def _erase(self, connection: sa.Connection, digests: Sequence[str]) -> None:
        broken_models = sa.select(model_files.c.model).where(model_files.c.digest.in_(digests))
        connection.execute(model_files.delete().where(model_files.c.model.in_(broken_models)))
        for digest in digests:
            self._blobs.delete(_key(digest))


def _key(digest: str) -> str:
    return "files/" + digest.removeprefix("sha256:")


def _select(connection: sa.Connection, table: sa.Table, condition: sa.ColumnElement[bool]) -> list[File]:
    rows = connection.execute(sa.select(table.c.name, table.c.digest, table.c.bytes).where(condition))
    return [File.model_validate(row) for row in rows.mappings()]


def _manifest(connection: sa.Connection, model: str) -> list[File]:
    return _select(connection, model_files, model_files.c.model == model)


def _delete_rows(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> Sequence[str]:
    return connection.scalars(files.delete().where(condition).returning(files.c.digest)).all()


def _needed(connection: sa.Connection, digests: Sequence[str]) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(needed_files.c.digest.in_(digests)))))


def _not_held(digest: str) -> GenscoreError:
    shown = digest if digest.isprintable() and len(digest) < 80 else quoted(digest)
    return GenscoreError("not_found", f"The service holds no file {shown}.", "Send the file itself.")
