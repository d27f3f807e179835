"""Projects, their tokens and their audit trail."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from genscore_schemas.base import Digest, Schema
from genscore_schemas.gate import Verdict

DEFAULT_PROJECT = "default"
PROJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")

ProjectName = Annotated[str, Field(pattern=f"^{PROJECT_NAME.pattern}$")]
Role = Literal["reader", "writer", "admin"]
Action = Literal[
    "evaluated", "failed", "deleted", "expired", "file_stored", "file_deleted", "token_created", "token_revoked"
]


class TokenRequest(Schema):
    """What a new token is for."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$", examples=["release-bot"])
    """Who holds it, in one line. The audit trail shows this name."""
    project: ProjectName = Field(examples=["fraud"])
    """The only project that it opens, new or not: a letter or digit, then up to 62 of those or of `.`, `_`, `-`."""
    role: Role
    """A reader reads. A writer also submits and stores files. An admin also deletes and reads the audit trail."""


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
    options: dict[str, Any] | None
    verdict: Verdict | None
    subject: str | None
    """The digest of the file, or the name, role and id of the token, that was acted on."""


class AuditPage(Schema):
    """Audit entries, newest first."""

    items: list[AuditEntry]
    next: str | None
    """The `cursor` of the next page; null on the last."""
