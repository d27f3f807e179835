"""The durable queue, on DBOS. A workflow holds only a job's id; all else is in the job's record."""

import math
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, error

from genscore.storage.database import Database

_APPLICATION = "genscore"
_QUEUE = "jobs"
_WORKFLOW = "job"
# DBOS resumes only workflows of its own version. Pinned, an upgraded service finishes what the old one accepted.
_VERSION = "1"


class Queue:
    def __init__(self, database: Database, process: str, slots: int) -> None:
        self._database, self._process, self._slots = database, process, slots
        self._serializer = DBOSPortableJSONSerializer()  # the default is pickle
        self._followers = ThreadPoolExecutor(max(1, slots), "queue")
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=self._serializer,
            application_name=_APPLICATION,
            lazy=True,
        )

    def start(self, run: Callable[[str], None]) -> None:
        """Call `run` with the id of each job that this process takes, at least once, each in its own thread."""

        # The job's record counts the attempts, because it must also hold the problem when they run out.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def job(job_id: str) -> None:
            run(job_id)
            self._followers.submit(self._wake_after, job_id)

        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": self._process,
                "system_database_url": self._database.engine.url.render_as_string(hide_password=False),
                "system_database_engine": self._database.engine,
                "serializer": self._serializer,
                "log_level": "WARNING",
            }
        )
        DBOS.listen_queues([_QUEUE] if self._slots else [])
        DBOS.launch()
        if self._slots:
            DBOS.register_queue(_QUEUE, worker_concurrency=self._slots, on_conflict="always_update")

    def stop(self, seconds: float) -> None:
        """Take no more jobs, and wait at most that long for the running ones."""
        DBOS.destroy(workflow_completion_timeout_sec=math.ceil(seconds))

    def add(self, connection: sa.Connection, job_id: str) -> None:
        """In the transaction that records the job, so that neither can exist without the other."""
        self._client.enqueue_in_transaction(
            connection,
            {"queue_name": _QUEUE, "workflow_name": _WORKFLOW, "workflow_id": job_id, "app_version": _VERSION},
            job_id,
        )

    def wake(self) -> None:
        """Look for a job now, rather than at the next poll."""
        with suppress(error.DBOSException):  # this process has no slots, or is stopping
            DBOS.wake_queue(_QUEUE)

    def busy_processes(self) -> set[str]:
        """Those that hold an unfinished workflow, of any name."""
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {workflow.executor_id for workflow in pending if workflow.executor_id}

    def take_over(self, processes: Collection[str]) -> None:
        DBOS.recover_workflows(list(processes))
        self.wake()

    def forget_finished(self) -> None:
        while done := DBOS.list_workflows(name=_WORKFLOW, status="SUCCESS", limit=500, load_input=False):
            DBOS.delete_workflows([workflow.workflow_id for workflow in done])

    def _wake_after(self, job_id: str) -> None:
        """DBOS frees a slot only once it has recorded the workflow's end, and would not refill it until it polls."""
        with suppress(error.DBOSException):
            DBOS.retrieve_workflow(job_id, existing_workflow=False).get_result(polling_interval_sec=0.005)
        self.wake()
