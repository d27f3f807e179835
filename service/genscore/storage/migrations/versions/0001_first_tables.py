"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("idempotency_key", sa.Text, unique=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        *(sa.Column(name, sa.Text, index=True) for name in ("name", "model", "holdout")),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("files", "options")),
        *(sa.Column(name, sa.Text) for name in ("progress", "problem", "result")),
        sa.Index("ix_jobs_kind_number", "kind", "number"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "files",
        _key("digest"),
        sa.Column("name", sa.Text, nullable=False),
        _count("bytes"),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Column("used_at", sa.Double, nullable=False, index=True),
    )
    op.create_table(
        "model_files",
        _key("model"),
        _key("name"),
        sa.Column("digest", sa.Text, nullable=False, index=True),
        _count("bytes"),
    )
    op.create_table(
        "needed_files",
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True, index=True),
    )
    op.create_table("scored_models", _key("holdout"), _key("model"))
    op.create_table("holdouts", _key("digest"), _count("uses"))
    op.create_table("processes", _key("id"), _count("beats"), sa.Column("slots", sa.Integer, nullable=False))


def _key(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, primary_key=True)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False)
