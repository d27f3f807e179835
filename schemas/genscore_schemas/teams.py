"""Projects, their tokens and their audit trail."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from genscore_schemas.base import Digest, PageQuery, Schema
from genscore_schemas.gate import Verdict

DEFAULT_PROJECT = "default"
PROJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")

ProjectName = Annotated[str, Field(pattern=f"^{PROJECT_NAME.pattern}$")]
Role = Literal["submitter", "reader", "writer", "admin"]
Action = Literal[
    "evaluated", "failed", "deleted", "expired", "file_stored", "file_deleted", "token_created", "token_revoked",
    "policy_stored", "policy_deleted", "promoted", "waived", "revoked",
]  # fmt: skip


class TokenRequest(Schema):
    """What a new token is for."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$", examples=["release-bot"])
    """Who holds it, in one line. The audit trail shows this name."""
    project: ProjectName = Field(examples=["fraud"])
    """The only project that it opens, new or not: a letter or digit, then up to 62 of those or of `.`, `_`, `-`."""
    role: Role
    """A submitter calls policies' gates, and sees no row. A reader reads. A writer also evaluates and stores files.
    An admin also sets policies, deletes, and reads the audit trail."""


class Token(Schema):
    """A named token, without its secret."""

    id: str
    name: str
    project: str
    role: Role
    created_at: datetime


class NewToken(Token):
    """A token that has just been made."""

    token: str
    """The secret. The service keeps only its hash, and cannot show it again."""


class TokenPage(Schema):
    """The tokens of all projects, newest first."""

    items: list[Token]


class AuditEntry(Schema):
    """Something that was done in a project. What does not apply to the action is null."""

    at: datetime
    token: str | None
    """The name of the token that asked for it; null for what retention did, or release 1.0.0 accepted."""
    action: Action
    evaluation: str | None
    model: Digest | None
    holdout: Digest | None
    baseline: Digest | None = None
    train: Digest | None = None
    images: Digest | None = None
    policy: str | None = None
    options: dict[str, Any] | None
    verdict: Verdict | None
    subject: str | None
    """What was acted on: a file's digest; a token's name, role and id; or a policy's version and digest."""
    reason: str | None = None
    """Of a waiver or a revocation."""


class AuditQuery(PageQuery):
    """Which entries to list."""

    evaluation: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    """Only those of the evaluation with this id."""
    policy: str | None = Field(None, pattern=f"^{PROJECT_NAME.pattern}$")
    """Only those of the policy with this name."""


class AuditPage(Schema):
    """Audit entries, newest first."""

    items: list[AuditEntry]
    next: str | None
    """The `cursor` of the next page; null on the last."""
