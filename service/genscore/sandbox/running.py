"""One run, from the caller's side: hand a child its job, and watch it until it answers, ends or must be ended."""

import json
import logging
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from genscore.errors import GenscoreError, disk_full
from genscore.sandbox import failures, launcher, machine, messages
from genscore.sandbox.messages import Device, Job
from genscore_schemas.evaluation import Progress
from genscore_schemas.problem import Problem

T = TypeVar("T", bound=BaseModel)

MAX_FILE_BYTES = 32 * 2**30
MOST_ATTEMPTS = 4
_DEFAULT_MEMORY_SHARE = 0.8
_START_SECONDS = 120
_CANCEL_CHECK_SECONDS = 0.05
_KEPT_OUTPUT_BYTES = 16 * 2**10
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())  # a child's traceback is for a log, not for a terminal


@dataclass(frozen=True)
class Limits:
    seconds: float = 3600
    """Counted from when the child is ready, so a cold start is not charged to the job."""
    memory_mb: int | None = None
    """What the job may allocate, on top of the preloaded code. None means most of the usable memory."""


@dataclass(frozen=True)
class Control:
    limits: Limits = Limits()
    on_progress: Callable[[Progress], None] | None = None
    """Called in the caller's thread: at each new stage, and otherwise a few times a second."""
    cancelled: threading.Event | None = None
    """Set it, and the child is killed and the run raises `Cancelled`."""
    seconds_spent: float = 0
    """What earlier children of the same job have used of its time limit."""


class Cancelled(Exception):  # noqa: N818 - the caller asked for it, so it is no error
    """The run was stopped through `Control.cancelled`."""


def run(
    function: str,
    request: BaseModel,
    result: type[T],
    *,
    readable: Sequence[Path],
    writable: Sequence[Path] = (),
    control: Control,
    device: Device = "cpu",
    preload: str | None = None,
) -> T:
    """Call `function`, given as "module:name", in a fresh child; raise `GenscoreError` or `Cancelled` if it fails.

    The child is forked from a server that has imported `preload`, by default the function's module. It calls
    `function(request, progress)`, and takes the request's class from its first annotation. Of the caller's files it
    can read `readable` and write `writable`, which are created empty. For the device `cuda`, it first calls the
    preloaded module's `start_cuda()`. If it or its server is killed from outside, the function runs again.
    """
    module = preload or function.partition(":")[0]
    job = Job(
        function=function,
        request=request,
        readable=list(readable),
        writable=list(writable),
        memory_mb=control.limits.memory_mb or int(machine.usable_memory() * _DEFAULT_MEMORY_SHARE) // 2**20,
        file_bytes=MAX_FILE_BYTES,
        device=device,
    )
    refusal = failures.cannot_start()
    for _ in range(MOST_ATTEMPTS):
        try:
            child = launcher.take_child(module)
        except OSError as error:
            _log.warning("No child could be started: %s", error)
            continue
        try:
            _create_empty(writable)
            return _Run(module, child, job, control).outcome(result)
        except _ChildLostError as lost:
            refusal = lost.refusal
            launcher.reap_server(module)
        finally:
            child.kill()
    raise refusal


def _create_empty(files: Sequence[Path]) -> None:
    try:
        for file in files:
            file.write_bytes(b"")
    except OSError as error:
        _log.warning("A job's file could not be created: %s", error)
        raise failures.cannot_write(error) from None


class _ChildLostError(Exception):
    """The child or its server went away for a reason that is not the job's, as far as we can tell."""

    def __init__(self, refusal: GenscoreError | None = None) -> None:
        super().__init__("A child was lost.")
        self.refusal = refusal or failures.cannot_start()
        """What to say if it keeps happening."""


