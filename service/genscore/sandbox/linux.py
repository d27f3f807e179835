"""The Linux calls that Python's library lacks, and the guards that take only one or two of them."""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

IS_LINUX = sys.platform == "linux"

_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1

Argument = int | bytes | ctypes.Array[ctypes.c_uint32] | None


def call(function: str, *arguments: Argument) -> int:
    """Call the C library. Bytes are passed as a pointer to them."""
    answer: int = getattr(_libc(), function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if answer < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return answer


def die_with_parent() -> None:
    call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def drop_privileges() -> None:
    """Root could lift its own limits. It keeps only the right to open other users' files, which Landlock narrows."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    if any(sets):
        effective, permitted = sets[0] & _CAP_DAC_OVERRIDE, sets[1] & _CAP_DAC_OVERRIDE
        call("capset", header, (ctypes.c_uint32 * 6)(effective, permitted))


def volunteer_for_oom_killer() -> None:
    with suppress(OSError):  # some containers mount /proc read-only
        Path("/proc/self/oom_score_adj").write_bytes(b"1000")


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
