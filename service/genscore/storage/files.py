"""The content of users' files, stored once under its digest, whichever projects hold it.

A blob's row in `contents` is its lock. Whoever removes a blob holds the row until the blob is gone, and removes only
one that no project holds and no request has claimed. A request claims its uploads before it looks whether their
blobs exist. So no request and no accepted job can lose a file, and a refused request leaves none behind.

The exception is a remover that stalls until PostgreSQL ends its transaction: see docs/deployment.md.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from genscore.errors import GenscoreError
from genscore.files import File, LocalFile
from genscore.storage.blobs import Blobs
from genscore.storage.database import Database, upsert
from genscore.storage.tables import contents, project_files
from genscore.storage.uploads import Upload

UploadOrDigest = Upload | str
"""A file as a client gives it: its content, or the digest of a stored file or of a stored model's files.

A single file's digest may be followed by a slash and the name that the file is to have in this request.
"""

_CLAIM_SECONDS = 86400
"""A claim that has not been given up after this long belongs to a process that died."""


class FileStore:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def receive(self, name: str) -> Upload:
        return Upload(name, self._blobs.scratch)

    def has(self, digest: str) -> bool:
        return self._blobs.has(_key(digest))

    @contextmanager
    def local(self, file: File) -> Iterator[LocalFile]:
        with self._blobs.local(_key(file.digest)) as path:
            yield LocalFile(**file.model_dump(), path=path)

    @contextmanager
    def storing(self, uploads: Sequence[Upload]) -> Iterator[None]:
        """Store the uploads. Those that no project holds when the block ends are removed again."""
        paths = {upload.finish().digest: upload.path for upload in uploads}
        if not paths:
            yield
            return
        with self._database.transaction(synced=False) as connection:
            self.lock(connection, paths, claims=1)
        try:
            for digest, path in paths.items():
                if not self.has(digest):
                    self._blobs.put(_key(digest), path)
            yield
        finally:
            # An outage here must not undo the answer. `sweep` removes what it leaves.
            with suppress(GenscoreError), self._database.transaction(synced=False, freeing=True) as connection:
                self.lock(connection, paths, claims=-1)
                self.erase_unheld(connection, paths)

    def lock(self, connection: sa.Connection, digests: Collection[str], claims: int = 0) -> None:
        """Hold these blobs' rows until the transaction ends, and add to their claims."""
        insert = upsert(connection, contents)
        changes: dict[str, object] = {"claims": contents.c.claims + claims}
        if claims > 0:
            changes["claimed_at"] = insert.excluded.claimed_at
        # Taking the rows in one order keeps two requests from deadlocking.
        rows = [{"digest": digest, "claims": max(claims, 0), "claimed_at": time.time()} for digest in sorted(digests)]
        connection.execute(insert.on_conflict_do_update(index_elements=["digest"], set_=changes), rows)

    def erase_unheld(self, connection: sa.Connection, digests: Collection[str]) -> None:
        """Remove those of these locked blobs that no project holds and no request has claimed."""
        unheld = sa.select(contents.c.digest).where(contents.c.digest.in_(digests), _unheld())
        # A statement for each blob, since PostgreSQL ends a transaction that waits long for the file store.
        for digest in connection.scalars(unheld).all():
            connection.execute(contents.delete().where(contents.c.digest == digest))
            self._blobs.delete(_key(digest))

    def sweep(self) -> None:
        """Remove the blobs that were left by a process that died, or lost its database, while it stored them."""
        with self._database.transaction() as connection:
            digests = connection.scalars(sa.select(contents.c.digest).where(_unheld())).all()
        for digest in digests:
            with self._database.transaction(freeing=True) as connection:
                self.lock(connection, [digest])
                self.erase_unheld(connection, [digest])


def _unheld() -> sa.ColumnElement[bool]:
    unclaimed = (contents.c.claims <= 0) | (contents.c.claimed_at < time.time() - _CLAIM_SECONDS)
    return unclaimed & ~sa.exists().where(project_files.c.digest == contents.c.digest)


def _key(digest: str) -> str:
    return "files/" + digest.removeprefix("sha256:")
