"""The caller's side of the fork servers: one for each module, started on demand, each with a child forked ahead."""

import atexit
import importlib.util
import logging
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from genscore.sandbox import failures

_log = logging.getLogger(__name__)

ENTRY = "genscore.child.entry"

# A server gets the caller's libraries, and none of its secrets or stray files.
_SETTINGS = {
    "ORT_DISABLE_TELEMETRY": "1",
    # These keep libraries from reserving memory that counts against the cap, and from starting threads before a fork.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "MALLOC_ARENA_MAX": "2",
    "OPENBLAS_NUM_THREADS": "1",
    # Keeps each batch's buffers for the next one, where glibc would return them and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(16 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20),
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # or macOS aborts a forked child that uses a system framework
    "PYTHONUTF8": "1",
}
_INHERITED = (
    "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX",
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
)  # fmt: skip
_START = "import sys; sys.path[:0] = sys.argv[2:]; from genscore.sandbox.server import main; main(sys.argv[1])"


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
                [sys.executable, "-P", "-s", "-c", _START, module, *_import_path(module)],
                env={name: os.environ[name] for name in _INHERITED if name in os.environ} | _SETTINGS,
                cwd="/",
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for the caller alone
            )

    def is_alive(self, wait_seconds: float = 0) -> bool:
        return not _has_ended(self._control, wait_seconds)

    def take_child(self) -> Child:
        spare, self._spare = self._spare, None
        if spare and not _has_ended(spare.lifeline):
            return spare
        if spare:
            spare.close()
        return self._fork()

    def fork_ahead(self) -> None:
        self._spare = self._spare or self._fork()

    def stop(self, wait_seconds: float = 0) -> None:
        """Given a moment, the server kills and reaps its children itself."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
        if not wait_seconds or self.is_alive(wait_seconds):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        _, errors = self._process.communicate()
        if self._process.returncode and not wait_seconds:
            text = errors.decode(errors="replace")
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


def _import_path(module: str) -> list[Path]:
    """The caller's import path, less the working directory and the script's folder, unless our code is there."""
    homes = [home for name in ("genscore", "genscore_schemas", module.partition(".")[0]) for home in _homes(name)]
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    stray = {_resolved(""), _resolved(script).parent if script else None}.difference(homes)
    return [entry for entry in dict.fromkeys([*map(_resolved, sys.path), *homes]) if entry not in stray]


def _homes(package: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place).parent.resolve() for place in places if place]


def _resolved(path: str) -> Path:
    try:
        return Path(path).resolve()
    except FileNotFoundError:  # a relative path, and the working directory has been deleted
        return Path(os.devnull)


_servers: dict[str, _ForkServer] = {}
_lock = threading.Lock()


def warm_up(module: str = ENTRY) -> None:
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


def reap_server(module: str) -> None:
    """Log why the module's server ended, if it has or is just about to, and end what it left behind."""
    with _lock:
        if module in _servers and not _servers[module].is_alive(wait_seconds=0.05):
            _servers.pop(module).stop()


def _server_for(module: str) -> _ForkServer:
    if module in _servers and not _servers[module].is_alive():
        _servers.pop(module).stop()
    if module not in _servers:
        _servers[module] = _ForkServer(module)
    return _servers[module]


def _has_ended(end: socket.socket, wait_seconds: float = 0) -> bool:
    """Whether the peer is gone. It must be one that is silent for as long as it lives."""
    poll = select.poll()
    poll.register(end, select.POLLIN)
    return bool(poll.poll(wait_seconds * 1000))


@atexit.register
def _stop_servers() -> None:
    with _lock:
        while _servers:
            _servers.popitem()[1].stop(wait_seconds=0.25)


def _disown_servers() -> None:
    """A fork of the caller must neither share its servers nor keep them alive."""
    global _lock
    _lock = threading.Lock()
    while _servers:
        _servers.popitem()[1].close()


if os.name == "posix":
    os.register_at_fork(after_in_child=_disown_servers)
