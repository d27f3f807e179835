"""A folder of pictures, or of a table's parts, as a zip."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from genscore.errors import GenscoreError, quoted
from genscore.local import hub_cache

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif")
_TABLE_SUFFIXES = (
    ".parquet",
    ".parq",
    ".pq",
    ".arrow",
    ".feather",
    ".ipc",
    ".csv",
    ".tsv",
    ".jsonl",
    ".ndjson",
    ".json",
)
_UNIX = 3


def zip_pictures(folder: Path, role: str, target: Path) -> None:
    """Write the folder to `target`, without hidden files. The same names and contents always give the same bytes."""
    root = folder.resolve()
    subject = f"The {role} {quoted(folder)}"
    entries = list(_entries(root, root, subject, parents=(root,)))
    # A table may name pictures that have no suffix, so only a dataset's own folder must show some.
    if role != "images" and not any(map(_is_data, entries)):
        hint = (
            "Give one file, a folder of Parquet, Arrow, CSV or JSON Lines parts, "
            "or a folder of pictures with a subfolder for each class or with a metadata.csv."
        )
        raise GenscoreError("dataset_unreadable", f"{subject} is a folder without pictures or tables.", hint)
    with ZipFile(target, "w") as archive:
        for path in entries:
            name = Path(root.name, path.relative_to(root)).as_posix()
            if path.is_dir():
                archive.writestr(_member(f"{name}/", 0), b"")
                continue
            with path.open("rb") as content, archive.open(_member(name, path.stat().st_size), "w") as member:
                shutil.copyfileobj(content, member)


def _is_data(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return name.endswith((*_PICTURE_SUFFIXES, *_TABLE_SUFFIXES)) or name.startswith("part-")


def _entries(folder: Path, root: Path, subject: str, parents: tuple[Path, ...]) -> Iterator[Path]:
    """All that is below `folder`, in order. Leaving out what cannot be used would drop rows, so it is refused."""
    allowed = [root, *hub_cache.blob_folders(root)]
    for name in sorted(entry.name for entry in folder.iterdir() if not entry.name.startswith(".")):
        path = folder / name
        real = Path(os.path.realpath(path))
        if fault := _fault(name, real, allowed, parents):
            raise GenscoreError(
                "dataset_unreadable",
                f"{subject} holds {quoted(path.relative_to(root))}, which {fault}.",
                "Keep only ordinary files in the folder. cp -rL makes a copy with files in the place of links.",
            )
        yield path
        if real.is_dir():
            yield from _entries(path, root, subject, (*parents, real))


def _fault(name: str, real: Path, allowed: list[Path], parents: tuple[Path, ...]) -> str | None:
    if not any(map(real.is_relative_to, allowed)):
        return "is a link that leads out of the folder"
    if real in parents:
        return "is a link back to a folder that it lies in"
    if not real.is_dir() and not real.is_file():
        return "is a broken link, a pipe or a device"
    if name.encode(errors="ignore").decode() != name:
        return "has a name that is not UTF-8"
    return None


def _member(name: str, size: int) -> ZipInfo:
    """It has the default date of 1980, and nothing else that differs between machines."""
    member = ZipInfo(name)
    member.create_system = _UNIX
    member.file_size = size  # which tells the writer whether the member needs 64-bit sizes
    return member
