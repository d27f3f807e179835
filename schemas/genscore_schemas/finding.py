"""Something that the reader of a report should know before trusting it."""

from typing import Literal

from genscore_schemas.base import Schema


class Finding(Schema):
    """A remark on the model or the data."""

    code: str
    """A stable name for programs to act on."""
    severity: Literal["info", "warning"]
    """A warning means that a number in the report may mislead. It stops the checks that it bears on."""
    message: str
