"""The files in a zip. Nothing is unpacked to disk, so no path can lead outside it."""

import posixpath
import re
import struct
import unicodedata
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from urllib.parse import unquote

import pyarrow as pa

from genscore.child.datasets import images, limits
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import split_name

_SYSTEM_NAMES = ("__macosx", "thumbs.db", "desktop.ini")
_IS_URL = re.compile(r"\w+://|.*\?d=")
"""Label Studio names a local file as /data/local-files/?d=folder/file."""
_UTF8_NAME_FLAG = 0x800
_ENCRYPTED_FLAG = 0x1
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the name and of the extra fields, which the content follows."""


@dataclass(frozen=True)
class Entry:
    """A file or a folder in a zip."""

    archive: zipfile.ZipFile
    member: zipfile.ZipInfo
    name: str
    """Its whole path."""
    parts: tuple[str, ...]
    """Its path below the folder that has been stepped into. A folder's last part is empty."""


class Folder:
    """Finds files by the paths in a table. A path may leave out the folders that wrap all files."""

    def __init__(self, name: str, entries: Sequence[Entry]) -> None:
        self.name = name
        self._by_path: dict[str, Entry] = {}
        self._files = files = files_among(entries)
        while files:
            self._by_path = {"/".join(entry.parts): entry for entry in files} | self._by_path
            tops = {entry.parts[0] for entry in files}
            files = inside(files, tops.pop()) if len(tops) == 1 else []

    def find(self, path: str) -> Entry | None:
        return self._by_path.get(_normal(path))

    def fitting(self, path: str) -> list[Entry]:
        """The pictures that a path may mean if it has more folders than theirs at its start, or fewer, or no ending."""
        if exact := self.find(path):
            return [exact]
        parts = _normal(unquote(path).replace("?d=", "/") if _IS_URL.match(path) else path).split("/")
        longer = self._by_end.get("/".join(parts), [])
        shorter = (self._by_whole.get("/".join(parts[at:]), []) for at in range(1, len(parts)))
        found = {entry.name: entry for entry in chain(longer, *shorter)}
        # The picture train/1.png is not test/1.png, though both may be called 1.png.
        splits = _splits_among(parts[-2:-1])
        return [entry for entry in found.values() if len(splits | _splits_among(entry.name.split("/")[-2:-1])) < 2]

    @cached_property
    def _by_end(self) -> dict[str, list[Entry]]:
        ends = ((entry.parts[at:], entry) for entry in self._files for at in range(len(entry.parts)))
        return _with_and_without_ending(("/".join(parts), entry) for parts, entry in ends)

    @cached_property
    def _by_whole(self) -> dict[str, list[Entry]]:
        return _with_and_without_ending(self._by_path.items())


def _normal(path: str) -> str:
    return posixpath.normpath(_one_spelling(path.strip()))


def _splits_among(folders: Sequence[str]) -> set[str]:
    return {split for folder in folders if (split := split_name(folder)[1])}


def _with_and_without_ending(paths: Iterable[tuple[str, Entry]]) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for path, entry in paths:
        stem, ending = posixpath.splitext(path)
        if ending.lower() in ("", *images.SUFFIXES):
            for key in {path, stem}:
                found.setdefault(key, []).append(entry)
    return found


def open_zip(file: DatasetFile, what: str) -> zipfile.ZipFile:
    """It is closed with the dataset. `what` is the kind of file that was expected."""
    with file.parsing(what):
        archive = file.resources.enter_context(zipfile.ZipFile(file.path))
    file.check_unpacked(sum(member.file_size for member in archive.infolist()))
    if any(_one_spelling(name).count("/") > limits.MAX_FOLDER_DEPTH for name in archive.namelist()):
        predicate = f"has folders that are nested deeper than the limit of {limits.MAX_FOLDER_DEPTH}"
        raise file.refusal(predicate, "Zip the innermost folder that holds all the data.", "limit_exceeded")
    return archive


def mapped(file: DatasetFile) -> pa.NativeFile:
    """The file or its part, to be read in any order. Only a part that the zip has compressed takes memory."""
    if file.part is None:
        return pa.memory_map(str(file.path))
    member = file.part.member
    if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & _ENCRYPTED_FLAG:
        if member.file_size > limits.MAX_PACKED_PART_BYTES:
            raise file.too_large("unpacks to", limits.MAX_PACKED_PART_BYTES, "Zip it without compression: zip -0.")
        return pa.BufferReader(file.part.archive.read(member))
    with pa.memory_map(str(file.path)) as whole:
        lengths = _LOCAL_HEADER.unpack(whole.read_at(_LOCAL_HEADER.size, member.header_offset))
        whole.seek(member.header_offset + _LOCAL_HEADER.size + sum(lengths))
        return pa.BufferReader(whole.read_buffer(member.file_size))


def visible_entries(archive: zipfile.ZipFile) -> list[Entry]:
    """Sorted by path, and without hidden files and those that operating systems leave behind."""
    entries = []
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_NAME_FLAG:
            # macOS and Linux write UTF-8 names without saying so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = _one_spelling(name)
        *folders, last = name.split("/")
        parts = (*(folder for folder in folders if folder not in ("", ".", "..")), last)
        if not any(part.startswith(".") or part.lower() in _SYSTEM_NAMES for part in parts):
            entries.append(Entry(archive, member, name, parts))
    return sorted(entries, key=lambda entry: entry.parts)


def _one_spelling(path: str) -> str:
    return unicodedata.normalize("NFC", path.replace("\\", "/"))


def files_among(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.parts[-1]]


def inside(entries: Sequence[Entry], *folder: str) -> list[Entry]:
    """Step into a folder, whose path is given part by part."""
    depth = len(folder)
    below = (entry for entry in entries if entry.parts[:depth] == folder and len(entry.parts) > depth)
    return [replace(entry, parts=entry.parts[depth:]) for entry in below]
