"""Names and tags lose their stray spaces, the search takes in tags, and briefs gain thresholds and checks."""

import json
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_JOBS_AT_ONCE = 200
_JOBS = sa.text(
    "SELECT number, id, name, files, options FROM jobs "
    "WHERE kind = 'evaluation' AND number > :after ORDER BY number LIMIT :limit"
)
_CHANGE_JOB = sa.text("UPDATE jobs SET name = :name, search = :search, brief = NULL WHERE id = :id")
_ADD_TAG = sa.text("INSERT INTO job_tags (job, tag) VALUES (:id, :tag)")


def upgrade() -> None:
    connection, after = op.get_bind(), 0
    op.execute("DELETE FROM job_tags WHERE job IN (SELECT id FROM jobs WHERE kind = 'evaluation')")
    while jobs := connection.execute(_JOBS, {"after": after, "limit": _JOBS_AT_ONCE}).all():
        changes, tagged = [], []
        for job in jobs:
            tags = json.loads(job.options).get("tags", [])
            file_names = [file["name"] for group in json.loads(job.files).values() for file in group]
            search = _tidied(" ".join([job.name or "", *tags, "on", *file_names])).casefold()
            changes.append({"id": job.id, "name": job.name and _tidied(job.name), "search": search})
            tagged += [{"id": job.id, "tag": tag} for tag in set(map(_tidied, tags))]
        connection.execute(_CHANGE_JOB, changes)
        if tagged:
            connection.execute(_ADD_TAG, tagged)
        after = jobs[-1].number


def _tidied(text: str) -> str:
    """A copy, since a migration must do the same whatever later releases do."""
    return " ".join(unicodedata.normalize("NFC", text).split())
