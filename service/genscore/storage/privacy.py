"""Keep the service's folders from the machine's other users."""

import os
import stat
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_ENTRIES = ("genscore.sqlite*", "files", "outputs", "shards", "scratch", "cache", "processes")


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