class _Run:
    def __init__(self, module: str, child: launcher.Child, job: Job, control: Control) -> None:
        self._module, self._child, self._job, self._control = module, child, job, control
        self._started = self._working = False
        self._deadline = time.monotonic() + _START_SECONDS
        self._oom_kills_before = 0
        self._output = b""

    def outcome(self, result: type[T]) -> T:
        try:
            for line in self._lines():
                match _parsed(line, result):
                    case "result", answer:
                        return answer  # type: ignore[no-any-return]
                    case "problem", problem if problem.detail == disk_full().problem.detail:
                        raise disk_full()  # its class does not cross the channel
                    case "problem", problem:
                        raise GenscoreError.from_problem(problem)
                    case "ready", _ if not self._started:
                        self._start()
                    case "working", _:
                        self._working = True
                    case "progress", progress if self._control.on_progress:
                        self._control.on_progress(progress)
            raise self._cause_of_death()
        except (GenscoreError, _ChildLostError) as error:
            self._read_output()
            if self._output:
                _log.warning("%s The child wrote:\n%s", error, self._output.decode(errors="replace"))
            raise

    def _start(self) -> None:
        try:
            self._child.channel.settimeout(_START_SECONDS)
            self._child.channel.sendall(messages.encode("job", self._job))
        except OSError:
            raise _ChildLostError from None
        self._started = True
        self._deadline = time.monotonic() + self._control.limits.seconds - self._control.seconds_spent
        self._oom_kills_before = machine.oom_kills()
        launcher.warm_up(self._module)

    def _lines(self) -> Iterator[bytearray]:
        """The child's messages, until the lifeline has news and all that came before it has been read."""
        child, unfinished = self._child, bytearray()
        with selectors.PollSelector() as selector:
            for end in (child.channel, child.output, child.lifeline):
                end.setblocking(False)
                selector.register(end, selectors.EVENT_READ)
            while True:
                ready = [key.fileobj for key, _ in selector.select(self._time_to_wait())]
                if child.output in ready and not self._read_output():
                    selector.unregister(child.output)
                if child.channel in ready:
                    if not (chunk := _receive(child.channel)):
                        selector.unregister(child.channel)
                    unfinished += chunk
                    if len(unfinished) > messages.MAX_MESSAGE_BYTES:
                        raise failures.too_large()
                    if b"\n" in chunk:
                        *lines, unfinished = unfinished.split(b"\n")
                        yield from lines
                elif child.lifeline in ready:
                    return

    def _time_to_wait(self) -> float:
        """The seconds until the next look at the clock. Raises if the run is cancelled or overdue."""
        cancelled, left = self._control.cancelled, self._deadline - time.monotonic()
        if cancelled and cancelled.is_set():
            raise Cancelled
        if left > 0:
            return min(left, _CANCEL_CHECK_SECONDS if cancelled else 3600)
        if not self._started:
            raise failures.cannot_start()
        if self._wrote_of_no_memory():  # some libraries hang after a failed allocation
            raise failures.out_of_memory(self._job.memory_mb)
        raise failures.out_of_time(self._control.limits.seconds)

    def _read_output(self) -> bool:
        chunk = _receive(self._child.output)
        self._output = (self._output + chunk)[-_KEPT_OUTPUT_BYTES:]
        return bool(chunk)

    def _wrote_of_no_memory(self) -> bool:
        return failures.tells_of_no_memory(self._output.decode(errors="replace"))

    def _cause_of_death(self) -> Exception:
        report = _receive(self._child.lifeline)
        if not report or not self._working:
            return _ChildLostError()
        self._read_output()
        exit_code = int(report)
        ended_by = failures.signal_name(exit_code)
        if ended_by == "SIGKILL" and machine.oom_kills() > self._oom_kills_before:
            # The kernel kills children first, also when it is another program that took the memory.
            return _ChildLostError(failures.out_of_memory(self._job.memory_mb))
        if ended_by in _FROM_OUTSIDE:
            _log.warning("A child was ended from outside, by %s.", ended_by)
            return _ChildLostError(failures.killed(ended_by, MOST_ATTEMPTS))
        if self._wrote_of_no_memory():
            return failures.out_of_memory(self._job.memory_mb)
        return failures.ended(exit_code)


def _parsed(line: bytearray, result: type[BaseModel]) -> tuple[messages.Kind, Any]:
    """A message, checked against its schema, since a model may have taken over the child."""
    schemas: dict[str, type[BaseModel]] = {"result": result, "progress": Progress, "problem": Problem}
    try:
        kind, body = json.loads(line)
        schema = schemas.get(kind)
        return kind, schema and schema.model_validate(body)
    except (ValueError, TypeError, RecursionError) as error:
        _log.warning("A child's message could not be read: %.2000s", error)
        raise failures.failed("gave an answer that could not be read") from None


def _receive(end: socket.socket) -> bytes:
    try:
        return end.recv(2**18)
    except (BlockingIOError, ConnectionError):
        return b""
