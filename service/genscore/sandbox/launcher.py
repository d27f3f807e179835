"""The caller's side of the fork servers: one for each module, started on demand, each with a child forked ahead."""

import atexit
import logging
import os
import select
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from genscore.sandbox import environment, failures

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Child:
    """The caller's ends of the sockets that `server` describes."""

    channel: socket.socket
    output: socket.socket
    lifeline: socket.socket

    def kill(self) -> None:
        """Has the server kill the child, and does not wait for that."""
        with suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_RDWR)  # closing is not enough if this process has forked
        self.close()

    def close(self) -> None:
        for end in (self.channel, self.output, self.lifeline):
            end.close()


class _ForkServer:
    def __init__(self, module: str) -> None:
        self._spare: Child | None = None
        self._control, far_end = socket.socketpair()
        self._control.setblocking(True)  # whatever default timeout the caller has set
        far_end.setblocking(True)
        with far_end:
            self._process = subprocess.Popen(
                environment.command(module),
                env=environment.variables(),
                cwd="/",
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the caller alone
            )

    def is_alive(self, patience: float = 0) -> bool:
        return not _has_ended(self._control, patience)

    def take_child(self) -> Child:
        spare, self._spare = self._spare, None
        if spare and not _has_ended(spare.lifeline):
            return spare
        if spare:
            spare.close()
        return self._fork()

    def fork_ahead(self) -> None:
        self._spare = self._spare or self._fork()

    def stop(self, patience: float = 0) -> None:
        """Given a moment, the server kills and reaps its children itself."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
        if not patience or self.is_alive(patience):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        _, last_words = self._process.communicate()
        if self._process.returncode and not patience:
            text = last_words.decode(errors="replace")
            _log.warning("The sandbox's fork server ended with code %d. %s", self._process.returncode, text)
        self.close()

    def close(self) -> None:
        self._control.close()
        if self._spare:
            self._spare.close()

    def _fork(self) -> Child:
        with ExitStack() as near_ends, ExitStack() as far_ends:
            near, far = [], []
            for _ in range(3):
                ours, theirs = socket.socketpair()
                near.append(near_ends.enter_context(ours))
                far.append(far_ends.enter_context(theirs).fileno())
            socket.send_fds(self._control, [b"f"], far)
            near_ends.pop_all()
        return Child(*near)


_servers: dict[str, _ForkServer] = {}
_lock = threading.Lock()


def warm_up(module: str = "genscore.child.entry") -> None:
    """Start the module's server, and have a child wait for the next run. Returns at once."""
    if os.name == "posix":
        with _lock, suppress(OSError):  # the run that needs the child will meet the error, if it lasts
            _server_for(module).fork_ahead()


def take_child(module: str) -> Child:
    """A child that has run nothing. It may still be on its way: it says when it is ready."""
    if os.name != "posix":
        raise failures.not_on_windows()
    with _lock:
        return _server_for(module).take_child()


def clear_away_dead_server(module: str) -> None:
    """Log why the module's server ended, if it has or is just about to, and end what it left behind."""
    with _lock:
        if module in _servers and not _servers[module].is_alive(patience=0.05):
            _servers.pop(module).stop()


def _server_for(module: str) -> _ForkServer:
    if module in _servers and not _servers[module].is_alive():
        _servers.pop(module).stop()
    if module not in _servers:
        _servers[module] = _ForkServer(module)
    return _servers[module]


def _has_ended(end: socket.socket, patience: float = 0) -> bool:
    """For a socket whose peer is silent for as long as it lives."""
    poll = select.poll()
    poll.register(end, select.POLLIN)
    return bool(poll.poll(patience * 1000))


@atexit.register
def _stop_servers() -> None:
    with _lock:
        while _servers:
            _servers.popitem()[1].stop(patience=0.25)


def _disown_servers() -> None:
    """A fork of the caller must neither share its servers nor keep them alive."""
    global _lock
    _lock = threading.Lock()
    while _servers:
        _servers.popitem()[1].close()


if os.name == "posix":
    os.register_at_fork(after_in_child=_disown_servers)
