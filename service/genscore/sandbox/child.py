"""The life of a child: confine itself, wait for one job, answer, and exit."""

import json
import os
import pkgutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import NoReturn, get_type_hints

from pydantic import BaseModel

from genscore.errors import GenscoreError
from genscore.sandbox import failures, messages
from genscore.sandbox.guards import Confinement
from genscore.sandbox.messages import Job
from genscore_schemas.evaluation import Progress

_CHANNEL = 3
_PROGRESS_SECONDS = 0.2


def main(module: ModuleType, channel: int, output: int) -> NoReturn:
    """Run one job. It never returns into the server's code, and runs none of its exit handlers."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that it counts as a kill from outside
        _keep_only(channel, output)
        confinement, caller = Confinement(), _Caller()
        caller.send("ready")
        job = caller.next_job()
        confinement.restrict_files(job)
        if job.device == "cuda":
            _start_cuda(module, caller)
        confinement.restrict_the_rest(job)
        caller.send("working")
        _work(pkgutil.resolve_name(job.function), job, caller)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


class _Caller:
    """The child's end of the channel. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stage: str | None = None
        self._quiet_until = 0.0

    def next_job(self) -> Job:
        with os.fdopen(_CHANNEL, "rb", closefd=False) as lines:
            _, job = json.loads(lines.readline())
        return Job.model_validate(job)

    def send(self, kind: messages.Kind, body: BaseModel | None = None) -> None:
        unsent = memoryview(messages.encode(kind, body))
        with self._lock:
            while unsent:
                unsent = unsent[os.write(_CHANNEL, unsent) :]

    def progress(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.stage != self._stage or now >= self._quiet_until:
            self._stage, self._quiet_until = progress.stage, now + _PROGRESS_SECONDS
            self.send("progress", progress)


def _start_cuda(module: ModuleType, caller: _Caller) -> None:
    """Have the module start the driver, with a model of its own. No user's byte has been read yet."""
    try:
        module.start_cuda()
    except GenscoreError as error:
        caller.send("problem", error.problem)
        os._exit(1)


def _work(function: Callable[..., BaseModel], job: Job, caller: _Caller) -> NoReturn:
    def fail(error: BaseException | None) -> NoReturn:
        try:
            if not isinstance(error, GenscoreError):
                traceback.print_exception(error)
            caller.send("problem", failures.refusal_for(error or RuntimeError(), job.memory_mb).problem)
        except MemoryError:
            os.write(2, b"MemoryError\n")
        finally:
            os._exit(1)

    # A thread that dies leaves the others waiting for it, or leaves its rows uncounted.
    threading.excepthook = lambda event: fail(event.exc_value)
    sys.unraisablehook = lambda event: fail(event.exc_value) if isinstance(event.exc_value, MemoryError) else None
    try:
        request_class = next(iter(get_type_hints(function).values()))
        caller.send("result", function(request_class.model_validate(job.request), caller.progress))
    except BaseException as error:
        fail(error)
    os._exit(0)


def _keep_only(channel: int, output: int) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(channel, _CHANNEL)
    for descriptor in (1, _CHANNEL):
        os.set_blocking(descriptor, True)  # they are not if the caller has set a default timeout for sockets
    for descriptor in map(int, os.listdir("/proc/self/fd" if sys.platform == "linux" else "/dev/fd")):  # noqa: PTH208
        if descriptor > _CHANNEL:
            with suppress(OSError):  # the listing's own is closed already
                os.close(descriptor)
