"""The order in which waiting work runs: start-time fair queueing between projects.

What waits has a turn. A project's work gets one turn after another, and a project with nothing waiting joins at the
front, so a flood from one project delays another by one job. But it never gets the same turn twice, or one that always
sends its next job as the last one starts would stay there. DBOS runs the lowest priority first, and then the oldest.
"""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from genscore.storage.database import Database, upsert
from genscore.storage.jobs import Job
from genscore.storage.tables import jobs, turns

# A shard takes as long as many small jobs. So these go first, and yet no flood of them stops a long evaluation.
_TURNS_PER_SHARD = 30


def take_turn(connection: sa.Connection, job: Job, device: str, *, for_shard: bool) -> int:
    """Give the job, or its one waiting shard, a place in the device's queue. Returns the priority that goes with it."""
    length = _TURNS_PER_SHARD if for_shard else 1
    lane = {"project": job.project, "device": device, "for_shard": for_shard}
    waiting = (jobs.c.turn.is_not(None), jobs.c.device == device, jobs.c.id != job.id)
    alike = (jobs.c.project == job.project, jobs.c.status == ("running" if for_shard else "queued"))
    last_alike = connection.scalar(sa.select(sa.func.max(jobs.c.turn)).where(*waiting, *alike))
    if last_alike is not None:
        turn: int = last_alike + length
    else:
        front = _front(connection, device, waiting)
        owed = connection.scalar(sa.select(turns.c.next_turn).filter_by(**lane)) or 0
        # Work that ran is never further ahead than a shard. Any more comes from jobs that were deleted as they waited.
        turn = min(max(front, owed), front + _TURNS_PER_SHARD)
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(turn=turn, device=device, queued_at=time.time()))
    advance = {"next_turn": turn + length}
    connection.execute(
        upsert(connection, turns).values(lane | advance).on_conflict_do_update(index_elements=list(lane), set_=advance)
    )
    return turn + length


def _front(connection: sa.Connection, device: str, waiting: Sequence[sa.ColumnElement[bool]]) -> int:
    """The turn of the first waiting job, or else shard. When nothing waits, all projects start level."""
    candidates = (
        sa.select(sa.func.min(jobs.c.turn)).where(*waiting, jobs.c.status == "queued"),
        sa.select(sa.func.min(jobs.c.turn)).where(*waiting),
        sa.select(sa.func.max(turns.c.next_turn)).where(turns.c.device == device),
    )
    first_known = sa.func.coalesce(*(candidate.scalar_subquery() for candidate in candidates), 0)
    front: int = connection.execute(sa.select(first_known)).scalar_one()
    return front


def longest_wait(database: Database) -> float:
    """For how many seconds the oldest job or shard has been waiting to start; 0 if there is none."""
    is_queued = jobs.c.status == "queued"
    since = sa.case((is_queued, jobs.c.created_at), else_=jobs.c.queued_at)
    with database.transaction() as connection:
        oldest = connection.scalar(sa.select(sa.func.min(since)).where(is_queued | jobs.c.turn.is_not(None)))
    return max(0.0, time.time() - oldest) if oldest else 0.0
