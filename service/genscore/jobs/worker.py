"""Run one job from its record to its result, through outages, pauses, deletion and shutdown."""

import logging
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tenacity import Retrying, retry_if_exception, wait_exponential

from genscore import sandbox
from genscore.errors import DiskFullError, GenscoreError, UnavailableError, our_fault
from genscore.jobs.kinds import KINDS, continue_evaluation
from genscore.jobs.queue import Interrupted, Queue
from genscore.jobs.work import Work, files_lost
from genscore.settings import MB, Settings
from genscore.storage.attempts import Attempt, LeaseLostError
from genscore.storage.jobs import Job
from genscore.storage.outages import outage_of
from genscore.storage.shards import ShardAttempt
from genscore.storage.store import Store
from genscore_schemas.evaluation import Progress

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_ATTEMPTS = 4
_PAUSES_ON_A_FULL_DISK = (1, 3, 1)
"""After each try. The child's files take room until it has ended, and other work may have taken some for a while."""
_BACKOFF = wait_exponential(multiplier=0.25, max=5)


@dataclass(eq=False)
class _Run:
    """An attempt while it runs in this process."""

    attempt: Attempt
    facts: dict[str, object]
    """For the log."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    progress: Progress | None = None

    def advance(self, progress: Progress) -> None:
        self.progress = progress


class Worker:
    def __init__(self, store: Store, queue: Queue, settings: Settings) -> None:
        self._store, self._queue, self._settings = store, queue, settings
        self._slots = threading.Condition()
        self._in_slots: set[Hashable] = set()
        self._runs: set[_Run] = set()
        self._interrupted = False

    def run(self, job_id: str, shard: int | None) -> None:
        """Run a job, or one shard of it, until its end is recorded. Raises `Interrupted` to leave it to another."""
        with self._slot((job_id, shard)):
            while not self._settle(self._new_run(job_id, shard)):
                # Even the rightful worker can lose the lease, to one that was paused just before it took it.
                if self._interrupted or not self._queue.is_assigned_here(job_id, shard):
                    raise Interrupted

    def look_for_work(self) -> None:
        """Unless every slot is taken: the queue looks again whenever a job ends."""
        if len(self._in_slots) < self._settings.slots:
            self._queue.wake()

    def publish_progress(self) -> None:
        """Store each running job's progress, and stop those that were deleted, finished or taken over."""
        for run in self._runs.copy():
            try:
                if run.attempt.count and not run.attempt.has_succeeded:
                    run.attempt.note_progress(run.progress)
            except LeaseLostError:
                run.cancelled.set()

    def interrupt(self) -> None:
        """Stop the running jobs, and leave them to be run again."""
        self._interrupted = True
        for run in self._runs.copy():
            run.cancelled.set()

    @contextmanager
    def _slot(self, workflow: Hashable) -> Iterator[None]:
        """Wait for one of this process's slots, since DBOS's one limit for all workers may exceed them.

        After a pause, a workflow can also come back while it still runs here. The second then waits for the first.
        """
        with self._slots:
            self._slots.wait_for(lambda: len(self._in_slots) < self._settings.slots and workflow not in self._in_slots)
            self._in_slots.add(workflow)
        try:
            yield
        finally:
            with self._slots:
                self._in_slots.remove(workflow)
                self._slots.notify_all()

    def _new_run(self, job_id: str, shard: int | None) -> _Run:
        database = self._store.database
        if shard is None:
            return _Run(Attempt(database, job_id), {"evaluation_id": job_id})
        return _Run(
            ShardAttempt(database, job_id, shard, self._queue.add_shard), {"evaluation_id": job_id, "shard": shard}
        )

    def _settle(self, run: _Run) -> bool:
        """Make the attempt. False if it was stopped or lost its lease before it had recorded an end."""
        attempt = run.attempt
        self._runs.add(run)
        try:
            with self._store.signals.listening(f"deleted {attempt.job_id}", run.cancelled.set):
                if self._interrupted:
                    return False
                if job := self._retrying(run, attempt.start):
                    self._run_and_log(run, job)
                return True
        except (sandbox.Cancelled, LeaseLostError):
            log.info("Job stopped", extra={**run.facts, "attempt": attempt.count})
            if self._interrupted:
                with suppress(GenscoreError, LeaseLostError):
                    attempt.hand_back()
            return False
        finally:
            self._runs.discard(run)

    def _run_and_log(self, run: _Run, job: Job) -> None:
        started, facts = time.monotonic(), {**run.facts, "kind": job.kind, "attempt": run.attempt.count}
        log.info("Job started", extra=facts)
        try:
            if run.attempt.count > MOST_ATTEMPTS:
                raise _kept_dying()
            self._retrying(run, lambda: self._work_if_it_fits(run, job))
        except (sandbox.Cancelled, LeaseLostError):
            raise
        except Exception as error:
            if not isinstance(error, GenscoreError):
                log.exception("Unexpected error in a job", extra=facts)
                error = our_fault(job.id)
            problem = error.problem
            self._retrying(run, lambda: run.attempt.fail(problem))
            self._store.signals.send(f"finished {job.id}")
            log.info("Job failed", extra={**facts, "code": problem.code})
        else:
            message = "Job succeeded" if run.attempt.has_succeeded else "Job advanced"  # by its plan, or by a shard
            log.info(message, extra={**facts, "seconds": round(time.monotonic() - started, 3)})

    def _work_if_it_fits(self, run: _Run, job: Job) -> None:
        """A disk that is full even without the job's files is an outage. One that only this job fills is not."""
        for seconds in _PAUSES_ON_A_FULL_DISK:
            with suppress(DiskFullError):
                return self._work(run, job)
            self._store.blobs.empty_cache()
            self._store.caches.empty()
            if run.cancelled.wait(seconds):
                raise sandbox.Cancelled
            self._store.check_room()
        raise _does_not_fit(self._store.free_bytes())

    def _work(self, run: _Run, job: Job) -> None:
        folder = self._store.blobs.scratch / uuid.uuid4().hex
        with ExitStack() as stack, outage_of("disk", OSError):
            folder.mkdir(parents=True)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            files = {
                role: [stack.enter_context(self._store.files.local(file)) for file in group]
                for role, group in job.files.items()
            }
            work = Work(
                job=job,
                attempt=run.attempt,
                files=files,
                output=folder / "output",
                control=sandbox.Control(self._settings.limits, run.advance, run.cancelled),
                settings=self._settings,
                store=self._store,
                queue=self._queue,
                retrying=partial(self._retrying, run, on_a_full_disk=False),
            )
            try:
                if isinstance(run.attempt, ShardAttempt):
                    self._store.signals.send("queued")  # starting this shard has queued the next
                    continue_evaluation(work, run.attempt)
                else:
                    KINDS[job.kind](work)
            except GenscoreError:
                if not folder.exists():
                    raise files_lost() from None
                raise

    def _retrying(self, run: _Run, action: Callable[[], T], *, on_a_full_disk: bool = True) -> T:
        """Call `action` until it meets no outage. An outage is not the job's fault, so it never fails the job."""

        def pause(seconds: float) -> None:
            if seconds >= 1:  # more than a hiccup: a request that waits for this job should get its 503
                self._store.signals.send(f"stalled {run.attempt.job_id}")
            if run.cancelled.wait(seconds):
                raise sandbox.Cancelled

        def is_outage(error: BaseException) -> bool:
            return on_a_full_disk if isinstance(error, DiskFullError) else isinstance(error, UnavailableError)

        return Retrying(retry=retry_if_exception(is_outage), wait=_BACKOFF, sleep=pause)(action)


def _does_not_fit(free: int) -> GenscoreError:
    return GenscoreError(
        "limit_exceeded",
        f"The job's files and results do not fit on the worker's disk, which has {free // MB:,} MB free.",
        "Use fewer rows, or have the service's operator free some space, and send it again.",
    )


def _kept_dying() -> GenscoreError:
    return GenscoreError(
        "inference_failed",
        f"The worker died each of the {MOST_ATTEMPTS} times that it ran this job.",
        "Its machine may have run out of memory: lower GENSCORE_JOB_MEMORY_MB or GENSCORE_SLOTS, and resend.",
    )
