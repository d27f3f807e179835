"""Find out which guards really hold, by having a child try what each one forbids.

That a kernel accepts a guard proves nothing: gVisor, for one, takes RLIMIT_DATA but does not apply it to mmap.
"""

import mmap
import os
import socket
from collections.abc import Callable, Collection
from functools import cache
from typing import Literal

from pydantic import BaseModel

from genscore.errors import GenscoreError
from genscore.sandbox import linux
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
_NEEDS: dict[Guard, str] = {
    "memory": "a kernel that applies RLIMIT_DATA to mmap, which gVisor does not",
    "landlock": "Linux 5.13 or later with Landlock turned on, and a container's profile that allows its calls",
    "seccomp": "a kernel for x86-64 or ARM64 with seccomp filters, and a container's profile that allows that call",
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


def require_guards(device: Device, waived: Collection[Guard]) -> None:
    """Refuse to run untrusted models unless every guard holds or is waived. Only Linux has them to ask for."""
    if not linux.IS_LINUX:
        return
    missing = [guard for guard in _NEEDS if guard not in active_guards(device)]
    if refused := [guard for guard in missing if guard not in waived]:
        needs = " ".join(f"{guard} needs {_NEEDS[guard]}." for guard in refused)
        raise GenscoreError(
            "invalid_request",
            f"This process would run other people's models, but the sandbox lacks a guard here: {', '.join(refused)}.",
            f"{needs} If you trust every model that it will get, set GENSCORE_WITHOUT_GUARDS={','.join(missing)}.",
        )


def probe(request: Guards, progress: object) -> Guards:
    """Runs in the child."""
    return Guards(names=[name for name in request.names if _is_refused(_FORBIDDEN[name])])


def _is_refused(action: Callable[[], object]) -> bool:
    try:
        action()
    except OSError:
        return True
    return False
