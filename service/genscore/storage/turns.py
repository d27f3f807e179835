"""The order in which waiting work runs: start-time fair queueing between projects.

What waits has a turn. A project's work gets one turn after another, and a project with nothing waiting joins at the
front, so a flood from one project delays another by one job. DBOS runs the lowest priority first, and then the oldest.
"""

import time

import sqlalchemy as sa

from genscore.storage.database import Database
from genscore.storage.jobs import Job
from genscore.storage.tables import jobs

# A shard takes as long as many small jobs. So these go first, and yet no flood of them stops a long evaluation.
_TURNS_PER_SHARD = 30


def take_turn(connection: sa.Connection, job: Job, device: str, *, for_shard: bool) -> int:
    """Give the job, or its one waiting shard, a place in the device's queue. Returns the priority that goes with it."""
    length = _TURNS_PER_SHARD if for_shard else 1
    waiting = (jobs.c.turn.is_not(None), jobs.c.device == device, jobs.c.id != job.id)
    alike = jobs.c.status == ("running" if for_shard else "queued")
    candidates = (
        sa.select(sa.func.max(jobs.c.turn) + length).where(*waiting, alike, jobs.c.project == job.project),
        sa.select(sa.func.min(jobs.c.turn)).where(*waiting, jobs.c.status == "queued"),
        sa.select(sa.func.min(jobs.c.turn)).where(*waiting),
    )
    first_known = sa.func.coalesce(*(candidate.scalar_subquery() for candidate in candidates), 0)
    turn: int = connection.execute(sa.select(first_known)).scalar_one()
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(turn=turn, device=device))
    return turn + length


def longest_wait(database: Database) -> float:
    """The age in seconds of the oldest job that is waiting to start; 0 if there is none."""
    with database.transaction() as connection:
        oldest = connection.scalar(sa.select(sa.func.min(jobs.c.created_at)).where(jobs.c.status == "queued"))
    return max(0.0, time.time() - oldest) if oldest else 0.0
