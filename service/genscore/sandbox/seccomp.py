"""A seccomp filter: the child opens no socket, starts no program and touches no other process. See seccomp(2)."""

import ctypes
import errno
import os
import platform
import struct
import sys
from functools import cache

from genscore.sandbox import linux

_MACHINES = ("x86_64", "aarch64")
# Each pair holds a number on those two machines; None where the call does not exist.
_AUDIT_ARCH = (0xC000003E, 0xC00000B7)
_SECCOMP, _CLONE, _CLONE3, _PRLIMIT = (317, 277), (56, 220), (435, 435), (302, 261)
_ONLY_AT_ITSELF = {
    "kill": (62, 129),
    "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
}
_DENIED = {
    # The network.
    "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203), "bind": (49, 200), "io_uring_setup": (425, 425),
    # Other programs and processes.
    "execve": (59, 221), "execveat": (322, 281), "fork": (57, None), "vfork": (58, None), "ptrace": (101, 117),
    "process_vm_readv": (310, 270), "process_vm_writev": (311, 271), "tkill": (200, 130), "pidfd_open": (434, 434),
    "pidfd_send_signal": (424, 424), "setsid": (112, 157), "setpgid": (109, 154),
    # Changes to files that Landlock does not cover, or not in every version.
    "truncate": (76, 45), "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    # Memory that the cap does not count, stored secrets, and the usual ways into the kernel.
    "memfd_create": (319, 279), "shmget": (29, 194), "shmat": (30, 196), "add_key": (248, 217),
    "request_key": (249, 218), "keyctl": (250, 219), "unshare": (272, 97), "setns": (308, 268), "bpf": (321, 280),
    "perf_event_open": (298, 241), "userfaultfd": (323, 282),
}  # fmt: skip

_SET_FILTER = _ON_ALL_THREADS = 1
_CLONE_THREAD = 0x10000
_FIRST_X32_CALL = 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_CALL, _ARCH, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_INSTRUCTION = struct.Struct("=HBBI")


@cache
def available() -> bool:
    if not linux.IS_LINUX or platform.machine() not in _MACHINES or sys.maxsize < 2**32:
        return False
    try:
        _set_filter(None)
    except OSError as error:
        return error.errno == errno.EFAULT  # a kernel that has filters gets as far as reading this missing one
    return False


def enforce() -> None:
    """Bind every thread of this process."""
    program = _program(_MACHINES.index(platform.machine()), os.getpid())
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(buffer))
    _set_filter(header)


def _set_filter(header: bytes | None) -> None:
    number = _SECCOMP[_MACHINES.index(platform.machine())]
    if thread := linux.call("syscall", number, _SET_FILTER, _ON_ALL_THREADS, header):
        raise OSError(f"seccomp: the thread {thread} cannot take the filter")


def _program(machine: int, pid: int) -> bytes:
    deny = _step(_RETURN, _FAIL_WITH | errno.EPERM)
    only_at_itself = _allow_if_first_argument(_IF_EQUAL, pid) + deny
    steps = [
        _step(_LOAD, _ARCH),
        _step(_IF_EQUAL, _AUDIT_ARCH[machine], skip_if_true=1) + deny,
        _step(_LOAD, _CALL),
        _step(_IF_AT_LEAST, _FIRST_X32_CALL, skip_if_false=1) + deny,
        # A filter cannot see clone3's flags. Told that it does not exist, the C library starts threads with clone.
        _on_call(_CLONE3[machine], _step(_RETURN, _FAIL_WITH | errno.ENOSYS)),
        _on_call(_CLONE[machine], _allow_if_first_argument(_IF_ANY_BIT, _CLONE_THREAD) + deny),
        _on_call(_PRLIMIT[machine], _allow_if_first_argument(_IF_EQUAL, 0) + deny),
        *(_on_call(pair[machine], only_at_itself) for pair in _ONLY_AT_ITSELF.values()),
        *(_on_call(pair[machine], deny) for pair in _DENIED.values()),
        _step(_RETURN, _ALLOW),
    ]
    return b"".join(steps)


def _on_call(number: int | None, steps: bytes) -> bytes:
    return b"" if number is None else _step(_IF_EQUAL, number, skip_if_false=len(steps) // _INSTRUCTION.size) + steps


def _allow_if_first_argument(test: int, value: int) -> bytes:
    return _step(_LOAD, _FIRST_ARGUMENT) + _step(test, value, skip_if_false=1) + _step(_RETURN, _ALLOW)


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return _INSTRUCTION.pack(operation, skip_if_true, skip_if_false, value)
