"""The content of users' files, stored once under its digest, whichever projects hold it.

A blob's row in `contents` is its lock. Whoever gives a blob up holds the row, and gives up only one that no project
holds and no request has claimed. A request claims its uploads before it looks whether their blobs exist. So no request
and no accepted job can lose a file, and a refused request leaves none behind.

No lock outlasts every stall, so none guards the removal itself. A blob is removed only after it has been given up for
good, and the same bytes then get another key. However late a removal arrives, it finds nothing that is in use.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import sqlalchemy as sa

from genscore.errors import GenscoreError
from genscore.files import File, LocalFile
from genscore.storage.blobs import Blobs
from genscore.storage.database import Database, built_once, upsert
from genscore.storage.tables import contents, erasures, project_files
from genscore.storage.uploads import Upload

UploadOrDigest = Upload | str
"""A file as a client gives it: its content, or the digest of a stored file or of a stored model's files.

A single file's digest may be followed by a slash and the name that the file is to have in this request.
"""

_CLAIM_SECONDS = 86400
"""A claim that has not been given up after this long belongs to a process that died."""
_CLAIM_CUTOFF = sa.bindparam("claim_cutoff", callable_=lambda: time.time() - _CLAIM_SECONDS, type_=sa.Double)
_IS_UNCLAIMED = (contents.c.claims <= 0) | (contents.c.claimed_at < _CLAIM_CUTOFF)
_IS_UNHELD = _IS_UNCLAIMED & ~sa.exists().where(project_files.c.digest == contents.c.digest)
_IS_AMONG_THESE = contents.c.digest.in_(sa.bindparam("digests"))
_GIVE_UP = contents.delete().where(_IS_AMONG_THESE, _IS_UNHELD).returning(contents.c.digest)
_NEXT_GENERATION = sa.select(sa.func.max(erasures.c.generation) + 1).where(erasures.c.digest == sa.bindparam("digest"))


class Blob(NamedTuple):
    digest: str
    generation: int
    """How often these bytes had been given up before they were stored."""

    @property
    def key(self) -> str:
        name = self.digest.removeprefix("sha256:")
        return f"files/{name}.{self.generation}" if self.generation else f"files/{name}"


class FileStore:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def receive(self, name: str) -> Upload:
        return Upload(name, self._blobs.scratch)

    def has(self, digest: str) -> bool:
        return self._blobs.has(self._key(digest))

    def has_locked(self, connection: sa.Connection, digest: str) -> bool:
        """As `has`, within the transaction that holds the blob's row."""
        return self._blobs.has(_current(connection, digest).key)

    @contextmanager
    def local(self, file: File) -> Iterator[LocalFile]:
        with self._blobs.local(self._key(file.digest)) as path:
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
            keys = {_current(connection, digest).key: path for digest, path in paths.items()}
        try:
            for key, path in keys.items():
                if not self._blobs.has(key):
                    self._blobs.put(key, path)
            yield
        finally:
            # An outage here must not undo the answer. `sweep` removes what it leaves.
            with suppress(GenscoreError):
                with self._database.transaction(synced=False, freeing=True) as connection:
                    self.lock(connection, paths, claims=-1)
                    unheld = self.give_up_unheld(connection, paths)
                self.erase(unheld)

    def lock(self, connection: sa.Connection, digests: Collection[str], claims: int = 0) -> None:
        """Hold these blobs' rows until the transaction ends, and add to their claims."""
        claim = {"claims": max(claims, 0), "added": claims, "claimed_at": time.time()}
        # Taking the rows in one order keeps two requests from deadlocking.
        connection.execute(_claim(connection), [{"digest": digest, **claim} for digest in sorted(digests)])

    def give_up_unheld(self, connection: sa.Connection, digests: Collection[str]) -> list[Blob]:
        """Those of these locked blobs that no project holds and no request has claimed. Commit, then `erase` them."""
        unheld = connection.scalars(_GIVE_UP, {"digests": list(digests)}).all()
        blobs = [_current(connection, digest) for digest in unheld]
        if blobs:
            connection.execute(erasures.insert(), [{**blob._asdict(), "is_done": False} for blob in blobs])
        return blobs

    def erase(self, blobs: Iterable[Blob]) -> None:
        for blob in blobs:
            self._blobs.delete(blob.key)
            its_row = (erasures.c.digest == blob.digest) & (erasures.c.generation == blob.generation)
            with self._database.transaction(synced=False, freeing=True) as connection:
                connection.execute(erasures.update().where(its_row).values(is_done=True))

    def sweep(self) -> None:
        """Remove the blobs that were left by a process that died, or met an outage, while it stored or erased them."""
        with self._database.transaction() as connection:
            digests = connection.scalars(sa.select(contents.c.digest).where(_IS_UNHELD)).all()
        for digest in digests:
            with self._database.transaction(freeing=True) as connection:
                self.lock(connection, [digest])
                self.give_up_unheld(connection, [digest])
        left = sa.select(erasures.c.digest, erasures.c.generation).where(~erasures.c.is_done)
        with self._database.transaction() as connection:
            blobs = [Blob(*row) for row in connection.execute(left)]
        self.erase(blobs)

    def _key(self, digest: str) -> str:
        with self._database.transaction() as connection:
            return _current(connection, digest).key


def _current(connection: sa.Connection, digest: str) -> Blob:
    return Blob(digest, connection.scalar(_NEXT_GENERATION, {"digest": digest}) or 0)


@built_once
def _claim(connection: sa.Connection) -> sa.Executable:
    insert = upsert(connection, contents)
    changes = {
        "claims": contents.c.claims + sa.bindparam("added"),
        "claimed_at": sa.case((insert.excluded.claims > 0, insert.excluded.claimed_at), else_=contents.c.claimed_at),
    }
    return insert.on_conflict_do_update(index_elements=["digest"], set_=changes)
