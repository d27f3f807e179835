"""Bytes under keys such as `files/<sha256>`. A key is written whole or not at all, and its content never changes."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from genscore.errors import GenscoreError
from genscore.storage.outages import outage_of
from genscore.storage.uploads import sync

MARK = "database-id"
"""The key that holds the id of the database whose store this is."""
_PROBE_BYTES = 2**16


class Blobs(Protocol):
    scratch: Path
    """Where this process writes the files that it may `put`. Its siblings belong to other processes."""

    def has(self, key: str) -> bool: ...

    def put(self, key: str, path: Path) -> None:
        """Return once the content is safe from a power cut. The file at `path` may be gone afterwards."""

    def local(self, key: str) -> AbstractContextManager[Path]:
        """A path on this machine to read the content from."""

    def delete(self, key: str) -> None: ...

    def empty_cache(self) -> None:
        """Give up the room that copies take on this machine."""

    def mark(self, owner: str) -> str:
        """Write the `MARK` unless there is one, and return the store's. Of two at once, only one writes."""


class FolderBlobs:
    """On a local or shared disk. Nothing is copied: a file is renamed into place and read where it lies."""

    def __init__(self, root: Path, process: str) -> None:
        self._root = root
        self.scratch = root / "scratch" / process

    def has(self, key: str) -> bool:
        with outage_of("disk", OSError):
            return (self._root / key).exists()

    def put(self, key: str, path: Path) -> None:
        target = self._root / key
        with outage_of("disk", OSError):
            if not target.parent.exists():
                target.parent.mkdir(exist_ok=True)
                sync(self._root)
            sync(path)
            path.replace(target)
            sync(target.parent)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        if not self.has(key):
            raise lost(key)
        yield self._root / key

    def delete(self, key: str) -> None:
        with outage_of("disk", OSError):
            (self._root / key).unlink(missing_ok=True)

    def empty_cache(self) -> None:
        """It makes no copies."""

    def mark(self, owner: str) -> str:
        with (self._root / MARK).open("a+", errors="replace") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if earlier := file.read().strip():
                return earlier
            file.write(f"{owner}\n")
            file.flush()
            os.fsync(file.fileno())
        sync(self._root)
        return owner


def probe(blobs: Blobs) -> None:
    """Store a blob and delete it. Only a write finds a full disk, a mistyped bucket or a missing permission."""
    path, key = blobs.scratch / uuid.uuid4().hex, f"probes/{blobs.scratch.name}"
    with outage_of("disk", OSError):
        try:
            blobs.scratch.mkdir(parents=True, exist_ok=True)
            path.write_bytes(os.urandom(_PROBE_BYTES))
            blobs.put(key, path)
        finally:
            path.unlink(missing_ok=True)
    blobs.delete(key)


def lost(key: str) -> GenscoreError:
    return GenscoreError(
        "not_found",
        f"The service's store does not hold {key.rpartition('/')[2]}.",
        "Send the files again. If this recurs, check that every process has the same GENSCORE_STORAGE_URL.",
    )
