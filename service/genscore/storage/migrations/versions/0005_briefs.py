"""Results move to a table of their own, jobs get a brief, and the pairs of a holdout's digests are listed once."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "results",
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("result", sa.Text, nullable=False),
    )
    op.execute("INSERT INTO results (job, result) SELECT id, result FROM jobs WHERE result IS NOT NULL")
    op.drop_column("jobs", "result")
    op.add_column("jobs", sa.Column("brief", sa.Text))
    op.create_table(
        "holdout_files",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("project", "holdout", "rows_digest")),
        sa.Index("ix_holdout_files_project_rows_digest", "project", "rows_digest", "holdout"),
    )
    op.execute("INSERT INTO holdout_files SELECT DISTINCT project, holdout, rows_digest FROM uses")
