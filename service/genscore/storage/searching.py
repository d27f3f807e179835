"""The forms in which the list of evaluations compares names, tags and words."""

import unicodedata
from collections.abc import Mapping, Sequence

from genscore.files import File


def tidied(text: str) -> str:
    """The same for texts that a page shows alike. Stored names and tags are in this form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def folded(text: str) -> str:
    """Its case is folded here, since SQLite knows that of ASCII alone."""
    return tidied(text).casefold()


def searchable(name: str | None, tags: Sequence[str], files: Mapping[str, list[File]]) -> str:
    """The text in which the list's `q` looks. It has the "on" of the title that the pages give: MODEL on HOLDOUT."""
    return folded(" ".join([name or "", *tags, "on", *(file.name for group in files.values() for file in group)]))
