"""A file that the service holds."""

from datetime import datetime

from genscore_schemas.base import Digest, Schema


class StoredFile(Schema):
    """A file that the service holds until it is deleted."""

    digest: Digest
    """Stands in for the upload in any later request."""
    bytes: int


class ListedFile(StoredFile):
    """A file that a project holds."""

    name: str
    """What it was called when the project last sent it."""
    pinned: bool
    """Whether it came through `POST /v1/files`, and so never expires."""
    used_at: datetime


class FilePage(Schema):
    """A project's files, newest first."""

    items: list[ListedFile]
    next: str | None
    """The `cursor` of the next page; null on the last."""
    bytes: int
    """The size of all the project's files, which GENSCORE_PROJECT_MB limits."""
