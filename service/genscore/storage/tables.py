"""The database's tables. A change here needs a new file in migrations/versions.

JSON is kept as text, since PostgreSQL's JSON types refuse some strings that a label can hold.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# One random id, which marks the file store as this database's. A backup keeps it.
identity = sa.Table("identity", metadata, sa.Column("id", sa.Text, primary_key=True))

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("project", sa.Text, nullable=False, server_default="default"),
    sa.Column("token", sa.Text),  # the name of the one that submitted it
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("lease", sa.Text),  # only the attempt that holds it may change the job
    sa.Column("turn", sa.Integer, index=True),  # its place in the queue, while any of it waits
    sa.Column("queued_at", sa.Double),  # when it got that place
    sa.Column("device", sa.Text, nullable=False, server_default="cpu"),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("name", sa.Text, index=True),
    sa.Column("model", sa.Text, index=True),
    sa.Column("holdout", sa.Text, index=True),
    sa.Column("verdict", sa.Text),
    sa.Column("policy", sa.Text),
    sa.Column("search", sa.Text),  # its name, its tags and its files' names, case-folded
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    # The rest is JSON.
    sa.Column("files", sa.Text, nullable=False),
    sa.Column("options", sa.Text, nullable=False),
    sa.Column("terms", sa.Text),
    sa.Column("progress", sa.Text),
    sa.Column("problem", sa.Text),
    sa.Column("brief", sa.Text),  # derived from the report, and made again where it is null
    sa.Index("ix_jobs_kind_number", "kind", "number"),
    sa.Index("ix_jobs_project_kind_number", "project", "kind", "number"),
    sa.Index("ix_jobs_project_policy_number", "project", "policy", "number"),
    sa.Index("ix_jobs_project_status", "project", "status"),  # or counting a project's queue would read all its jobs
    sqlite_autoincrement=True,
)

# Apart from the jobs, since SQLite reads through a row's large value to reach the columns after it.
results = sa.Table(
    "results",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("result", sa.Text, nullable=False),
)

job_tags = sa.Table(
    "job_tags",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("tag", sa.Text, primary_key=True, index=True),
)

# The files that unfinished jobs will read, which nothing may remove.
needed_files = sa.Table(
    "needed_files",
    metadata,
    sa.Column("job", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True, index=True),
)

# A long evaluation's plans and shards. They outlast a deleted job until their blobs have been removed too.
plans = sa.Table(
    "plans",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("plans", sa.Text, nullable=False),
    sa.Column("release", sa.Text),  # of genscore, which made them
    sa.Column("seconds", sa.Double, nullable=False),
)
shards = sa.Table(
    "shards",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("shard", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("lease", sa.Text),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("seconds", sa.Double),  # what the evaluation had spent by the end of this shard
)

# The earliest place in the queue that each project's next job, or next shard, can get.
turns = sa.Table(
    "turns",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("device", sa.Text, primary_key=True),
    sa.Column("for_shard", sa.Boolean, primary_key=True),
    sa.Column("next_turn", sa.Integer, nullable=False),
)

# One row for each stored blob, whichever projects hold it. A claim is a request that is about to rely on it.
contents = sa.Table(
    "contents",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("claims", sa.Integer, nullable=False),
    sa.Column("claimed_at", sa.Double, nullable=False),
)

# One row for each time that a blob was given up. They stay, so that no blob's key is ever used again.
erasures = sa.Table(
    "erasures",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("generation", sa.Integer, primary_key=True),
    sa.Column("is_done", sa.Boolean, nullable=False, index=True),
)

project_files = sa.Table(
    "project_files",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.Column("used_at", sa.Double, nullable=False, index=True),
    sa.UniqueConstraint("project", "digest"),
    sqlite_autoincrement=True,
)

# The files of each model that came as several.
manifests = sa.Table(
    "manifests",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("bytes", sa.BigInteger, nullable=False),
)

# These outlive the evaluations and the files: deleting a report does not make a holdout fresh again.
# In those from storage format 1, `rows_digest`, `trial` and `reading` are empty.
# If their report had been deleted, `correct` is -1, and `rows` and `options` are null.
uses = sa.Table(
    "uses",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("holdout", sa.Text, primary_key=True),
    sa.Column("rows_digest", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True, index=True),
    sa.Column("trial", sa.Text, primary_key=True),
    sa.Column("reading", sa.Text, primary_key=True),
    sa.Column("correct", sa.BigInteger, primary_key=True),  # another tolerance gives the same trial another count
    sa.Column("rows", sa.BigInteger),
    sa.Column("options", sa.Text),
    sa.Column("used_at", sa.Double, nullable=False),
    sa.Column("counts_as", sa.Text),  # the trial that it repeats, perhaps on a near copy of its rows
    sa.Column("roc_auc", sa.Double),
    sa.Column("mae", sa.Double),
    sa.Index("ix_uses_project_rows_digest", "project", "rows_digest", "model", "holdout"),
)

# Which files have held which rows. `uses` tells that too, but once for each model.
holdout_files = sa.Table(
    "holdout_files",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("holdout", sa.Text, primary_key=True),
    sa.Column("rows_digest", sa.Text, primary_key=True),
    sa.Index("ix_holdout_files_project_rows_digest", "project", "rows_digest", "holdout"),
)

sketches = sa.Table(
    "sketches",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("rows_digest", sa.Text, primary_key=True),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("counts", sa.Text, nullable=False),
    sa.Column("hashes", sa.LargeBinary, nullable=False),
)

# The first few hashes of each sketch, by which others find it.
sketch_keys = sa.Table(
    "sketch_keys",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("rows_digest", sa.Text, primary_key=True),
)

# The pairs of holdouts that share enough rows to be one, in both orders.
near_copies = sa.Table(
    "near_copies",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("rows_digest", sa.Text, primary_key=True),
    sa.Column("other", sa.Text, primary_key=True),
)

# One row for each version. Only `in_force` and `reign` ever change, and only while it is in force.
policies = sa.Table(
    "policies",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("in_force", sa.Boolean, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("rules", sa.Text, nullable=False),
    sa.Column("findings", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("token", sa.Text),
    sa.Column("reign", sa.BigInteger),
)

# One row for each time that a model became a policy's champion.
reigns = sa.Table(
    "reigns",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("champion", sa.Text, nullable=False),
    sa.Column("evaluation", sa.Text, index=True),
    sa.Column("may_return", sa.Boolean, nullable=False),  # not once it is revoked, or its policy deleted
    sa.Index("ix_reigns_project_policy_number", "project", "policy", "number"),
    sqlite_autoincrement=True,
)

# These files do not expire. Those that are needed cannot be deleted either.
policy_files = sa.Table(
    "policy_files",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("policy", sa.Text, primary_key=True),
    sa.Column("is_needed", sa.Boolean, nullable=False),
)

# They are signed when they are read, so no worker needs the key, and a new key signs the old ones too.
statements = sa.Table(
    "statements",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("policy", sa.Text, nullable=False),
    sa.Column("evaluation", sa.Text, nullable=False, unique=True),
    sa.Column("model", sa.Text, nullable=False, index=True),
    sa.Column("graph", sa.Text, nullable=False, index=True),
    sa.Column("files", sa.Text, nullable=False),
    sa.Column("statement", sa.Text, nullable=False),
    sa.Column("waiver", sa.Text),
    sqlite_autoincrement=True,
)

revocations = sa.Table(
    "revocations",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("policy", sa.Text, primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("contents", sa.Text, nullable=False),
    sa.Column("overruling", sa.Text, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("number", _SERIAL, primary_key=True),
    sa.Column("project", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("token", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("evaluation", sa.Text, index=True),
    sa.Column("model", sa.Text),
    sa.Column("holdout", sa.Text),
    sa.Column("options", sa.Text),
    sa.Column("verdict", sa.Text),
    sa.Column("subject", sa.Text),
    sa.Column("baseline", sa.Text),
    sa.Column("train", sa.Text),
    sa.Column("images", sa.Text),
    sa.Column("policy", sa.Text),
    sa.Column("reason", sa.Text),
    sa.Index("ix_audit_project_policy_number", "project", "policy", "number"),
    sa.Index("ix_audit_project_number", "project", "number"),
    sqlite_autoincrement=True,
)

# Transactions that must take turns lock one of these rows.
locks = sa.Table("locks", metadata, sa.Column("name", sa.Text, primary_key=True))

processes = sa.Table(
    "processes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("device", sa.Text, nullable=False, server_default="cpu"),
)
