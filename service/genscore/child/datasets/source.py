"""The file being read, and how messages and notes speak of it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Literal

from genscore.child.datasets import limits
from genscore.errors import GenscoreError, quoted
from genscore.files import LocalFile
from genscore_schemas.options import Options
from genscore_schemas.problem import Code

Role = Literal["holdout", "train", "validation", "dataset"]
"""A dataset is a file on its own, to be copied and trained on."""


@dataclass(frozen=True)
class Source:
    file: LocalFile
    options: Options
    role: Role
    resources: ExitStack
    """Closed with the dataset."""
    notes: set[str] = field(default_factory=set)
    """A set, because any thread may add the same note."""

    @property
    def accompanies_a_holdout(self) -> bool:
        """Then the options were written for the holdout, and not all of them need apply to this file."""
        return self.role in ("train", "validation")

    def refusal(self, predicate: str, hint: str, code: Code = "dataset_unreadable") -> GenscoreError:
        """`predicate` completes a sentence whose subject is the file."""
        return GenscoreError(code, f"The {self.role} file {quoted(self.file.name)} {predicate}.", hint)

    def empty(self) -> GenscoreError:
        return self.refusal("has no rows of data", "Check the export that wrote it.", "dataset_empty")

    def too_large(self, what: str, limit: int, hint: str) -> GenscoreError:
        return self.refusal(f"{what} more than the limit of {limit // limits.MB:,} MB", hint, "limit_exceeded")

    def check_unpacked(self, size: int) -> None:
        limit = max(limits.UNPACKED_ALLOWANCE, limits.MAX_UNPACKED_RATIO * self.file.bytes)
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
            reason = str(error).replace(str(self.file.path), self.file.name) or type(error).__name__
            raise self.refusal(
                f"cannot be read as {what}, and may be damaged or cut off: {quoted(reason)}",
                "Write or copy it again.",
            ) from error
