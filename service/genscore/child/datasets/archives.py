"""The files in a zip. Nothing is unpacked to disk, so no path can lead outside it."""

import posixpath
import unicodedata
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from genscore.child.datasets.file import DatasetFile

_SYSTEM_NAMES = ("__macosx", "thumbs.db", "desktop.ini")
_UTF8_NAME_FLAG = 0x800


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
        files = files_among(entries)
        while files:
            self._by_path = {"/".join(entry.parts): entry for entry in files} | self._by_path
            tops = {entry.parts[0] for entry in files}
            files = inside(files, tops.pop()) if len(tops) == 1 else []

    def find(self, path: str) -> Entry | None:
        return self._by_path.get(posixpath.normpath(_one_spelling(path.strip())))


def open_zip(file: DatasetFile, what: str) -> zipfile.ZipFile:
    """It is closed with the dataset. `what` is the kind of file that was expected."""
    with file.parsing(what):
        archive = file.resources.enter_context(zipfile.ZipFile(file.path))
    file.check_unpacked(sum(member.file_size for member in archive.infolist()))
    return archive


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
