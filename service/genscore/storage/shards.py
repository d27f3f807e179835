"""The record of a long evaluation: its plans, and a row for each shard. One more row, the last, is its summary.

Only one of them waits in the queue at a time, and whoever starts it queues the next. So shards spread over every free
slot, and yet each takes its turn with all other work. Every change locks the job's row first.

Plans and scored rows are read only by the release that wrote them. After an upgrade, the first shard to start plans
the evaluation again. The old rows stay, as finished rows without a shard, so that no number is used twice: a number
names a workflow and a blob.
"""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_jsonable_python

from genscore.contract.plan import Plans, Shard, Split
from genscore.storage.attempts import Attempt
from genscore.storage.blobs import Blobs
from genscore.storage.database import Database
from genscore.storage.jobs import Job, change_job
from genscore.storage.tables import jobs, plans, shards
from genscore_schemas.evaluation import Progress

Enqueue = Callable[[sa.Connection, Job, int], None]
"""Queues the job's shard of this number."""

_RELEASE = version("genscore")


def rows_key(job_id: str, number: int) -> str:
    """Where a shard's scored rows are kept until the evaluation ends."""
    return f"shards/{job_id}-{number}"


def record_split(attempt: Attempt, job: Job, split: Split, seconds: float, enqueue: Enqueue) -> None:
    """End the attempt that planned the evaluation, which took `seconds`, and queue the first shard."""
    texts = [*(shard.model_dump_json() for shard in split.shards), None]
    # Unlike pydantic's JSON, the standard library's keeps infinities, which a model's constants can hold.
    planned = json.dumps(split.plans.model_dump(by_alias=True, round_trip=True), default=to_jsonable_python)
    with attempt.fenced() as connection:
        # Ends the row that planned again, if one did.
        first = connection.execute(shards.update().where(shards.c.job == job.id).values(seconds=0)).rowcount
        rows = [{"job": job.id, "number": number, "shard": text} for number, text in enumerate(texts, first)]
        connection.execute(plans.insert().values(job=job.id, plans=planned, release=_RELEASE, seconds=seconds))
        connection.execute(shards.insert().values(attempts=0, rows=0), rows)
        change_job(connection, job.id, lease=None)
        enqueue(connection, job, first)


@dataclass(frozen=True)
class Checkpoint:
    """What a long evaluation goes on from."""

    plans: Plans
    shards: dict[int, Shard]
    """By their numbers, in order."""
    seconds_spent: float
    """By planning and the longest chain of finished shards that ran one after another.

    Shards that ran side by side count once, since they may have shared their cores. No two clocks have to agree.
    """


