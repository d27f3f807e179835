"""The file being read, the options that describe it, and how messages and notes speak of it."""

import builtins
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any, Literal, Self

from genscore.child.datasets import limits
from genscore.errors import GenscoreError, blamed, private, quoted
from genscore_schemas.problem import Code

if TYPE_CHECKING:
    from genscore.child.datasets.archives import Entry

Role = Literal["holdout", "train", "validation", "dataset", "images"]
"""What the file is for. The role `dataset` is that of a file on its own, to be copied and trained on."""


class DataOptions(SimpleNamespace):
    """All that parsing may see of a request: the data's options, and those that name columns."""

    @classmethod
    def of(cls, options: Any) -> Self:
        """From `Options`, which parsing may not import."""
        return cls(**options.for_readers)

    def replaced(self, **changes: object) -> Self:
        return type(self)(**vars(self) | changes)


@dataclass(frozen=True)
class DatasetFile:
    """A file while it is open, with its options and the notes that reading it has left."""

    name: str
    path: Path
    bytes: int
    options: DataOptions
    role: Role
    resources: ExitStack
    """Closed with the dataset."""
    notes: set[str] = field(default_factory=set)
    """A set, because any thread may add the same note."""
    part: "Entry | None" = None
    """The file in this zip that is being read."""

    def at(self, part: "Entry") -> Self:
        return replace(self, part=part)

    def open(self) -> IO[builtins.bytes]:
        return self.part.archive.open(self.part.member) if self.part else self.path.open("rb")

    @property
    def split(self) -> str | None:
        """The one that the request names. A training or validation file has its own."""
        return None if self.accompanies_a_holdout else self.options.split

    @property
    def accompanies_a_holdout(self) -> bool:
        """Whether the options were written for another file, the holdout, so that not all of them need apply."""
        return self.role in ("train", "validation")

    def refusal(self, predicate: str, hint: str, code: Code = "dataset_unreadable") -> GenscoreError:
        """An error whose sentence has the file as its subject, and ends with `predicate`."""
        part = f"part {private(repr(self.part.name))} of the " if self.part else ""
        detail = f"The {part}{self.role} file {quoted(self.name)} {predicate}."
        return GenscoreError(code, detail, hint).about(self.role)

    @property
    def how_to_choose_a_split(self) -> str:
        if self.accompanies_a_holdout:
            return f"Keep only one of them, or name only the right one {self.role}."
        return f"Set {blamed('split')} to one of them."

    def without_the_split(self) -> GenscoreError:
        hint = f"Correct {blamed('split')}, or leave it out."
        return self.refusal(f"has no split called {quoted(self.split)}", hint, "invalid_request")

    def empty(self) -> GenscoreError:
        return self.refusal("has no rows of data", "Check the export that wrote it.", "dataset_empty")

    def too_large(self, what: str, limit: int, hint: str) -> GenscoreError:
        return self.refusal(f"{what} more than the limit of {limit // limits.MB:,} MB", hint, "limit_exceeded")

    def check_columns(self, count: int) -> None:
        if count > limits.MAX_COLUMNS:
            predicate = f"has {count:,} columns, and the limit is {limits.MAX_COLUMNS:,}"
            raise self.refusal(predicate, "Save the features as one array, in an npz file.", "limit_exceeded")

    def check_unpacked(self, size: int) -> None:
        limit = max(limits.UNPACKED_ALLOWANCE, limits.MAX_UNPACKED_RATIO * self.bytes)
        if size > limit:
            raise self.too_large("unpacks to", limit, "If it really is that large, send it uncompressed.")

    @contextmanager
    def parsing(self, what: str) -> Iterator[None]:
        """Turn a library's failure into a refusal. On damaged input they raise errors of almost any type."""
        try:
            yield
        except (GenscoreError, MemoryError):
            raise
        except Exception as error:
            reason = str(error).replace(str(self.path), self.name) or type(error).__name__
            raise self.refusal(
                f"cannot be read as {what}, and may be damaged or cut off: {private(quoted(reason))}",
                "Write or copy it again.",
            ) from error
