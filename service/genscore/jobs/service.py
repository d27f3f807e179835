"""One process of the service. The API and `genscore worker` both run one; only the API accepts work through it."""

import asyncio
import logging
import math
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.jobs import upkeep
from genscore.jobs.peers import BEAT_SECONDS, Identity, Peers
from genscore.jobs.queue import Queue
from genscore.jobs.worker import Worker
from genscore.settings import Settings
from genscore.storage.jobs import Job
from genscore.storage.reserve import Reserve
from genscore.storage.shards import clear_away_shards
from genscore.storage.signing_key import open_signing_key
from genscore.storage.store import Store, keep_new_files_private, make_private

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SECONDS_TO_HAND_BACK = 3


class Service:
    """The store, the queue and the worker. Their methods block, and any thread may call them.

    Background workflows get the same recovery as the jobs. One that is waiting should leave once `draining` is set.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        keep_new_files_private()
        self._reserve = Reserve(settings.data_dir)
        self._reserve.make_room()
        try:
            make_private(settings.data_dir)
            self.signing_key = open_signing_key(settings)
            self._identity = Identity(settings.data_dir / "processes")
            self.store = Store(settings, self._identity.id)
        except OSError as error:
            raise GenscoreError(
                "invalid_request",
                f"The service cannot write to its folder, or keep it private: {error}.",
                "Set GENSCORE_DATA_DIR, and a file:// GENSCORE_STORAGE_URL, to a folder that its user owns.",
            ) from None
        self.queue = Queue(self.store.database, self._identity.id, settings)
        self._worker = Worker(self.store, self.queue, settings)
        self.peers = Peers(self.store.database, self._identity.id, settings)
        self.draining, self._drained = threading.Event(), threading.Event()
        self._waiting_ends_at = math.inf
        self._subscriptions = ExitStack()

    def start(self) -> None:
        if self.settings.slots:
            self._start_sandbox()
        self.peers.remove(self._identity.predecessor)
        self.peers.beat()
        self._heartbeat = upkeep.repeat(self.peers.beat, BEAT_SECONDS, self._drained)
        self.queue.start(self._worker.run)
        self._subscriptions.enter_context(self.store.signals.listening("queued", self._worker.look_for_work))
        upkeep.repeat(self._worker.publish_progress, _POLL_SECONDS, self._drained)
        recover = partial(upkeep.recover_from_dead_peers, self.store, self.queue, self.peers)
        upkeep.repeat(recover, BEAT_SECONDS, self.draining)
        upkeep.repeat(partial(upkeep.tidy, self.store, self.queue), upkeep.tidy_interval(self.settings), self.draining)
        upkeep.repeat(partial(clear_away_shards, self.store.database, self.store.blobs), BEAT_SECONDS, self.draining)
        upkeep.repeat(self._reserve.keep, BEAT_SECONDS, self.draining)
        log.info("Service started", extra={"process_id": self._identity.id, "slots": self.settings.slots})

    def check(self) -> None:
        """Raise `unavailable` unless the database and the file store both take a write."""
        self.peers.show_life()
        self.store.check_room()

    def drain(self) -> None:
        """Take no more jobs and let the running ones finish. Those that take too long are left for another process."""
        seconds = self.settings.drain_seconds
        log.info("Draining", extra={"seconds": seconds})
        self.draining.set()
        self._waiting_ends_at = time.monotonic() + seconds
        overdue = threading.Timer(seconds, self._worker.interrupt)
        overdue.start()
        self.queue.stop(seconds + _SECONDS_TO_HAND_BACK)
        overdue.cancel()
        if self.settings.slots:
            self._waiting_ends_at = -math.inf  # there may be no other worker to wait for

    def close(self) -> None:
        """After `drain`, and after the last request: tell the peers that they may take over what is left."""
        self._drained.set()
        self._heartbeat.join(BEAT_SECONDS)
        self._subscriptions.close()
        with suppress(GenscoreError):
            self.peers.remove(self._identity.id)
        self.store.close()
        log.info("Service stopped")

    def _start_sandbox(self) -> None:
        """A worker whose GPU does not work refuses to start. Any other need not wait for the probe."""

        def probe() -> None:
            guards = sandbox.active_guards(self.settings.device)
            facts = {"guards": guards, "device": self.settings.device, **vars(self.settings.limits)}
            log.info("Sandbox ready", extra=facts)

        sandbox.warm_up()
        if self.settings.device == "cpu":
            threading.Thread(target=probe, name="probe", daemon=True).start()
        else:
            probe()

    async def finished(self, job: Job) -> Job:
        """Wait until the job has succeeded or failed. Any other end of the wait raises."""
        loop, changed, stalled = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
        wake = partial(loop.call_soon_threadsafe, changed.set)
        listening = self.store.signals.listening
        with (
            listening(f"finished {job.id}", wake),
            listening(f"deleted {job.id}", wake),
            listening(f"stalled {job.id}", stalled.set),
        ):
            while True:
                changed.clear()
                giving_up = stalled.is_set() or time.monotonic() > self._waiting_ends_at
                current = await asyncio.to_thread(self.store.jobs.get, job.id)
                if current is None:
                    raise GenscoreError("not_found", f"{job.id} was deleted before it finished.", "Send it again.")
                if current.finished:
                    return current
                if giving_up:
                    reason = "cannot use its storage" if stalled.is_set() else "is shutting down"
                    raise GenscoreError(
                        "unavailable",
                        f"The service {reason}, and {job.id} has not finished.",
                        "Send the request again. With the same Idempotency-Key, an evaluation carries on instead of "
                        "starting anew.",
                    )
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _POLL_SECONDS)