class ShardAttempt(Attempt):
    """One try at a shard, or at the summary. It holds that row's lease in the place of the job's."""

    def __init__(self, database: Database, job_id: str, number: int, enqueue: Enqueue) -> None:
        super().__init__(database, job_id)
        self.number, self._enqueue = number, enqueue
        self._is_unfinished_row = (shards.c.job == job_id) & (shards.c.number == number) & shards.c.seconds.is_(None)

    def start(self) -> Job | None:
        """Take the lease. None if there is nothing to do: the shard is scored, or the job is finished or deleted."""
        with self._database.transaction(synced=False) as connection:
            job = self._lock_job(connection)
            row = connection.execute(sa.select(shards).where(self._is_unfinished_row)).one_or_none()
            if job is None or row is None:
                return None
            if connection.scalar(sa.select(plans.c.release).where(plans.c.job == self.job_id)) != _RELEASE:
                self._discard_split(connection)
            self._change_shard(connection, attempts=row.attempts + 1, lease=self._lease, rows=0)
            if row.lease is None:  # its first start
                self._change_job(connection, turn=None)
                if any(each.shard for each in self._rows(connection)[self.number + 1 :]):
                    self._enqueue(connection, job, self.number + 1)
        self.count = row.attempts + 1
        return job

    def checkpoint(self) -> Checkpoint | None:
        """None if this attempt is to plan the evaluation again."""
        with self.fenced(synced=False) as connection:
            planned = connection.execute(sa.select(plans).where(plans.c.job == self.job_id)).one_or_none()
            rows = self._rows(connection)
        if planned is None:
            return None
        return Checkpoint(
            plans=Plans.model_validate(json.loads(planned.plans)),
            shards={row.number: Shard.model_validate_json(row.shard) for row in rows if row.shard},
            seconds_spent=max(row.seconds or planned.seconds for row in rows),
        )

    def hand_back(self) -> None:
        with self.fenced(synced=False) as connection:
            self._change_shard(connection, attempts=shards.c.attempts - 1, lease=uuid.uuid4().hex)

    def note_progress(self, progress: Progress | None) -> None:
        """The job's progress is that of all its shards together."""
        with self.fenced(synced=False) as connection:
            self._change_shard(connection, rows=progress.rows if progress else 0)
            self._store_progress(connection, _progress(self._rows(connection)) or progress)

    def record_scored(self, job: Job, seconds: float) -> None:
        """End the attempt, once the shard's rows are stored. The last shard to end queues the summary.

        `seconds` is what the evaluation had spent when this shard started, plus the shard's own time.
        """
        with self.fenced() as connection:
            self._change_shard(connection, seconds=seconds)
            rows = self._rows(connection)
            self._store_progress(connection, _progress(rows))
            if all(row.seconds is not None for row in rows if row.shard):
                self._enqueue(connection, job, rows[-1].number)

    def _discard_split(self, connection: sa.Connection) -> None:
        """Leave this row as the only unfinished one. Any attempt at another loses its lease."""
        of_job = shards.update().where(shards.c.job == self.job_id)
        connection.execute(of_job.values(shard=None))
        connection.execute(of_job.where(shards.c.number != self.number).values(seconds=0))
        connection.execute(plans.delete().where(plans.c.job == self.job_id))

    def _holds_lease(self, connection: sa.Connection) -> bool:
        is_held = sa.select(sa.exists().where(self._is_unfinished_row, shards.c.lease == self._lease))
        return self._lock_job(connection) is not None and bool(connection.scalar(is_held))

    def _change_shard(self, connection: sa.Connection, **values: object) -> None:
        connection.execute(shards.update().where(self._is_unfinished_row).values(values))

    def _rows(self, connection: sa.Connection) -> Sequence[sa.Row[Any]]:
        return connection.execute(sa.select(shards).where(shards.c.job == self.job_id).order_by(shards.c.number)).all()


def clear_away_shards(database: Database, blobs: Blobs) -> None:
    """Remove the shards of evaluations that are finished or deleted. The blobs go first, so none is forgotten."""
    is_running = sa.exists().where(jobs.c.id == shards.c.job, jobs.c.finished_at.is_(None))
    with database.transaction() as connection:
        left = connection.execute(sa.select(shards.c.job, shards.c.number, shards.c.lease).where(~is_running)).all()
    for row in left:
        if row.lease:  # any other never started
            blobs.delete(rows_key(row.job, row.number))
    if job_ids := {row.job for row in left}:
        with database.transaction(synced=False, freeing=True) as connection:
            for table in (shards, plans):
                connection.execute(table.delete().where(table.c.job.in_(job_ids)))


def _progress(rows: Sequence[sa.Row[Any]]) -> Progress | None:
    """Of the first stage that is not yet scored in full. None while the evaluation is planned again."""
    parts = [(Shard.model_validate_json(row.shard), row) for row in rows if row.shard]
    if not parts:
        return None
    stage = next((shard.stage for shard, row in parts if row.seconds is None), parts[-1][0].stage)
    done = expected = 0
    for shard, row in parts:
        if shard.stage == stage:
            done += row.rows if row.seconds is None else shard.rows
            expected += shard.rows
    return Progress(stage=stage, rows=done, share=min(1, done / max(1, expected)))
