"""The tasks that every process does in the background. All are safe to do in several processes at once."""

import logging
import shutil
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress

from genscore.errors import GenscoreError
from genscore.jobs.kinds import EVALUATION, KINDS
from genscore.jobs.peers import Peers
from genscore.jobs.queue import Queue
from genscore.settings import Settings
from genscore.storage.store import DAY_SECONDS, Store

log = logging.getLogger(__name__)


def repeat(task: Callable[[], None], seconds: float, until: threading.Event) -> threading.Thread:
    """Call `task` now and at intervals. Each has its own thread, so that a slow one cannot delay the heartbeat."""

    def loop() -> None:
        while not until.is_set():
            try:
                task()
            except GenscoreError:
                pass  # an outage, which is in the log already
            except Exception:
                log.exception("A background task failed")
            until.wait(seconds)

    thread = threading.Thread(target=loop, name="upkeep", daemon=True)
    thread.start()
    return thread


def recover_from_dead_peers(store: Store, queue: Queue, peers: Peers) -> None:
    """Queue their jobs again, and remove their half-written files."""
    # Looked at before the list of the living, which a new process joins before it does anything else.
    busy, folders = queue.busy_processes(), list(store.blobs.scratch.parent.glob("*"))
    alive = peers.alive().keys() | {store.blobs.scratch.name}
    if dead := busy - alive:
        log.warning("Taking over the jobs of stopped processes", extra={"processes": sorted(dead)})
        queue.recover(dead)
    for folder in folders:
        if folder.name not in alive:
            # Renamed first: a worker that was only paused must find its files all there or all gone.
            with suppress(OSError):
                shutil.rmtree(folder.rename(folder.with_name(uuid.uuid4().hex)))


def tidy(store: Store, queue: Queue) -> None:
    """Remove finished workflows, forgotten jobs and whatever has expired."""
    queue.forget_finished()
    # Other jobs are deleted by the request that waits for them, unless its process dies.
    for kind in KINDS.keys() - {EVALUATION}:
        for job_id in store.jobs.older_than(DAY_SECONDS, kind):
            store.delete_job(job_id)
    store.expire()


def tidy_interval(settings: Settings) -> float:
    """Five minutes, or less where files or evaluations are kept for less."""
    days = min(settings.keep_files_days or 1, settings.keep_evaluations_days or 1)
    return min(300, max(1, days * DAY_SECONDS))
