"""What is derived from a project's files and slow to make again: a parsed holdout, and a baseline's scored rows.

Each folder belongs to one project, some files and one runtime, and goes when the project lets go of any of these files.
Children only read here. A model may take over its child, so what a worker puts here must come from a child that has
opened no file but the folder's own.
"""

import json
import os
import platform
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from genscore import sandbox
from genscore.files import File, json_digest
from genscore.storage.database import Database
from genscore.storage.tables import project_files

_OWNER = "owner.json"


@dataclass(frozen=True)
class Cache:
    folder: Path
    project: str
    digests: list[str]


class Caches:
    def __init__(self, database: Database, root: Path, most_bytes: int) -> None:
        self._database, self._root, self._most_bytes = database, root, most_bytes
        self._runtime = _runtime()  # now, since packages may be upgraded under a process that runs the old ones

    def of(self, project: str, *groups: Sequence[File]) -> Cache | None:
        """The cache for what derives from these files, which counts as used. None if nothing is to be kept."""
        if not self._most_bytes:
            return None
        files = [sorted((file.name, file.digest) for file in group) for group in groups]
        folder = self._root / json_digest(project, files, self._runtime).removeprefix("sha256:")
        with suppress(OSError):
            os.utime(folder)
        return Cache(folder, project, sorted({file.digest for group in groups for file in group}))

    def room(self) -> int:
        """The most bytes that one entry may take."""
        return min(self._most_bytes // 2, shutil.disk_usage(self._root.parent).free // 4)

    def keep(self, cache: Cache, name: str, path: Path) -> None:
        """Move the file at `path` into the cache. It is not synced, since its readers check it."""
        if path.stat().st_size > self.room():
            return
        cache.folder.mkdir(parents=True, exist_ok=True)
        owner = path.with_name(_OWNER)
        owner.write_text(json.dumps([cache.project, cache.digests]))
        owner.replace(cache.folder / _OWNER)
        path.replace(cache.folder / name)
        if not self._holds(cache.project, cache.digests):  # they were deleted while this was made
            _remove(cache.folder)
        self.trim()

    def trim(self) -> None:
        """Drop the folders that were used longest ago. Together they take no more of the disk than they leave free."""
        folders = sorted(self._by_use(), reverse=True)
        held = sum(size for _, size, _ in folders)
        room = min(self._most_bytes, (held + shutil.disk_usage(self._root.parent).free) // 2)
        for _, size, folder in folders:
            if size <= room:
                room -= size
            else:
                _remove(folder)

    def drop_orphans(self) -> None:
        """Remove the folders of files that their project no longer holds."""
        for folder in self._root.glob("*"):
            try:
                project, digests = json.loads((folder / _OWNER).read_bytes())
            except (OSError, ValueError):
                _remove(folder)
            else:
                if not self._holds(project, digests):
                    _remove(folder)

    def empty(self) -> None:
        _remove(self._root)

    def _holds(self, project: str, digests: Collection[str]) -> bool:
        held = sa.select(sa.func.count()).where(project_files.c.project == project, project_files.c.digest.in_(digests))
        with self._database.transaction() as connection:
            return connection.scalar(held) == len(digests)

    def _by_use(self) -> Iterator[tuple[float, int, Path]]:
        """Each folder, after the time of its last use and its bytes."""
        for folder in self._root.glob("*"):
            with suppress(OSError):  # another process has just removed it
                yield folder.stat().st_mtime, sum(entry.stat().st_size for entry in folder.iterdir()), folder


def _runtime() -> str:
    """All that could change a last digit: the version of every package, and the processor."""
    packages = sorted(found.name for entry in sys.path for found in Path(entry).glob("*.*-info"))
    return json_digest(packages, sys.version, platform.libc_ver(), sandbox.cpu_name(), sandbox.cpu_features())


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
