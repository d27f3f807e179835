"""Room that is set aside in the data folder, since even starting and deleting must write something first."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from genscore.settings import MB

_RESERVE_BYTES = 8 * MB
_ROOM_BYTES = 4 * MB
"""What is made free at a time. So a start, after which other work may fill the disk again, leaves some for deleting."""


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserve"

    def keep(self) -> None:
        """Fill it up, once there is room to spare."""
        with suppress(OSError):
            missing = _RESERVE_BYTES - (self._path.stat().st_size if self._path.exists() else 0)
            if missing > 0 and self._free_bytes() > missing + 2 * _ROOM_BYTES:
                with self._path.open("ab") as file:
                    file.write(os.urandom(missing))  # zeros would take no room if compressed

    def make_room(self) -> None:
        """Give some of it up if the disk is full."""
        with suppress(OSError):
            lacking = _ROOM_BYTES - self._free_bytes()
            if lacking > 0:
                os.truncate(self._path, max(0, self._path.stat().st_size - lacking))

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._path.parent).free
