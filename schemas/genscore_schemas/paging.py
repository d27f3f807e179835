"""How a client asks for one page of a list."""

from pydantic import ConfigDict, Field

from genscore_schemas.base import Schema


class PageQuery(Schema):
    """Which page of the list to give."""

    model_config = ConfigDict(extra="forbid")

    limit: int = Field(20, ge=1, le=200)
    """The most to put on a page."""
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next` of the page before."""
