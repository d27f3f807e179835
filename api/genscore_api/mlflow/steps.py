"""The steps of a durable workflow that waits for a registry for as long as it takes."""

import logging
import threading
from collections.abc import Callable
from types import NoneType
from typing import TypeVar

from pydantic import TypeAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from genscore import sandbox
from genscore.errors import BusyError, GenscoreError, UnavailableError
from genscore.jobs.queue import Interrupted, run_step
from genscore_api.mlflow.registry import FilesUnavailableError, VersionGoneError

log = logging.getLogger(__name__)
T = TypeVar("T")

_BACKOFF = wait_exponential(multiplier=0.5, max=60)
_MOST_TRIES_OF_A_FILE = 10


class DroppedError(Exception):
    """The version is gone, or its registry refuses to talk of it, so there is nobody to tell a verdict to."""


class Steps:
    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping

    def run(self, name: str, returns: type[T], action: Callable[[], T]) -> T:
        """Record the action's result, which a resumed workflow then takes from the record.

        After a crash, the step that was under way runs again. Workflows outlive an upgrade, so their steps must keep
        their names and their order.
        """
        schema = TypeAdapter(returns)

        def recorded() -> str | None:
            try:
                return schema.dump_json(self.patiently(action)).decode()
            except (VersionGoneError, GenscoreError) as error:
                log.warning("Delivery dropped", extra={"reason": str(error)})
                return None

        result = run_step(name, recorded)
        if result is None:
            raise DroppedError
        return schema.validate_json(result)

    def do(self, name: str, action: Callable[[], None]) -> None:
        self.run(name, NoneType, action)

    def patiently(self, action: Callable[[], T]) -> T:
        """Try again, with back-off, through an outage or a full queue."""
        failed_files = 0

        def may_pass(error: BaseException) -> bool:
            nonlocal failed_files
            failed_files += isinstance(error, FilesUnavailableError)
            return isinstance(error, UnavailableError | BusyError) and failed_files < _MOST_TRIES_OF_A_FILE

        retrying = Retrying(retry=retry_if_exception(may_pass), wait=_BACKOFF, before_sleep=_log_wait, sleep=self.pause)
        if self._stopping.is_set():
            raise Interrupted
        try:
            return retrying(action)
        except sandbox.Cancelled:
            raise Interrupted from None

    def pause(self, seconds: float) -> None:
        """If this process stops meanwhile, leave the workflow to the next."""
        if self._stopping.wait(seconds):
            raise Interrupted


def _log_wait(state: RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, GenscoreError)
    log.warning("Delivery waits", extra={"reason": error.problem.detail, "seconds": state.upcoming_sleep})
