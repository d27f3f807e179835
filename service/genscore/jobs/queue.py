"""The durable queue, on DBOS. A job's workflow holds only its id; all else is in the job's record.

A background workflow mostly waits, for jobs or for another service, so it has a queue of its own and takes no slot.
"""

import contextvars
import math
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, error
from tenacity import retry, retry_if_exception_type, wait_fixed

from genscore.errors import GenscoreError, UnavailableError, blamed
from genscore.jobs.peers import serves
from genscore.settings import Settings
from genscore.storage.database import FAILURES, Database, rights_checked
from genscore.storage.jobs import Job
from genscore.storage.outages import outage_of
from genscore.storage.turns import take_turn
from genscore_schemas.base import Schema

_APPLICATION = "genscore"
_QUEUES = {"cpu": "jobs", "cuda": "jobs.cuda"}
_WORKFLOW = "job"
_SHARD_WORKFLOW = "shard"
# DBOS resumes only workflows of its own version. Pinned, an upgraded service finishes what the old one accepted.
_VERSION = "1"
_KEYS_KEPT_FOR = timedelta(days=1)
_SECONDS_TO_END = 2
"""By then the queue has polled by itself."""


class Interrupted(BaseException):
    """Leaves a workflow for another process to run. DBOS would record an `Exception` as the workflow's end."""


def run_step(name: str, action: Callable[[], str | None]) -> str | None:
    """Run one step of a background workflow and record its result, which a resumed workflow takes from the record."""
    return DBOS.run_step({"name": name}, action)


