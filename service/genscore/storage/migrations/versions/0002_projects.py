"""Projects, tokens, the audit trail, uses by rows and reading, and shards. All that is stored joins `default`."""

import json
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_JOBS_AT_ONCE = 200


def upgrade() -> None:
    _extend_jobs()
    _add_shards()
    _add_teams()
    _give_files_to_projects()
    _move_uses()
    for job in _stored_jobs():
        _fill_in(job)


def _extend_jobs() -> None:
    """In place: rebuilding the table, as SQLite does for most changes, would cascade to `needed_files`."""
    op.add_column("jobs", _text("project", server_default="default"))
    op.add_column("jobs", _text("device", server_default="cpu"))
    op.add_column("jobs", sa.Column("turn", sa.Integer, index=True))
    op.add_column("jobs", sa.Column("queued_at", sa.Double))
    for name in ("token", "lease", "verdict", "search"):
        op.add_column("jobs", sa.Column(name, sa.Text))
    op.create_index("ix_jobs_project_kind_number", "jobs", ["project", "kind", "number"])
    op.create_index("ix_jobs_project_status", "jobs", ["project", "status"])
    op.create_table(
        "job_tags",
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        _key("tag", index=True),
    )


def _add_shards() -> None:
    op.add_column("processes", _text("device", server_default="cpu"))
    op.create_table("plans", _key("job"), _text("plans"), _seconds("seconds"))
    op.create_table(
        "shards",
        _key("job"),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("shard", sa.Text),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("lease", sa.Text),
        _count("rows"),
        sa.Column("seconds", sa.Double),
    )


def _add_teams() -> None:
    op.create_table(
        "tokens",
        _key("id"),
        _text("secret_hash", unique=True),
        *(_text(name) for name in ("name", "project", "role")),
        _seconds("created_at"),
    )
    op.create_table(
        "audit",
        _serial(),
        _text("project"),
        _seconds("at"),
        sa.Column("token", sa.Text),
        _text("action"),
        *(sa.Column(name, sa.Text) for name in ("evaluation", "model", "holdout", "options", "verdict", "subject")),
        sa.Index("ix_audit_project_number", "project", "number"),
        sqlite_autoincrement=True,
    )
    op.create_table("locks", _key("name"))
    op.create_table(
        "turns",
        _key("project"),
        _key("device"),
        sa.Column("for_shard", sa.Boolean, primary_key=True),
        sa.Column("next_turn", sa.Integer, nullable=False),
    )


def _give_files_to_projects() -> None:
    op.create_table("contents", _key("digest"), sa.Column("claims", sa.Integer, nullable=False), _seconds("claimed_at"))
    op.create_table(
        "project_files",
        _serial(),
        _text("project"),
        _text("digest", index=True),
        _text("name"),
        _count("bytes"),
        sa.Column("pinned", sa.Boolean, nullable=False),
        _seconds("used_at", index=True),
        sa.UniqueConstraint("project", "digest"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "manifests", _key("project"), _key("model"), _key("name"), _text("digest", index=True), _count("bytes")
    )
    op.execute("INSERT INTO contents (digest, claims, claimed_at) SELECT digest, 0, used_at FROM files")
    op.execute(
        "INSERT INTO project_files (project, digest, name, bytes, pinned, used_at) "
        "SELECT 'default', digest, name, bytes, pinned, used_at FROM files ORDER BY used_at"
    )
    op.execute(
        "INSERT INTO manifests (project, model, name, digest, bytes) "
        "SELECT 'default', model, name, digest, bytes FROM model_files"
    )
    op.drop_table("files")
    op.drop_table("model_files")


def _move_uses() -> None:
    op.create_table(
        "uses",
        _key("project"),
        _key("holdout"),
        _key("rows_digest", index=True),
        _key("model", index=True),
        _key("trial"),
        _key("reading"),
        sa.Column("correct", sa.BigInteger, primary_key=True),
        sa.Column("rows", sa.BigInteger),
        sa.Column("options", sa.Text),
        _seconds("used_at"),
    )
    op.execute(
        "INSERT INTO uses (project, holdout, rows_digest, model, trial, reading, correct, used_at) "
        "SELECT 'default', holdout, '', model, '', '', -1, 0 FROM scored_models"
    )
    op.drop_table("scored_models")
    op.drop_table("holdouts")  # it only counted the rows of scored_models


def _stored_jobs() -> Iterator[sa.Row[Any]]:
    """Oldest first, and a few at a time, since reports can be large."""
    query = sa.text("SELECT * FROM jobs WHERE kind = 'evaluation' AND number > :after ORDER BY number LIMIT :limit")
    after = 0
    while jobs := op.get_bind().execute(query, {"after": after, "limit": _JOBS_AT_ONCE}).all():
        yield from jobs
        after = jobs[-1].number


def _fill_in(job: sa.Row[Any]) -> None:
    """Copy from a job's JSON what the list now filters by, and what a use now remembers."""
    options, report = json.loads(job.options), json.loads(job.result or "{}")
    file_names = [file["name"] for group in json.loads(job.files).values() for file in group]
    _run(
        "UPDATE jobs SET verdict = :verdict, search = :search WHERE id = :id",
        id=job.id,
        verdict=(report.get("gate") or {}).get("verdict"),
        search="\n".join([job.name or "", *file_names]).casefold(),
    )
    for tag in set(options.get("tags", [])):
        _run("INSERT INTO job_tags (job, tag) VALUES (:id, :tag)", id=job.id, tag=tag)
    if report:
        _run(
            'UPDATE uses SET options = :options, "rows" = :rows, correct = :correct, used_at = :at '
            "WHERE project = 'default' AND holdout = :holdout AND model = :model",
            options=job.options,
            rows=report["holdout"]["rows"],
            correct=report["holdout"]["correct"],
            at=job.finished_at,
            holdout=job.holdout,
            model=job.model,
        )


def _run(statement: str, **values: object) -> None:
    op.get_bind().execute(sa.text(statement), values)


def _serial() -> sa.Column[int]:
    return sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _key(name: str, *, index: bool = False) -> sa.Column[str]:
    return sa.Column(name, sa.Text, primary_key=True, index=index)


def _text(name: str, **settings: Any) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False, **settings)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False)


def _seconds(name: str, *, index: bool = False) -> sa.Column[float]:
    return sa.Column(name, sa.Double, nullable=False, index=index)
