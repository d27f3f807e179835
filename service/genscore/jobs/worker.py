"""Run one job from its record to its result, through outages, deletion and shutdown."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from genscore import sandbox
from genscore.errors import GenscoreError, our_fault
from genscore.jobs.kinds import KINDS, Work
from genscore.jobs.queue import Interrupted
from genscore.settings import Settings
from genscore.storage.attempts import Attempts, Conclusion
from genscore.storage.jobs import Job
from genscore.storage.outages import is_outage, outage_of
from genscore.storage.store import Store, output_key
from genscore_schemas.evaluation import Progress

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_ATTEMPTS = 4
_LONGEST_PAUSE_SECONDS = 5


@dataclass(eq=False)
class _Run:
    job_id: str
    cancelled: threading.Event = field(default_factory=threading.Event)
    progress: Progress | None = None

    def advance(self, progress: Progress) -> None:
        self.progress = progress


class Worker:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._limits = store, settings.limits
        self._attempts = Attempts(store.database)
        # DBOS has one limit for all workers, which may exceed this machine's.
        self._slots = threading.Semaphore(settings.slots)
        self._runs: set[_Run] = set()
        self._interrupted = False

    def run(self, job_id: str) -> None:
        run = _Run(job_id)
        with self._slots, self._store.signals.listening(f"deleted {job_id}", run.cancelled.set):
            self._runs.add(run)
            try:
                if self._interrupted:
                    raise Interrupted
                self._attempt(run)
            except sandbox.Cancelled:
                if self._interrupted:
                    with suppress(GenscoreError):
                        self._attempts.hand_back(job_id)
                    raise Interrupted from None
            finally:
                self._runs.discard(run)
        self._store.signals.send(f"finished {job_id}")

    def publish_progress(self) -> None:
        """Store each running job's progress, and stop those that were deleted or finished elsewhere."""
        for run in self._runs.copy():
            if not self._attempts.note_progress(run.job_id, run.progress):
                run.cancelled.set()

    def interrupt(self) -> None:
        """Stop the running jobs, and leave them to be run again."""
        self._interrupted = True
        for run in self._runs.copy():
            run.cancelled.set()

    def _attempt(self, run: _Run) -> None:
        job = self._retrying(run, lambda: self._attempts.start(run.job_id))
        if job is None:
            return
        started, facts = time.monotonic(), {"evaluation_id": job.id, "kind": job.kind, "attempt": job.attempts}
        log.info("Job started", extra=facts)
        try:
            self._complete(run, job)
        except sandbox.Cancelled:
            log.info("Job stopped", extra=facts)
            raise
        except Exception as error:
            if not isinstance(error, GenscoreError):
                log.exception("Unexpected error in a job", extra=facts)
                error = our_fault(job.id)
            problem = error.problem
            self._retrying(run, lambda: self._attempts.fail(job.id, problem))
            log.info("Job failed", extra={**facts, "code": problem.code})
        else:
            log.info("Job succeeded", extra={**facts, "seconds": round(time.monotonic() - started, 3)})

    def _complete(self, run: _Run, job: Job) -> None:
        if job.attempts > MOST_ATTEMPTS:
            raise GenscoreError(
                "inference_failed",
                f"The worker died each of the {MOST_ATTEMPTS} times that it ran this job.",
                "Its machine may have run out of memory: lower GENSCORE_JOB_MEMORY_MB or GENSCORE_SLOTS, and resend.",
            )
        conclusion = self._retrying(run, lambda: self._compute(run, job))
        if not self._retrying(run, lambda: self._attempts.succeed(job.id, conclusion)):
            with suppress(GenscoreError):
                if self._store.jobs.get(job.id) is None:  # it was deleted while its output was being stored
                    self._store.blobs.delete(output_key(job.id))

    def _compute(self, run: _Run, job: Job) -> Conclusion:
        output = self._store.blobs.scratch / uuid.uuid4().hex
        with ExitStack() as stack, outage_of("disk", OSError):
            output.parent.mkdir(parents=True, exist_ok=True)
            stack.callback(output.unlink, missing_ok=True)
            files = {
                role: [stack.enter_context(self._store.files.local(file)) for file in group]
                for role, group in job.files.items()
            }
            control = sandbox.Control(self._limits, run.advance, run.cancelled)
            conclusion = KINDS[job.kind](Work(files, job.options, output, control))
            if output.exists():
                self._retrying(run, lambda: self._store.blobs.put(output_key(job.id), output))
            return conclusion

    def _retrying(self, run: _Run, action: Callable[[], T]) -> T:
        """Call `action` until it meets no outage. An outage is not the job's fault, so it never fails the job."""
        pause = 0.25
        while True:
            try:
                return action()
            except GenscoreError as error:
                if not is_outage(error):
                    raise
            if pause >= 1:  # more than a hiccup: a request that waits for this job should get its 503
                self._store.signals.send(f"stalled {run.job_id}")
            if run.cancelled.wait(pause):
                raise sandbox.Cancelled
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
