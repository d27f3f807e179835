"""What a kind of job works with, and how it hands in its result."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.files import LocalFile
from genscore.jobs.queue import Queue
from genscore.settings import Settings
from genscore.storage.attempts import Attempt, Conclusion, LeaseLostError
from genscore.storage.jobs import Job
from genscore.storage.outages import unavailable
from genscore.storage.store import Store, output_key


@dataclass(frozen=True)
class Work:
    job: Job
    attempt: Attempt
    files: dict[str, list[LocalFile]]
    output: Path
    """Where to write the file that goes with the result. It is in a folder of this attempt's own."""
    control: sandbox.Control
    settings: Settings
    store: Store
    queue: Queue
    retrying: Callable[[Callable[[], object]], object]
    """Calls a function until it meets no outage. A full disk is not waited out, since this job's files may fill it."""

    def succeed(self, conclusion: Conclusion, *, with_output: bool) -> None:
        """Finish the job. Its output is kept for as long as its record."""
        self.commit(lambda: self.attempt.succeed(conclusion), output_key(self.job.id) if with_output else None)
        self.store.signals.send(f"finished {self.job.id}")

    def commit(self, record: Callable[[], None], key: str | None = None) -> None:
        """Store the output under `key`, and only then call `record`, so that no record lacks its output."""
        if key and not self.retrying(lambda: self._store_output(key)):
            raise files_lost()
        try:
            self.retrying(record)
        except LeaseLostError:
            if key:
                self._remove_if_unwanted(key)
            raise

    def _store_output(self, key: str) -> bool:
        if not self.output.exists():
            return False
        self.store.blobs.put(key, self.output)
        return True

    def _remove_if_unwanted(self, key: str) -> None:
        """The job may have been cleared away while this output was being stored."""
        with suppress(GenscoreError):
            job = self.store.jobs.get(self.job.id)
            if job is None or (job.finished and key != output_key(job.id)):
                self.store.blobs.delete(key)


def files_lost() -> GenscoreError:
    """Peers remove the folder of a worker that seems dead. If it was only paused, it has to start over."""
    return unavailable("The job's working files were removed while it ran.")
