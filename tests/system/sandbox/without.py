"""`python without.py GUARDS COMMAND...` runs the command as on a kernel that lacks those guards."""

import ctypes
import errno
import os
import platform
import struct
import sys

_CALLS = {"landlock": 444, "seccomp": {"x86_64": 317, "aarch64": 277}[platform.machine()]}
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_SET_NO_NEW_PRIVS, _SET_SECCOMP, _FILTER = 38, 22, 2


def main(guards, *command):
    steps = [(_LOAD, 0, 0, 0)]
    for guard in guards.split(","):
        steps += [(_IF_EQUAL, 0, 1, _CALLS[guard]), (_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    assert prctl(_SET_SECCOMP, ctypes.c_long(_FILTER), struct.pack("HP", len(steps), ctypes.addressof(program))) == 0
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
