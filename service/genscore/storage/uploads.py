"""A file on its way in: hashed, written and flushed to disk while more of it arrives."""

import hashlib
import os
import uuid
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

from genscore.files import File
from genscore.storage.outages import outage_of

Chunk = bytes | memoryview

_HASH_ASIDE_FROM = 2**19
_SYNC_EVERY = 2**24
_helpers = ThreadPoolExecutor(32, "upload")


class Upload(AbstractContextManager["Upload", None]):
    """A file in the scratch folder. Leaving its `with` block removes it, unless the store has taken it."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.path = folder / uuid.uuid4().hex
        self.bytes = 0
        self._hash = hashlib.sha256()
        self._syncing: Future[None] | None = None
        self._synced_bytes = 0

    def __exit__(self, *_: object) -> None:
        self.path.unlink(missing_ok=True)

    def write(self, chunks: Sequence[Chunk]) -> None:
        """Append; a megabyte or more at a time is fastest. Even an empty file needs one call."""
        size = sum(map(len, chunks))
        with outage_of("disk", OSError):
            if size < _HASH_ASIDE_FROM:
                self._digest(chunks)
                self._append(chunks)
            else:
                hashing = _helpers.submit(self._digest, chunks)
                self._append(chunks)
                hashing.result()
            self.bytes += size
            self._sync_early()

    def finish(self) -> File:
        with outage_of("disk", OSError):
            if self._syncing:
                self._syncing.result()  # the kernel reports a failed write to one fsync only
        return File(name=self.name, digest=f"sha256:{self._hash.hexdigest()}", bytes=self.bytes)

    def _digest(self, chunks: Sequence[Chunk]) -> None:
        for chunk in chunks:
            self._hash.update(chunk)

    def _append(self, chunks: Sequence[Chunk]) -> None:
        if not self.bytes:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        # A folder that is cleared under a running upload must fail it, so only the first write creates the file.
        with self.path.open("r+b" if self.bytes else "wb") as file:
            file.seek(self.bytes)
            file.writelines(chunks)

    def _sync_early(self) -> None:
        """Keep the disk busy in the background, so that little is left for the sync that the client waits for."""
        if self.bytes - self._synced_bytes < _SYNC_EVERY or (self._syncing and not self._syncing.done()):
            return
        if self._syncing:
            self._syncing.result()
        self._syncing, self._synced_bytes = _helpers.submit(sync, self.path), self.bytes


def sync(path: Path) -> None:
    """Return once this file's content, or this folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