class Queue:
    def __init__(self, database: Database, process: str, settings: Settings) -> None:
        self._database, self._process, self._slots = database, process, settings.slots
        self._device = settings.device
        self._job_queues = {_QUEUES["cpu"], _QUEUES[settings.device]} if settings.slots else set()
        self._serializer = DBOSPortableJSONSerializer()  # the default is pickle
        self._wakers = ThreadPoolExecutor(max(1, 2 * settings.slots), "queue")
        self._background: list[str] = []
        # DBOS documents this table. Its own call to list a workflow takes many times as long.
        schema = "dbos" if database.is_postgres else None
        workflows = sa.table("workflow_status", sa.column("workflow_uuid"), sa.column("status"), schema=schema)
        self._status = sa.select(workflows.c.status).where(workflows.c.workflow_uuid == sa.bindparam("id"))
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=self._serializer,
            application_name=_APPLICATION,
            lazy=True,
        )

    def define_workflow(self, name: str, run: Callable[[str], None]) -> None:
        """Have this process take the background workflows of this name, once it starts. `run` gets their JSON."""

        @DBOS.workflow(name=name, max_recovery_attempts=None)
        def workflow(argument: str) -> None:
            run(argument)

        self._background.append(name)

    def start(self, run: Callable[[str, int | None], None]) -> None:
        """Call `run(job id, shard)` for each job or shard that this process takes, at least once, in its own thread."""

        def run_apart(job_id: str, shard: int | None) -> None:
            # In a workflow's context, only a step may queue more work in a transaction, and a step costs a commit.
            contextvars.Context().run(run, job_id, shard)
            self._wakers.submit(self._wake_after, _workflow_id(job_id, shard))

        # The job's record counts the attempts, because it must also hold the problem when they run out.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def job(job_id: str) -> None:
            run_apart(job_id, None)

        @DBOS.workflow(name=_SHARD_WORKFLOW, max_recovery_attempts=None)
        def shard(job_id: str, number: int) -> None:
            run_apart(job_id, number)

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
        DBOS.listen_queues([*self._job_queues, *self._background])
        with rights_checked(), outage_of("database", *FAILURES):
            DBOS.launch()
            for name in self._job_queues:
                if self._sets_limit_of(name):
                    DBOS.register_queue(name, worker_concurrency=self._slots, on_conflict="always_update")
            for name in self._background:
                DBOS.register_queue(name, partition_concurrency=1, on_conflict="always_update")

    def stop(self, seconds: float) -> None:
        """Take no more jobs, and wait at most that long for the running ones."""
        DBOS.destroy(workflow_completion_timeout_sec=math.ceil(seconds))

    def add(self, connection: sa.Connection, job: Job) -> None:
        """Queue a job in the transaction that records it, so that neither can exist without the other."""
        device = job.options.get("device", "cpu")
        if device != "cpu" and not serves(connection, device):
            raise GenscoreError(
                "invalid_request",
                f"device is {device!r}, but no worker of this service has a GPU.",
                f"Leave {blamed('device')} out to use the CPU, or start a worker with GENSCORE_DEVICE=cuda: "
                "see docs/gpu.md.",
            )
        options = EnqueueOptions(queue_name=_QUEUES[device], workflow_name=_WORKFLOW, workflow_id=job.id)
        self._enqueue(connection, {**options, "priority": take_turn(connection, job, device, for_shard=False)}, job.id)

    def add_shard(self, connection: sa.Connection, job: Job, number: int) -> None:
        device = job.options.get("device", "cpu")
        options = EnqueueOptions(
            queue_name=_QUEUES[device],
            workflow_name=_SHARD_WORKFLOW,
            workflow_id=_workflow_id(job.id, number),
            priority=take_turn(connection, job, device, for_shard=True),
        )
        self._enqueue(connection, options, job.id, number)

    def add_workflow(self, name: str, key: str, argument: Schema, partition: str) -> None:
        """Queue a background workflow, unless its `key` came in the last day. A `partition` runs one at a time."""
        options = EnqueueOptions(queue_name=name, workflow_name=name, workflow_id=f"{name} {key}")
        with self._database.transaction() as connection:
            self._enqueue(connection, {**options, "queue_partition_key": partition}, argument.model_dump_json())
        self.wake(name)

    def wake(self, *queues: str) -> None:
        """Look for work in these queues, or else for jobs, now rather than at the next poll."""
        with suppress(error.DBOSException):  # this process is stopping
            for queue in queues or self._job_queues:
                DBOS.wake_queue(queue)

    @retry(retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(1))
    def is_assigned_here(self, job_id: str, shard: int | None) -> bool:
        """Whether the service counts on this process to run the job or the shard."""
        workflow_id = _workflow_id(job_id, shard)
        with outage_of("database", *FAILURES):
            mine = self._client.list_workflows(workflow_ids=[workflow_id], status="PENDING", executor_id=self._process)
        return bool(mine)

    def busy_processes(self) -> set[str]:
        """The processes that hold an unfinished workflow, of any name."""
        pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {workflow.executor_id for workflow in pending if workflow.executor_id}

    def recover(self, processes: Collection[str]) -> None:
        """Queue the workflows of these processes again."""
        DBOS.recover_workflows(list(processes))
        self.wake()

    def forget_finished(self) -> None:
        now = datetime.now(UTC)
        cutoffs = {_WORKFLOW: now, _SHARD_WORKFLOW: now} | dict.fromkeys(self._background, now - _KEYS_KEPT_FOR)
        for name, before in cutoffs.items():
            while done := DBOS.list_workflows(
                name=name, status="SUCCESS", completed_before=before.isoformat(), limit=500, load_input=False
            ):
                DBOS.delete_workflows([workflow.workflow_id for workflow in done])

    def _sets_limit_of(self, queue: str) -> bool:
        """A queue has one limit for all its workers. A GPU worker leaves the CPU's to the CPU workers, if any live."""
        if queue == _QUEUES[self._device]:
            return True
        with self._database.transaction() as connection:
            return not serves(connection, "cpu")

    def _enqueue(self, connection: sa.Connection, options: EnqueueOptions, *arguments: str | int) -> None:
        self._client.enqueue_in_transaction(connection, {**options, "app_version": _VERSION}, *arguments)

    def _wake_after(self, workflow_id: str) -> None:
        """Look for work once DBOS has recorded this workflow's end, which is when it counts the slot as free.

        Its `get_result` would wait for ever on a workflow that has been forgotten meanwhile.
        """
        give_up_at, pause = time.monotonic() + _SECONDS_TO_END, 0.001
        with suppress(UnavailableError):
            while time.monotonic() < give_up_at:
                time.sleep(pause)
                pause *= 1.5
                with self._database.transaction() as connection:
                    if connection.scalar(self._status, {"id": workflow_id}) != "PENDING":
                        break
        self.wake()


def _workflow_id(job_id: str, shard: int | None) -> str:
    return job_id if shard is None else f"{job_id} {shard}"
