"""Open everything that the service keeps, as the settings say."""

import os
import shutil
import stat
from pathlib import Path
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from genscore.errors import GenscoreError, disk_full
from genscore.settings import MB, Settings
from genscore.storage.blobs import MARK, Blobs, FolderBlobs, probe
from genscore.storage.caches import Caches
from genscore.storage.database import Database
from genscore.storage.files import FileStore
from genscore.storage.jobs import EVALUATION, JobRecords
from genscore.storage.outages import outage_of, waiting_for
from genscore.storage.project_files import ProjectFiles
from genscore.storage.s3 import S3Blobs
from genscore.storage.signals import Signals
from genscore.storage.signing_key import KEY_FILE
from genscore.storage.tables import identity
from genscore.storage.tokens import Tokens
from genscore_schemas.teams import Action

DAY_SECONDS = 86400
_LEAST_FREE_BYTES = MB
"""With less, hardly any job fits."""
_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_ENTRIES = ("genscore.sqlite*", "files", "outputs", "shards", "scratch", "cache", "derived*", "processes", KEY_FILE)


class Store:
    def __init__(self, settings: Settings, process: str) -> None:
        self._settings = settings
        self.database = Database(settings)
        try:
            self.database.migrate()
            self.blobs, derived = _open_blobs(settings, process, _database_id(self.database))
        except BaseException:
            self.database.close()
            raise
        self.files = FileStore(self.database, self.blobs)
        self.caches = Caches(self.database, derived, settings.cache_mb * MB)
        self.jobs = JobRecords(self.database)
        self.tokens = Tokens(self.database)
        self.signals = Signals(self.database)

    def close(self) -> None:
        self.signals.close()
        self.database.close()
        shutil.rmtree(self.blobs.scratch, ignore_errors=True)

    def check_room(self) -> None:
        """Raise `unavailable` unless the file store takes a write, and this machine's disks have room."""
        probe(self.blobs)
        if self.free_bytes() < _LEAST_FREE_BYTES:
            raise disk_full()

    def free_bytes(self) -> int:
        """On the disk where jobs work, or on SQLite's if that has less."""
        folders = [self.blobs.scratch] if self.database.is_postgres else [self.blobs.scratch, self._settings.data_dir]
        with outage_of("disk", OSError):
            return min(shutil.disk_usage(folder).free for folder in folders)

    def files_of(self, project: str, token: str | None = None) -> ProjectFiles:
        return ProjectFiles(self.database, self.files, self.caches, project, token, self._settings.project_mb)

    def delete_job(self, job_id: str, token: str | None = None, action: Action = "deleted") -> None:
        """Stop it if it runs, and remove its record and its output."""
        self.jobs.delete(job_id, token, action)
        self.signals.send(f"deleted {job_id}")
        self.blobs.delete(output_key(job_id))

    def expire(self) -> None:
        """Remove the evaluations and the files that are older than the settings keep them."""
        if days := self._settings.keep_evaluations_days:
            for job_id in self.jobs.older_than(days * DAY_SECONDS, EVALUATION):
                self.delete_job(job_id, action="expired")
        if days := self._settings.keep_files_days:
            for project in self.tokens.projects():
                self.files_of(project).expire(days * DAY_SECONDS)
        self.files.sweep()
        self.caches.drop_orphans()
        self.caches.trim()


def output_key(job_id: str) -> str:
    """Where the file that a job wrote is kept."""
    return f"outputs/{job_id}"


def _database_id(database: Database) -> str:
    with database.transaction() as connection:
        return str(connection.execute(sa.select(identity.c.id)).scalar_one())


def _open_blobs(settings: Settings, process: str, owner: str) -> tuple[Blobs, Path]:
    """And the folder for the caches: on the scratch folder's disk, and shared if the store is."""
    url, data = settings.storage_url, settings.data_dir
    blobs: Blobs
    if url and url.startswith("s3://"):
        # The data folder is not this store, so another database's processes may work in it too.
        blobs = S3Blobs(url, data / f"scratch-{owner}" / process, data / "cache", settings.cache_mb * MB)
        _claim(blobs, owner, url.rstrip("/"))
        return blobs, data / f"derived-{owner}"
    root = Path(unquote(urlsplit(url).path)).resolve() if url else data
    make_private(root)
    blobs = FolderBlobs(root, process)
    _claim(blobs, owner, str(root))
    return blobs, root / "derived"


def _claim(blobs: Blobs, owner: str, place: str) -> None:
    """Adopt a store that has no mark, and refuse another database's: each service removes what it has no use for."""
    if waiting_for("file store")(blobs.mark, owner) != owner:
        raise GenscoreError(
            "invalid_request",
            f"The file store {place} belongs to another database, and the two would delete each other's files.",
            "Set GENSCORE_DATABASE_URL as the store's own service has it, or give this service a GENSCORE_DATA_DIR and "
            f"a GENSCORE_STORAGE_URL of its own. If the other database is gone for good, delete {place}/{MARK}.",
        )


def keep_new_files_private() -> None:
    """For the whole process. A copy that keeps the files' modes is then private too."""
    os.umask(_OTHERS)


def make_private(folder: Path) -> None:
    """Create the folder, or close one that exists, as after a restore.

    A folder that is not ours alone, such as /tmp or a mounted volume, stays open. What we keep in it is closed.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    facts = folder.stat()
    if facts.st_uid == os.geteuid() and not facts.st_mode & stat.S_ISVTX:
        _close(folder)
    elif facts.st_mode & _OTHERS:
        for pattern in _ENTRIES:
            for path in folder.glob(pattern):
                _close(path)


def _close(path: Path) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & _OTHERS:
        path.chmod(mode & ~_OTHERS)
