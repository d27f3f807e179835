"""The order in which waiting work runs: start-time fair queueing between projects.

What waits has a turn. A project's work gets one turn after another, and a project with nothing waiting joins at the
front, so a flood from one project delays another by one job. But it never gets the same turn twice, or one that always
sends its next job as the last one starts would stay there. DBOS runs the lowest priority first, and then the oldest.
"""

import time

import sqlalchemy as sa

from genscore.storage.database import Database, built_once, upsert
from genscore.storage.jobs import Job, change_job
from genscore.storage.tables import jobs, turns

# A shard takes as long as many small jobs. So these go first, and yet no flood of them stops a long evaluation.
_TURNS_PER_SHARD = 30

_OF_THE_DEVICE = turns.c.device == sa.bindparam("device")
_OTHERS_WAITING = (jobs.c.turn.is_not(None), jobs.c.device == sa.bindparam("device"), jobs.c.id != sa.bindparam("job"))
_LAST_ALIKE = sa.select(sa.func.max(jobs.c.turn)).where(
    *_OTHERS_WAITING, jobs.c.project == sa.bindparam("project"), jobs.c.status == sa.bindparam("status")
)
_OWED = sa.select(turns.c.next_turn).where(
    _OF_THE_DEVICE, turns.c.project == sa.bindparam("project"), turns.c.for_shard == sa.bindparam("for_shard")
)
_FRONT = sa.select(
    sa.func.coalesce(
        sa.select(sa.func.min(jobs.c.turn)).where(*_OTHERS_WAITING, jobs.c.status == "queued").scalar_subquery(),
        sa.select(sa.func.min(jobs.c.turn)).where(*_OTHERS_WAITING).scalar_subquery(),
        sa.select(sa.func.max(turns.c.next_turn)).where(_OF_THE_DEVICE).scalar_subquery(),
        0,
    )
)
"""The turn of the first waiting job, or else shard. When nothing waits, all projects start level."""


def take_turn(connection: sa.Connection, job: Job, device: str, *, for_shard: bool) -> int:
    """Give the job, or its one waiting shard, a place in the device's queue. Returns the priority that goes with it."""
    length = _TURNS_PER_SHARD if for_shard else 1
    lane = {"project": job.project, "device": device, "for_shard": for_shard}
    last_alike = connection.scalar(_LAST_ALIKE, lane | {"job": job.id, "status": "running" if for_shard else "queued"})
    if last_alike is not None:
        turn: int = last_alike + length
    else:
        front = connection.execute(_FRONT, {"job": job.id, "device": device}).scalar_one()
        owed = connection.scalar(_OWED, lane) or 0
        # Work that ran is never further ahead than a shard. Any more comes from jobs that were deleted as they waited.
        turn = min(max(front, owed), front + _TURNS_PER_SHARD)
    change_job(connection, job.id, turn=turn, device=device, queued_at=time.time())
    connection.execute(_advance(connection), lane | {"next_turn": turn + length})
    return turn + length


@built_once
def _advance(connection: sa.Connection) -> sa.Executable:
    insert = upsert(connection, turns)
    return insert.on_conflict_do_update(
        index_elements=turns.primary_key.columns, set_={"next_turn": insert.excluded.next_turn}
    )


def longest_wait(database: Database) -> float:
    """For how many seconds the oldest job or shard has been waiting to start; 0 if there is none."""
    is_queued = jobs.c.status == "queued"
    since = sa.case((is_queued, jobs.c.created_at), else_=jobs.c.queued_at)
    with database.transaction() as connection:
        oldest = connection.scalar(sa.select(sa.func.min(since)).where(is_queued | jobs.c.turn.is_not(None)))
    return max(0.0, time.time() - oldest) if oldest else 0.0
