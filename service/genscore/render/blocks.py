"""What a section of a report is made of. All text here is plain, and each view escapes it for its own language."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple, Self

from genscore.render.text import more_in_json, shortened
from genscore_schemas.gate import Verdict


class Depth(IntEnum):
    """How far into a report a section lies. Each view stops at some depth."""

    GLANCE = 1  # in every view, and not folded in Markdown
    SUMMARY = 2  # in every view
    DETAIL = 3  # on the page and in Markdown
    PAGE = 4  # on the page alone


class Block:
    """A table or a plot. The page draws it with the macro in blocks.html that is named like its class."""

    @property
    def kind(self) -> str:
        return type(self).__name__

    def brief(self) -> "Table | None":
        """What Markdown and the terminal show of it."""
        return None


@dataclass(frozen=True)
class Table(Block):
    """It may have any number of rows, the most telling first: each view takes as many as it has room for."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    """The others hold numbers."""
    longest_text: int = 48
    brief_rows: int = 24
    title: str = ""
    caption: str = ""
    keys: Sequence[str] = ()
    """What a command's flags call each row. The terminal shows that in the place of its first cell."""

    def brief(self) -> Self:
        return self.first(self.brief_rows)

    def first(self, most: int) -> Self:
        caption = f"{more_in_json(len(self.rows) - most)} {self.caption}".strip()
        return replace(self, rows=self.rows[:most], keys=self.keys[:most], caption=caption)

    def short_texts(self) -> dict[str, str]:
        return shortened((row[column] for row in self.rows for column in self.text_columns), self.longest_text)


@dataclass(frozen=True)
class Definitions(Table):
    headings: Sequence[str] = field(default=("Topic", "Value"), kw_only=True)
    text_columns: Sequence[int] = (0, 1)
    longest_text: int = 500
    brief_rows: int = 40


class Notices(Table):
    """Each row is a check or a finding: its name, its verdict or severity, its message, and perhaps its guarantee."""


class Figure(NamedTuple):
    label: str
    value: str
    note: str


@dataclass(frozen=True)
class Figures(Table):
    """Each row is a `Figure`."""

    headings: Sequence[str] = field(default=("Figure", "Value", "Note"), kw_only=True)
    text_columns: Sequence[int] = (0, 2)
    longest_text: int = 200


class Identity(NamedTuple):
    topic: str
    name: str
    identifier: str = ""
    """A digest or an id, which no view shortens."""


@dataclass(frozen=True)
class Identities(Table):
    """Each row is an `Identity`."""

    headings: Sequence[str] = field(default=("Part", "Which", "Digest or id"), kw_only=True)
    text_columns: Sequence[int] = (0, 1, 2)
    longest_text: int = 300


class Section(NamedTuple):
    title: str
    lead: str
    blocks: Sequence[Block]
    depth: Depth = Depth.SUMMARY
    gist: Figure | None = None
    """What the terminal shows in the place of a section that lies too deep for it."""
    verdict: Verdict | None = None
    """For the first section, which takes its colour and its sign from it."""
    row_links: Sequence[tuple[str, str]] = ()
    """For a page on a service: the words of each link to some predictions, and its query."""

    def brief_tables(self) -> list[Table]:
        return [table for block in self.blocks if (table := block.brief()) and table.rows]
