"""Landlock: the child opens no file but those listed, and signals no other process. See landlock(7)."""

import os
import stat
import struct
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from genscore.sandbox import linux

# The same numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION = _PATH_BENEATH = 1
_O_PATH = getattr(os, "O_PATH", 0)

_WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE, _IOCTL = 1 << 1, 1 << 2, 1 << 3, 1 << 14, 1 << 15
_FILE_RIGHTS_SINCE = {1: (1 << 13) - 1, 2: 1 << 13, 3: _TRUNCATE, 5: _IOCTL}
_TCP_RIGHTS_SINCE = {4: 0b11}
_SCOPES_SINCE = {6: 0b11}  # abstract Unix sockets, and signals


@cache
def version() -> int:
    """The kernel's Landlock version, or 0 if it has none."""
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_VERSION) if linux.IS_LINUX else 0
    except OSError:
        return 0


class Ruleset:
    """Denies all that this kernel can deny, except what is allowed before `enforce`."""

    def __init__(self) -> None:
        handled = struct.pack("=QQQ", *map(_supported, (_FILE_RIGHTS_SINCE, _TCP_RIGHTS_SINCE, _SCOPES_SINCE)))
        self._descriptor = linux.call("syscall", _CREATE_RULESET, handled, len(handled), 0)

    def allow(self, readable: Iterable[Path], writable: Iterable[Path]) -> None:
        for path in readable:
            self._allow(path, _READ_FILE)
        for path in writable:
            self._allow(path, _READ_FILE | _WRITE_FILE | _TRUNCATE)

    def allow_devices(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._allow(path, _READ_FILE | _WRITE_FILE | _IOCTL)

    def enforce(self) -> None:
        """Binds this thread and those that it starts."""
        linux.call("syscall", _RESTRICT_SELF, self._descriptor, 0)
        os.close(self._descriptor)

    def _allow(self, path: Path, rights: int) -> None:
        rights &= _supported(_FILE_RIGHTS_SINCE)
        try:
            target = os.open(path, _O_PATH)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return  # whoever needs it meets the same error, and can say what the file was for
        try:
            if stat.S_ISDIR(os.fstat(target).st_mode):
                rights |= _READ_DIR
            linux.call("syscall", _ADD_RULE, self._descriptor, _PATH_BENEATH, struct.pack("=Qi", rights, target), 0)
        finally:
            os.close(target)


def _supported(rights_since: dict[int, int]) -> int:
    return sum(rights for since, rights in rights_since.items() if since <= version())
