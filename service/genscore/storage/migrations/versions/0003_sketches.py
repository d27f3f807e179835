"""Sketches of holdouts, the scores of uses, the database's id, the erasures of files, and the release of plans."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_JOBS_AT_ONCE = 200


def upgrade() -> None:
    _extend_uses()
    _add_sketches()
    op.add_column("plans", sa.Column("release", sa.Text))
    identity = op.create_table("identity", *_keys("id"))
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])
    op.create_table(
        "erasures",
        *_keys("digest"),
        sa.Column("generation", sa.Integer, primary_key=True),
        sa.Column("is_done", sa.Boolean, nullable=False, index=True),
    )


def _extend_uses() -> None:
    op.add_column("uses", sa.Column("counts_as", sa.Text))
    op.add_column("uses", sa.Column("roc_auc", sa.Double))
    op.add_column("uses", sa.Column("mae", sa.Double))
    op.drop_index("ix_uses_rows_digest")
    op.create_index("ix_uses_project_rows_digest", "uses", ["project", "rows_digest", "model", "holdout"])
    for job in _reported_jobs():
        _copy_scores(job)


def _reported_jobs() -> Iterator[sa.Row[Any]]:
    """A few at a time, since reports can be large."""
    query = sa.text(
        "SELECT number, project, holdout, model, options, result FROM jobs "
        "WHERE kind = 'evaluation' AND result IS NOT NULL AND number > :after ORDER BY number LIMIT :limit"
    )
    after = 0
    while jobs := op.get_bind().execute(query, {"after": after, "limit": _JOBS_AT_ONCE}).all():
        yield from jobs
        after = jobs[-1].number


def _copy_scores(job: sa.Row[Any]) -> None:
    """To the use whose options are this job's. Migration 0002 copied their text, and format 2 wrote it anew."""
    options, report = json.loads(job.options), json.loads(job.result)
    metrics = {} if options.get("weight") else report.get("metrics") or {}
    update = sa.text(
        "UPDATE uses SET roc_auc = :roc_auc, mae = :mae WHERE project = :project AND holdout = :holdout "
        "AND model = :model AND correct = :correct AND options IN (:copied, :rewritten)"
    )
    use = {"project": job.project, "holdout": job.holdout, "model": job.model, "correct": report["holdout"]["correct"]}
    roc_auc, regression = metrics.get("roc_auc") or {}, report.get("regression") or {}  # either may be null
    scores = {"roc_auc": roc_auc.get("value"), "mae": regression.get("mae")}
    op.get_bind().execute(update, {**use, **scores, "copied": job.options, "rewritten": json.dumps(options)})


def _add_sketches() -> None:
    op.create_table(
        "sketches",
        *_keys("project", "kind", "rows_digest"),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("counts", sa.Text, nullable=False),
        sa.Column("hashes", sa.LargeBinary, nullable=False),
    )
    key = sa.Column("key", sa.BigInteger, primary_key=True)
    op.create_table("sketch_keys", *_keys("project", "kind"), key, *_keys("rows_digest"))
    op.create_table("near_copies", *_keys("project", "rows_digest", "other"))


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]
