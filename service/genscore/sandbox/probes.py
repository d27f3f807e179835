"""Find out which guards really hold, by having a child try what each one forbids.

That a kernel accepts a guard proves nothing: gVisor, for one, takes RLIMIT_DATA but does not apply it to mmap.
"""

import mmap
import os
import socket
from collections.abc import Callable
from functools import cache
from typing import Literal

from pydantic import BaseModel

from genscore.sandbox.launcher import ENTRY
from genscore.sandbox.messages import Device
from genscore.sandbox.running import Control, Limits, run

Guard = Literal["deadline", "memory", "landlock", "seccomp"]

_MEMORY_MB = 64
_FORBIDDEN: dict[Guard, Callable[[], object]] = {
    "memory": lambda: mmap.mmap(-1, 4 * _MEMORY_MB * 2**20, flags=mmap.MAP_PRIVATE),
    "landlock": lambda: os.open(os.sep, os.O_RDONLY),
    "seccomp": socket.socket,
}


class Guards(BaseModel):
    names: list[Guard]


@cache
def active_guards(device: Device = "cpu") -> list[Guard]:
    """The guards that bind a child on this system. Raises `GenscoreError` if no child can start on the device."""
    control = Control(Limits(seconds=120, memory_mb=_MEMORY_MB))
    request = Guards(names=list(_FORBIDDEN))
    held = run(f"{__name__}:probe", request, Guards, readable=[], control=control, device=device, preload=ENTRY)
    return ["deadline", *held.names]  # the caller keeps the deadline, so no kernel can fail to


def probe(request: Guards, progress: object) -> Guards:
    """Runs in the child."""
    return Guards(names=[name for name in request.names if _is_refused(_FORBIDDEN[name])])


def _is_refused(action: Callable[[], object]) -> bool:
    try:
        action()
    except OSError:
        return True
    return False
