"""Columns whose cells are files: their bytes, Hugging Face's `{bytes, path}`, a path, or an entry of a zip."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import cells, images, limits
from genscore.child.datasets.archives import Entry, Folder
from genscore.child.datasets.blocks import Block
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column, Holds
from genscore.errors import blamed, listed, private, quoted

_SIGNATURE_BYTES = 12


@dataclass(frozen=True)
class Medium:
    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], object]
    """Whether a file that starts with these bytes is one."""
    stored_shape: Callable[[DatasetFile, str, bytes], tuple[int, ...]]
    """Takes how refusals speak of a file, and its content. It refuses a file of any other medium."""


MEDIA: dict[Holds, Medium] = {"images": Medium(images.SUFFIXES, images.decoder_for, images.stored_shape)}
_SUFFIXES = tuple(suffix for medium in MEDIA.values() for suffix in medium.suffixes)


def is_media(entry: Entry) -> bool:
    if entry.name.lower().endswith(_SUFFIXES):
        return True
    with entry.archive.open(entry.member) as content:
        return bool(_medium_of(content.read(_SIGNATURE_BYTES)))


def _medium_of(content: bytes) -> Holds | None:
    return next((holds for holds, medium in MEDIA.items() if medium.recognises(content)), None)


class MediaFiles:
    """Finds the files of one dataset. Paths lead into `folder`."""

    def __init__(self, file: DatasetFile, folder: Folder | None) -> None:
        self._file, self._folder = file, folder
        self.has_folder = folder is not None
        self.firsts: dict[str, tuple[str, bytes]] = {}
        """The name and the content of each column's first file."""
        self._paths: dict[str, str] = {}
        """By a file's name: the path that first led to it."""

    def are_in(self, sample: Sequence[object]) -> bool:
        """Whether a column that starts with these cells holds files, or paths that lead to them."""
        return any(map(self._is_file, sample))

    def are_meant_by(self, sample: Sequence[object]) -> bool:
        """Whether most of these cells each mean another file: by its id, or by a path that starts elsewhere."""
        # A category whose few values happen to be the names of pictures repeats them.
        found = [path for path in set(map(_path, sample)) if self._folder and path and self._folder.fitting(path)]
        return 2 * len(found) > len(sample)

    def are_named_in(self, sample: Sequence[object]) -> bool:
        """Whether these cells look like the paths of files that came with the table, found or not."""
        return bool(self._folder) and any(str(cell).lower().endswith(_SUFFIXES) for cell in sample)

    def _is_file(self, cell: object) -> bool:
        if isinstance(cell, bytes):
            return bool(_medium_of(cell))
        if isinstance(cell, str):
            return bool(self._folder and self._folder.find(cell))
        return isinstance(cell, Entry) or (isinstance(cell, dict) and "bytes" in cell)

    def described(self, column_name: str, first_cell: object) -> Column:
        """A column of files, with the medium and the shape of its first."""
        name = _name(first_cell, f"the first row, column {quoted(column_name)}")
        with self._file.parsing(f"images at {name}"):
            content = self.content(first_cell, name)
            self.firsts[column_name] = name, content
            holds = _medium_of(content) or "images"
            return Column(column_name, MEDIA[holds].stored_shape(self._file, name, content), holds)

    def content(self, cell: object, name: str) -> bytes:
        """Of the file that a cell holds or leads to."""
        cell = self.located(cell, name)
        if isinstance(cell, Entry):
            if cell.member.file_size > limits.MAX_IMAGE_BYTES:
                raise self._file.too_large(f"holds {name} of", limits.MAX_IMAGE_BYTES, "Scale it down.")
            return cell.archive.read(cell.member)
        if not isinstance(cell, bytes):
            raise self._file.refusal(f"lacks {name}", "Give the row its picture, or remove the row.")
        return cell

    def located(self, cell: object, name: str) -> object:
        """The bytes that a cell holds, or the entry that it leads to."""
        if isinstance(cell, dict):
            cell = cell.get("bytes") or cell.get("path")
        if not isinstance(cell, Entry) and (path := _path(cell)):
            return self._found(path, name)
        return cell

    def _found(self, path: str, name: str) -> Entry:
        if self._folder is None:
            raise self._file.refusal(
                f"names {name}, but no images came with it",
                f"Send the pictures that the paths lead to as {blamed('images')}: a zip, "
                "or a folder on the command line.",
            )
        entries = self._folder.fitting(path)
        if len(entries) > 1:
            raise self._file.refusal(
                f"names {name}, which could be any of {private(listed([entry.name for entry in entries], 4))}",
                "Give its whole path, with the file's ending.",
            )
        if not entries:
            raise self._file.refusal(
                f"names {name}, which is not in {quoted(self._folder.name)}",
                "Add the picture, or correct the path. It cannot lead out of that folder.",
            )
        (entry,) = entries
        other = self._paths.setdefault(entry.name, path)
        if other != path and not (self._folder.find(other) and self._folder.find(path)):
            raise self._file.refusal(
                f"names {name} and also {private(quoted(other))}, but only {private(quoted(entry.name))} "
                f"in {quoted(self._folder.name)} fits either",
                "Add the picture that is missing, and keep the pictures in the folders that the paths name.",
            )
        return entry


def named_cells(block: Block, column: Column) -> Iterator[tuple[str, object]]:
    """Each with how refusals speak of its file."""
    for row, cell in enumerate(_as_list(block, column)):
        yield _name(cell, f"{block.locate(row)}, column {quoted(column.name)}"), cell


def _as_list(block: Block, column: Column) -> list[Any]:
    found = block.cells[column.name]
    return list(found) if isinstance(found, np.ndarray) else list(found.to_pylist())


def paths(block: Block, column: Column) -> NDArray[np.object_]:
    """Each file's path, or the number of its row if it has none."""
    found = block.cells[column.name]
    if not isinstance(found, np.ndarray) and isinstance(found.type, pa.StructType) and "path" in found.type.names:
        written = found.field("path").to_pylist()  # without copying the files
    else:
        written = _as_list(block, column)
    return cells.objects([_path(cell) or str(place) for cell, place in zip(written, block.places, strict=True)])


def _path(cell: object) -> str:
    if isinstance(cell, dict):
        cell = cell.get("path")
    if isinstance(cell, Entry):
        return cell.name
    if isinstance(cell, int | float) and cell == cell:  # an id
        return str(cell).removesuffix(".0")
    return cell.strip() if isinstance(cell, str) else ""


def _name(cell: object, place: str) -> str:
    if isinstance(cell, Entry):
        return private(quoted(cell.name))
    return f"{private(quoted(_path(cell)))} at {place}" if _path(cell) else f"the picture at {place}"
