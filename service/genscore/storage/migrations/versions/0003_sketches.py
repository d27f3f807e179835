"""Sketches of holdouts, the scores of uses, the database's id, and the erasures of files."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _extend_uses()
    _add_sketches()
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
