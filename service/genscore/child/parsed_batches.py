"""A holdout's batches, kept as they were read: in a zip, whose checksums show any damage."""

import json
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from operator import call
from pathlib import Path
from typing import Any, NamedTuple

from genscore.child import batch_bytes
from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.feeding.batches import Selection, batch_chunks
from genscore.child.row_columns import sliced, without_unused_texts
from genscore.child.runtime.streams import Workers
from genscore.contract.caches import entry_name
from genscore.errors import GenscoreError

_READ_AS_FAST = ("npz", "arrow")


class _Index(NamedTuple):
    edges: list[int]
    """The first row of each batch, and the row after the last. That may be short of the file's end."""
    is_complete: bool
    notes: list[str]


@dataclass
class BatchSource:
    """Gives a dataset's batches: from the cache as far as it holds them, and from the file for the rest."""

    dataset: Dataset
    selection: Selection
    workers: Workers
    folder: Path | None = None
    has_missed: bool = field(default=False, init=False)
    """The cache could hold these batches, but they are not there, or damaged."""

    @property
    def name(self) -> str:
        assert self.folder
        return entry_name(self.folder, repr(self.dataset.file.options), repr(self.selection))

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[Batch]:
        has_pictures = any(column.is_media for column in self.dataset.columns)
        if self.folder and not has_pictures and not self.dataset.format.startswith(_READ_AS_FAST):
            try:
                with zipfile.ZipFile(self.folder / self.name) as archive:
                    index = _Index(*json.loads(archive.read(self.name)))
                    for batch in self._kept(archive, index, start, stop):
                        yield batch
                        start += len(batch.sources)
            except Exception:  # zipfile meets damage with errors of almost any type
                self.has_missed = True
            else:
                self.dataset.file.notes.update(index.notes)
                if index.is_complete or start == stop:
                    return
        yield from self._from_the_file(start, stop)

    def write(self, path: Path, most_bytes: int, most_seconds: float) -> None:
        """Rows past either limit are left to the file. So are those from a fault on, and with them its refusal."""
        edges, is_complete, deadline = [0], False, time.monotonic() + most_seconds
        with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
            with suppress(GenscoreError):
                for batch in self._from_the_file(0, None):
                    content = batch_bytes.to_bytes(batch)
                    if file.tell() + len(content) > most_bytes or time.monotonic() > deadline:
                        break
                    archive.writestr(str(edges[-1]), content)
                    edges.append(edges[-1] + len(batch.sources))
                else:
                    is_complete = True
            archive.writestr(self.name, json.dumps(_Index(edges, is_complete, self.dataset.notes)))

    def _from_the_file(self, start: int, stop: int | None) -> Iterator[Batch]:
        chunks = batch_chunks(self.dataset, self.selection, start, stop)
        return filter(None, self.workers.in_order(call, chunks, ahead=1))

    def _kept(self, archive: zipfile.ZipFile, index: _Index, start: int, stop: int | None) -> Iterator[Batch]:
        end = index.edges[-1] if stop is None else stop

        def load(edges: tuple[int, int]) -> Batch:
            first, last = edges
            fields = batch_bytes.fields_from(archive.read(str(first)))
            if first < start or end < last:
                rows = slice(max(start - first, 0), end - first)
                fields = {name: _some_rows(values, rows) for name, values in fields.items()}
            return Batch(**fields, locate=partial(self._locate, max(start, first)))

        wanted = [(first, last) for first, last in pairwise(index.edges) if first < end and start < last]
        return self.workers.in_order(load, wanted, ahead=1)

    def _locate(self, first: int, row: int) -> str:
        """Only a refusal asks, so the file can tell."""
        chunks = batch_chunks(self.dataset, self.selection, first + row, first + row + 1)
        return next(filter(None, map(call, chunks))).locate(0)


def _some_rows(values: Any, rows: slice) -> Any:
    """Of one field of a batch."""
    if isinstance(values, tuple):
        return tuple(_some_rows(each, rows) for each in values)
    if isinstance(values, Categories):
        return without_unused_texts(sliced(values, rows))
    return values if values is None or isinstance(values, int | float) else values[rows]
