"""Know which of the service's processes are alive.

Each counts up its own row. One whose count has stood still for a while, by the watcher's own clock, is dead.
So the machines' clocks need not agree, and an outage of the database makes nobody look dead.
"""

import fcntl
import itertools
import time
import uuid
from pathlib import Path

import sqlalchemy as sa

from genscore.settings import Settings
from genscore.storage.database import Database, upsert
from genscore.storage.tables import processes

BEAT_SECONDS = 3
_DEAD_AFTER_SECONDS = 12


class Identity:
    """A new id for this process, written in a file that it keeps locked until it ends.

    An id found in an unlocked file is certainly dead, so a restart resumes its jobs without waiting.
    """

    def __init__(self, folder: Path) -> None:
        self.id = uuid.uuid4().hex
        folder.mkdir(exist_ok=True)
        for number in itertools.count():
            self._file = (folder / f"{number}.lock").open("a+", buffering=1)
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                self._file.close()
        self._file.seek(0)
        self.predecessor = self._file.read().strip()
        self._file.truncate(0)
        self._file.write(f"{self.id}\n")


class Peers:
    def __init__(self, database: Database, process: str, settings: Settings) -> None:
        self._database = database
        self._row = {"id": process, "beats": 0, "slots": settings.slots, "device": settings.device}
        self._first_seen: dict[tuple[str, int], float] = {}
        self._last_beat = -float("inf")

    def show_life(self) -> None:
        """Count up this process's row."""
        with self._database.transaction(synced=False) as connection:
            count_up = {"beats": processes.c.beats + 1}
            connection.execute(
                upsert(connection, processes).on_conflict_do_update(index_elements=["id"], set_=count_up), self._row
            )

    def beat(self) -> None:
        """Show that this process lives, and remove those that have stopped showing it."""
        self.show_life()
        with self._database.transaction(synced=False) as connection:
            counts = [(row.id, row.beats) for row in connection.execute(sa.select(processes))]
        now = time.monotonic()
        if now - self._last_beat >= 2 * BEAT_SECONDS:  # we were not watching, so the others get the time anew
            self._first_seen = {}
        self._first_seen = {count: self._first_seen.get(count, now) for count in counts}
        self._last_beat = now
        for (process, _), since in self._first_seen.items():
            if now - since >= _DEAD_AFTER_SECONDS:
                self.remove(process)

    def remove(self, process: str) -> None:
        with self._database.transaction(synced=False) as connection:
            connection.execute(processes.delete().where(processes.c.id == process))

    def alive(self) -> dict[str, int]:
        """Each live process, with its slots."""
        with self._database.transaction(synced=False) as connection:
            return {row.id: row.slots for row in connection.execute(sa.select(processes))}


def serves(connection: sa.Connection, device: str) -> bool:
    """Whether a live process runs jobs on this device."""
    return bool(connection.scalar(sa.select(sa.exists().where(processes.c.device == device, processes.c.slots > 0))))
