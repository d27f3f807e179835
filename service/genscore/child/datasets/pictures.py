"""Columns of pictures. A cell is a picture's bytes, Hugging Face's `{bytes, path}`, a path, or an entry of a zip."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from genscore.child.datasets import cells, limits, pixels
from genscore.child.datasets.archives import Entry, Folder
from genscore.child.datasets.blocks import Block
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.contract.pixels import Pixels
from genscore.errors import quoted

# A picture in a format that is not read must be refused: skipping it would drop a row.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".avif", ".bmp", ".dcm", ".gif", ".heic"),
    *(".pgm", ".ppm", ".tif", ".tiff", ".webp"),
)
_Decode = Callable[[DatasetFile, str, Image.Image, Pixels], NDArray[Any]]


@dataclass(frozen=True)
class _First:
    """A column's first picture, which the others must match."""

    name: str
    shape: tuple[int, ...]
    bits: int


class Pictures:
    """Finds and decodes the pictures of one dataset. Paths lead into `folder`."""

    def __init__(self, file: DatasetFile, folder: Folder | None) -> None:
        self._file, self._folder = file, folder
        self._firsts: dict[str, _First] = {}

    def are_in(self, sample: Sequence[object]) -> bool:
        """Whether a column that starts with these cells holds pictures, or paths that lead to them."""
        return any(map(self._is_picture, sample))

    def are_named_in(self, sample: Sequence[object]) -> bool:
        """Whether these cells look like the paths of pictures that came with the table, found or not."""
        return bool(self._folder) and any(str(cell).lower().endswith(SUFFIXES) for cell in sample)

    def _is_picture(self, cell: object) -> bool:
        if isinstance(cell, bytes):
            return pixels.is_picture(cell)
        if isinstance(cell, str):
            return bool(self._folder and self._folder.find(cell))
        return isinstance(cell, Entry) or (isinstance(cell, dict) and "bytes" in cell)

    def described(self, column_name: str, first_cell: object) -> Column:
        """A column of pictures, with the shape of its first."""
        name = _name(first_cell, f"the first row, column {quoted(column_name)}")
        with self._file.parsing(f"images at {name}"):
            image = pixels.opened(self._file, name, self.content(first_cell, name))
        column = Column(column_name, pixels.stored_shape(image), "pictures")
        self._firsts[column.name] = _First(name, column.shape, pixels.bits(image))
        if self._file.role == "dataset":
            # A copy has no model to ask, so the options alone settle its shape.
            return replace(column, shape=self.by_the_options(column).shape(column.shape))
        return column

    def by_the_options(self, column: Column) -> Pixels:
        """How to prepare the pictures when no model has a say."""
        options = self._file.options
        crop = (options.crop, options.crop) if options.crop else None
        return Pixels(column.shape[2], shortest_edge=options.resize, crop=crop)

    def stack(self, column: Column, block: Block, recipe: Pixels) -> NDArray[Any]:
        """As `[rows, height, width, channels]`."""
        return self._decoded(column, block, recipe, pixels.picture)

    def masks(self, column: Column, block: Block, recipe: Pixels) -> NDArray[np.int32]:
        """As `[rows, height, width]`."""
        return self._decoded(column, block, recipe, pixels.mask)

    def _decoded(self, column: Column, block: Block, recipe: Pixels, decode: _Decode) -> NDArray[Any]:
        first = self._firsts[column.name]
        size = recipe.shape(first.shape)[:2]
        arrays = []
        for row, cell in enumerate(as_list(block, column)):
            name = _name(cell, f"{block.locate(row)}, column {quoted(column.name)}")
            with self._file.parsing(f"images at {name}"):
                image = pixels.opened(self._file, name, self.content(cell, name))
                arrays.append(decode(self._file, name, image, recipe))
            bits = pixels.bits(image)
            same_bits = bits == first.bits or decode is pixels.mask
            if arrays[-1].shape[:2] != size or not same_bits:
                raise self._file.refusal(
                    f"has images that differ: {first.name} gives {_described(size, first.bits)} "
                    f"but {name} gives {_described(arrays[-1].shape, bits)}",
                    "Set size, or resize and crop, as in training." if same_bits else "Save all at one bit depth.",
                    "input_mismatch",
                )
        return np.stack(arrays)

    def content(self, cell: object, name: str) -> bytes:
        """The bytes of the file that a cell holds or leads to."""
        if isinstance(cell, dict):
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, str) and cell.strip():
            cell = self._found(cell, name)
        if isinstance(cell, Entry):
            if cell.member.file_size > limits.MAX_IMAGE_BYTES:
                raise self._file.too_large(f"holds {name} of", limits.MAX_IMAGE_BYTES, "Scale it down.")
            return cell.archive.read(cell.member)
        if not isinstance(cell, bytes):
            raise self._file.refusal(f"lacks {name}", "Give the row its picture, or remove the row.")
        return cell

    def _found(self, path: str, name: str) -> Entry:
        if self._folder is None:
            raise self._file.refusal(
                f"names {name}, but no images came with it",
                "Send the pictures that the paths lead to as images: a zip, or a folder on the command line.",
            )
        entry = self._folder.find(path)
        if entry is None:
            raise self._file.refusal(
                f"names {name}, which is not in {quoted(self._folder.name)}",
                "Add the picture, or correct the path. It must start at that folder, and cannot lead out of it.",
            )
        return entry


def as_list(block: Block, column: Column) -> list[Any]:
    found = block.cells[column.name]
    return list(found) if isinstance(found, np.ndarray) else list(found.to_pylist())


def paths(block: Block, column: Column) -> NDArray[np.object_]:
    """Each picture's path, or the number of its row if it has none."""
    found = block.cells[column.name]
    if not isinstance(found, np.ndarray) and isinstance(found.type, pa.StructType) and "path" in found.type.names:
        written = found.field("path").to_pylist()  # without copying the pictures
    else:
        written = as_list(block, column)
    return cells.objects([_path(cell) or str(place) for cell, place in zip(written, block.places, strict=True)])


def _path(cell: object) -> str:
    if isinstance(cell, dict):
        cell = cell.get("path")
    if isinstance(cell, Entry):
        return cell.name
    return cell.strip() if isinstance(cell, str) else ""


def _name(cell: object, place: str) -> str:
    """How messages speak of the picture."""
    if isinstance(cell, Entry):
        return quoted(cell.name)
    return f"{quoted(_path(cell))} at {place}" if _path(cell) else f"the picture at {place}"


def _described(size: Sequence[int], bits: int) -> str:
    return f"{size[1]} x {size[0]} pixels of {bits} bits"
