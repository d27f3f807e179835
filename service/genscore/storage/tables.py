"""The database's tables. A change here needs a new file in migrations/versions."""

import sqlalchemy as sa

metadata = sa.MetaData()

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("name", sa.Text, index=True),
    sa.Column("model", sa.Text, index=True),
    sa.Column("holdout", sa.Text, index=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    # The rest is JSON, kept as text: PostgreSQL's JSON types refuse some strings that a label can hold.
    sa.Column("files", sa.Text, nullable=False),
    sa.Column("options", sa.Text, nullable=False),
    sa.Column("progress", sa.Text),
    sa.Column("problem", sa.Text),
    sa.Column("result", sa.Text),
    sa.Index("ix_jobs_kind_number", "kind", "number"),
    sqlite_autoincrement=True,
)

files = sa.Table(
    "files",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False, index=True),
)

# The manifests of the models that came as several files.
model_files = sa.Table(
    "model_files",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("bytes", sa.BigInteger, nullable=False),
)

# The files that unfinished jobs will read, which nothing may remove.
needed_files = sa.Table(
    "needed_files",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True, index=True),
)

# These two outlive the evaluations and the files: deleting a report does not make a holdout fresh again.
scored_models = sa.Table(
    "scored_models",
    metadata,
    sa.Column("holdout", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
)
holdouts = sa.Table(
    "holdouts",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("uses", sa.BigInteger, nullable=False),
)

processes = sa.Table(
    "processes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
)
