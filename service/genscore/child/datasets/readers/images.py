"""A zip with one folder of images for each class."""

import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import cells, limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.readers import pixels
from genscore.child.datasets.roles import of_own_split, own_split, split_name
from genscore.errors import listed, quoted

# A picture in a format that is not read must be refused: skipping it would drop a row.
_PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".avif", ".bmp", ".dcm", ".gif", ".heic"),
    *(".pgm", ".ppm", ".tif", ".tiff", ".webp"),
)
_SYSTEM_NAMES = ("__macosx", "thumbs.db", "desktop.ini")
_UTF8_NAME_FLAG = 0x800
_MOST_IMAGES_PER_BLOCK = 256
_BLOCK_GROWTH = 2
"""Pixels take one byte each, and image models run best on a few dozen at once."""


@dataclass(frozen=True)
class _Entry:
    member: zipfile.ZipInfo
    name: str
    parts: tuple[str, ...]
    """The path below the folder that holds the classes. A folder's last part is empty."""


def read(file: DatasetFile, archive: zipfile.ZipFile) -> Contents:
    entries = sorted(_entries(archive), key=lambda entry: entry.parts)
    with file.parsing("a zip"):
        others = {entry.name for entry in entries if entry.parts[-1] and not _is_picture(archive, entry)}
    # An empty folder is a class without examples, but one that holds only other files is no class.
    skipped = others | {name[: at + 1] for name in others for at, sign in enumerate(name) if sign == "/"}
    entries = [entry for entry in entries if entry.name not in skipped]
    if not _files(entries):
        hint = "Send a table as it is or gzipped, and images in one folder for each class."
        raise file.refusal(f"is a zip of {listed(sorted(others))}, not of images", hint) if others else file.empty()
    if others:
        file.notes.add(f"Files that are not images were skipped: {listed(sorted(others), 3)}.")
    entries = _below_classes(file, entries)
    files = _files(entries)
    if loose := [entry.name for entry in files if len(entry.parts) == 1]:
        raise file.refusal(
            f"has images that are in no class folder: {listed(loose, 3)}",
            "Put each image in a folder that is named for its class.",
            "label_missing",
        )
    if any(len(entry.parts) > 2 for entry in files):
        file.notes.add("Images in subfolders were given the class of their top folder.")
    images = _Images(file, archive, files)
    return Contents(
        format="images",
        columns=[Column("image", images.first.shape), Column("label")],
        chunks=images.chunks,
        layout="images",
        class_folders=sorted({entry.parts[0] for entry in entries if len(entry.parts) > 1}),
    )


def _entries(archive: zipfile.ZipFile) -> Iterator[_Entry]:
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_NAME_FLAG:
            # macOS and Linux write UTF-8 names without saying so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = unicodedata.normalize("NFC", name.replace("\\", "/"))
        *folders, last = name.split("/")
        parts = (*(folder for folder in folders if folder not in ("", ".", "..")), last)
        if not any(part.startswith(".") or part.lower() in _SYSTEM_NAMES for part in parts):
            yield _Entry(member, name, parts)


def _files(entries: Sequence[_Entry]) -> list[_Entry]:
    return [entry for entry in entries if entry.parts[-1]]


def _is_picture(archive: zipfile.ZipFile, entry: _Entry) -> bool:
    if entry.name.lower().endswith(_PICTURE_SUFFIXES):
        return True
    with archive.open(entry.member) as content:
        return content.read(4).startswith(pixels.SIGNATURES)


def _below_classes(file: DatasetFile, entries: list[_Entry]) -> list[_Entry]:
    """Step into a folder that wraps everything, and into the role's own among folders such as train and test."""
    while True:
        files = _files(entries)
        folders = sorted({entry.parts[0] for entry in files if len(entry.parts) > 1})
        if _are_splits(folders):
            folder = _own_folder(file, folders)
        elif len(folders) == 1 and all(len(entry.parts) > 2 for entry in files):
            folder = folders[0]
        else:
            return entries
        inside = (entry for entry in entries if entry.parts[0] == folder and len(entry.parts) > 1)
        entries = [replace(entry, parts=entry.parts[1:]) for entry in inside]


def _are_splits(folders: list[str]) -> bool:
    """Among many classes, bullet_train and test_tube are just two more."""
    splits = [split for folder in folders if (split := split_name(folder)[1])]
    return len(set(splits)) > 1 and 2 * len(splits) >= len(folders)


def _own_folder(file: DatasetFile, folders: list[str]) -> str:
    own = of_own_split(file.role, folders)
    if len(own) != 1:
        raise file.refusal(
            f"has folders that are splits, not classes: {listed(folders)}",
            f"Keep only one of them, or name only the right one {own_split(file.role)}.",
        )
    file.notes.add(f"The images in the folder {quoted(own[0])} were read.")
    return own[0]


class _Images:
    def __init__(self, file: DatasetFile, archive: zipfile.ZipFile, files: list[_Entry]) -> None:
        self._file, self._archive, self._files = file, archive, files
        self.first = self._decode(files[0], channels=None)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        step = min(_BLOCK_GROWTH * limits.block_rows(self.first.nbytes), _MOST_IMAGES_PER_BLOCK)
        for start in range(0, len(self._files), step):
            files = self._files[start : start + step]
            yield partial(self._block, files, wanted, (start + len(files)) / len(self._files))

    def _block(self, files: list[_Entry], wanted: Wanted, share: float) -> Block:
        columns = {"label": cells.objects([entry.parts[0] for entry in files])}
        if "image" in wanted.names:
            channels = wanted.channels or self.first.shape[2]
            columns["image"] = np.stack([self._like_first(entry, self._decode(entry, channels)) for entry in files])
        return Block(columns, lambda row: f"image {quoted(files[row].name)}", share)

    def _decode(self, entry: _Entry, channels: int | None) -> NDArray[Any]:
        if entry.member.file_size > limits.MAX_IMAGE_BYTES:
            raise self._file.too_large(f"holds {quoted(entry.name)} of", limits.MAX_IMAGE_BYTES, "Scale it down.")
        with self._file.parsing(f"images at {quoted(entry.name)}"):
            return pixels.decode(self._file, entry.name, self._archive.read(entry.member), channels)

    def _like_first(self, entry: _Entry, image: NDArray[Any]) -> NDArray[Any]:
        if (image.shape[:2], image.dtype) == (self.first.shape[:2], self.first.dtype):
            return image
        raise self._file.refusal(
            f"has images that differ: {_described(self._files[0], self.first)} but {_described(entry, image)}",
            "Set resize and crop as in training." if image.dtype == self.first.dtype else "Save all at one bit depth.",
            "input_mismatch",
        )


def _described(entry: _Entry, image: NDArray[Any]) -> str:
    return f"{quoted(entry.name)} gives {image.shape[1]} x {image.shape[0]} pixels of {8 * image.itemsize} bits"
