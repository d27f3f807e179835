"""Tell what a zip holds: a workbook, arrays, images, a table that lists its images, or just a table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from genscore.child.datasets import archives, media
from genscore.child.datasets.archives import Entry
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import MASK_NAMES, label_names, loose, of_own_split, own_split
from genscore.child.datasets.readers import folders, npz, workbook
from genscore.child.datasets.readers.text import Text
from genscore.errors import GenscoreError, listed, quoted

ReadText = Callable[[Text], Contents]

_LISTINGS = ("metadata.csv", "metadata.jsonl")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")


def read(file: DatasetFile, read_text: ReadText) -> Contents:
    archive = archives.open_zip(file, "a zip, npz or xlsx file")
    names = archive.namelist()
    if workbook.INDEX in names:
        return workbook.read(file, archive)
    if any(map(npz.is_array, names)):
        return npz.read(file, archive)
    entries = archives.visible_entries(archive)
    files = archives.files_among(entries)
    if not files:
        raise file.empty()
    with file.parsing("a zip"):
        others = [entry for entry in files if not media.is_media(entry)]
    if len(others) == len(files):
        return read_text(Text(file, _only_table(file, files)))
    return _listed_images(file, files, read_text) or folders.read(file, entries, others)


def _only_table(file: DatasetFile, files: Sequence[Entry]) -> Entry:
    """The only file, the only table beside such files as a README, or the table that is named for the file's role."""
    tables = [entry for entry in files if entry.name.lower().endswith(_TABLE_SUFFIXES)] or files
    own = of_own_split(file.role, [_stem(entry) for entry in tables])
    tables = [entry for entry in tables if _stem(entry) in own] or tables
    if len(tables) > 1:
        raise file.refusal(
            f"is a zip of {listed([entry.name for entry in files])}, not of images or of one table",
            f"Keep only one table, or name the right one {own_split(file.role)}.csv.",
        )
    if len(files) > 1:
        file.notes.add(f"The table {quoted(tables[0].name)} was read.")
    return tables[0]


def _stem(entry: Entry) -> str:
    return PurePosixPath(entry.name).stem


def _listed_images(file: DatasetFile, files: Sequence[Entry], read_text: ReadText) -> Contents | None:
    """Hugging Face's layout: a table beside the images with each one's `file_name`. None if folders are the labels."""
    listings = [entry for entry in files if entry.parts[-1].lower() in _LISTINGS]
    own = of_own_split(file.role, [_parent(entry) for entry in listings])
    listings = [entry for entry in listings if _parent(entry) in own] or listings
    if len(listings) != 1:
        return None
    (listing,) = listings
    folder = listing.parts[:-1]
    beside = archives.inside(files, *folder)
    # Class folders may come with a table that says something else about the images, in any state.
    in_folders = all(len(entry.parts) > 1 for entry in beside if entry.member is not listing.member)
    if not own and _is_of_another_split(file, listing, files):
        return None
    try:
        contents = _read_listing(file, listing, read_text)
    except GenscoreError:
        if in_folders:
            return None
        raise
    if in_folders and not _gives_labels(file, contents):
        return None
    file.notes.add(f"The images and their labels are those that {quoted(listing.name)} lists.")
    return replace(contents, format="images", folder=archives.Folder("/".join(folder) or file.name, beside))


def _read_listing(file: DatasetFile, listing: Entry, read_text: ReadText) -> Contents:
    contents = read_text(Text(file, listing))
    if "file_name" not in (loose(column.name) for column in contents.columns):
        predicate = f"holds {quoted(listing.name)}, which has no column file_name"
        raise file.refusal(predicate, "Give the column of the pictures' paths that name.")
    return contents


def _gives_labels(file: DatasetFile, listing: Contents) -> bool:
    """The folders themselves give a column called label, so only another name must be the table's."""
    names = {loose(column.name) for column in listing.columns}
    return bool(names & {*label_names(file.options), *MASK_NAMES}) or file.options.label not in (None, "label")


def _parent(entry: Entry) -> str:
    return entry.parts[-2] if len(entry.parts) > 1 else ""


def _is_of_another_split(file: DatasetFile, listing: Entry, files: Sequence[Entry]) -> bool:
    """If the test images have no table, the training images' must not stand in for it."""
    depth = len(listing.parts) - 2
    neighbours = {entry.parts[depth] for entry in files if len(entry.parts) > depth + 1}
    return depth >= 0 and bool(of_own_split(file.role, neighbours))
