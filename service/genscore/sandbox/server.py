"""The fork server: it imports one module once, forks children on demand, and reads no user's file.

The caller asks for a child by sending three sockets: the child's channel, its output, and a lifeline that stays
here. When the caller lets go of the lifeline, the child is killed; when the child ends, its exit code goes down the
lifeline. When the caller itself is gone, so are all the children and the server.
"""

import gc
import importlib
import os
import selectors
import signal
import socket
import sys
from contextlib import suppress
from types import ModuleType
from typing import NoReturn

from genscore.sandbox import child, guards, machine


def main(module_name: str) -> NoReturn:
    """The caller's socket is the standard input. Standard error is for a failure to start."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to every process, while the caller still drains
    control = socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    module = _preload(module_name)
    os.dup2(nothing, 2)
    server = _Server(module, control)
    try:
        server.serve()
    finally:
        server.kill_children()
        os._exit(0)


class _NoPandas:
    """pyarrow imports pandas wherever it finds it, which would cost each child a few hundred milliseconds."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The sandbox does without pandas.", name=name)


def _preload(module_name: str) -> ModuleType:
    """Import the module, and call its `warm_up()` once for all children. That must leave no thread and no open file."""
    sys.meta_path.insert(0, _NoPandas())
    module = importlib.import_module(module_name)
    if hasattr(module, "warm_up"):
        module.warm_up()
    for fill_cache in (machine.usable_cores, machine.usable_memory, machine.cpu_name, guards.runtime_files):
        fill_cache()
    gc.collect()
    gc.freeze()  # or each child's first collection would copy every page that holds an object
    return module


class _Server:
    def __init__(self, module: ModuleType, control: socket.socket) -> None:
        self._module, self._control = module, control
        self._lifelines: dict[int, socket.socket] = {}
        self._signals, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the caller's thread may have blocked some
        self._selector = selectors.PollSelector()
        self._selector.register(control, selectors.EVENT_READ)
        self._selector.register(self._signals, selectors.EVENT_READ)

    def serve(self) -> None:
        while True:
            key, _ = self._selector.select()[0]  # one at a time, as handling one can close another
            if key.fileobj is self._signals:
                self._signals.recv(4096)
                self._reap()
            elif key.fileobj is not self._control:
                self._selector.unregister(key.fileobj)
                os.kill(key.data, signal.SIGKILL)
            elif descriptors := socket.recv_fds(self._control, 1, 3)[1]:
                self._fork(*descriptors)
            else:
                return

    def kill_children(self) -> None:
        for pid in self._lifelines:
            os.kill(pid, signal.SIGKILL)
        for pid in self._lifelines:
            os.waitpid(pid, 0)

    def _fork(self, channel: int, output: int, lifeline: int) -> None:
        try:
            pid = os.fork()
        except OSError:
            os.close(lifeline)  # only this request fails; the running children carry on
        else:
            if pid == 0:
                signal.set_wakeup_fd(-1)
                child.main(self._module, channel, output)
            self._lifelines[pid] = socket.socket(fileno=lifeline)
            self._selector.register(self._lifelines[pid], selectors.EVENT_READ, pid)
        os.close(channel)
        os.close(output)

    def _reap(self) -> None:
        while self._lifelines:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return
            with self._lifelines.pop(pid) as lifeline, suppress(KeyError, OSError):  # the caller may have let go
                self._selector.unregister(lifeline)
                lifeline.send(b"%d" % os.waitstatus_to_exitcode(status))
