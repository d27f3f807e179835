"""Policies, their champions, and the statements and revocations of their verdicts."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _add_policies()
    _add_verdicts()
    for name in ("policy", "terms"):
        op.add_column("jobs", sa.Column(name, sa.Text))
    op.create_index("ix_jobs_project_policy_number", "jobs", ["project", "policy", "number"])
    for name in ("baseline", "train", "images", "policy", "reason"):
        op.add_column("audit", sa.Column(name, sa.Text))
    op.create_index("ix_audit_evaluation", "audit", ["evaluation"])
    op.create_index("ix_audit_project_policy_number", "audit", ["project", "policy", "number"])


def _add_policies() -> None:
    op.create_table(
        "policies",
        *_keys("project", "name"),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("in_force", sa.Boolean, nullable=False),
        *_texts("digest", "rules", "findings"),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("token", sa.Text),
        sa.Column("reign", sa.BigInteger),
    )
    op.create_table(
        "reigns",
        sa.Column("number", _SERIAL, primary_key=True),
        *_texts("project", "policy", "champion"),
        sa.Column("evaluation", sa.Text, index=True),
        sa.Column("may_return", sa.Boolean, nullable=False),
        sa.Index("ix_reigns_project_policy_number", "project", "policy", "number"),
        sqlite_autoincrement=True,
    )
    needed = sa.Column("is_needed", sa.Boolean, nullable=False)
    op.create_table("policy_files", *_keys("project", "digest", "policy"), needed)


def _add_verdicts() -> None:
    op.create_table(
        "statements",
        sa.Column("number", _SERIAL, primary_key=True),
        *_texts("project", "policy", "files", "statement"),
        sa.Column("evaluation", sa.Text, nullable=False, unique=True),
        sa.Column("model", sa.Text, nullable=False, index=True),
        sa.Column("graph", sa.Text, nullable=False, index=True),
        sa.Column("waiver", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_table("revocations", *_keys("project", "policy", "model"), *_texts("contents", "overruling"))


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]
