"""One reader for each format, chosen by the file's content."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from genscore.child.datasets import archives, media
from genscore.child.datasets.archives import Entry
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import MASK_NAMES, label_names, loose, of_own_split, own_split
from genscore.child.datasets.readers import arrow, delimited, folders, npz, parquet, records, workbook
from genscore.child.datasets.readers.text import Text
from genscore.errors import GenscoreError, listed, private, quoted

_FORMATS = "Send CSV, TSV, Parquet, Arrow, JSON Lines, a JSON array, xlsx, npz, or a zip of images."
_RECOMPRESS = "Unpack it, or compress it with gzip."
_FROM_ARFF = "Save it as CSV with a header: pandas.DataFrame(scipy.io.arff.loadarff(file)[0]) reads it."
_FROM_LIBSVM = "Save it as npz: X, y = load_svmlight_file(file), and then np.savez(out, X=X.toarray(), y=y)."
_UNSUPPORTED = {
    rb"version https://git-lfs": ("a Git LFS pointer, not the data", "Fetch the data with git lfs pull."),
    rb"\x80[\x02-\x05]": ("a pickle, which could run code and is never loaded", _FORMATS),
    rb"\x93NUMPY": ("a single .npy array", "Save features and labels together: np.savez(file, X=X, y=y)."),
    rb"\x89HDF": ("an HDF5 file", _FORMATS),
    rb"\xd0\xcf\x11\xe0": ("an old or password-protected Excel file", "Save it as xlsx without a password."),
    rb"FEA1": ("a Feather file of version 1", "Save it with version 2, or as Parquet."),
    rb"\x89PNG|\xff\xd8\xff": ("a single image", "Send a zip with one folder of images for each class."),
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": ("compressed, but not with gzip", _RECOMPRESS),
    rb"(?s).{257}ustar[\x00 ][0 ]": ("a tar archive", "Send the table itself, or the images as a zip."),
    rb"PAR1\x15|ARROW1\x00|PK\x03\x04|\x1f\x8b": ("packed, but holds no text file", "Send what it holds, unpacked."),
    rb"(?i)(\xef\xbb\xbf)?(\s*+%.*+)*+\s*+@relation\s": ("an ARFF file, which is not read", _FROM_ARFF),
    rb"(#.*+\n)*+[-+]?[\d.,]++([ \t]++(qid|\d++):[-+.\deE]++)++\s*?(#|\n|$)": (
        "libsvm text, which is not read",
        _FROM_LIBSVM,
    ),
    rb"(?i)\s*<(!doctype|html|\?xml)": ("a web page or XML", "Did a download fail? " + _FORMATS),
    rb"```": ("wrapped in a Markdown code fence", "Remove the lines that start with ```."),
}
_CONTROL_CHARACTERS = bytes(set(range(32)) - set(b"\t\n\r"))
_JSON_START = re.compile(rb'\s*(\{\s*["\'}]|\[\s*[{\[\]]|//.*\s*[{\[])')
_LISTINGS = ("metadata.csv", "metadata.jsonl")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")


def read(file: DatasetFile) -> Contents:
    with file.path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PAR1") and not start[4:5].decode("latin-1").isprintable():
        return parquet.read(file)
    if start.startswith((arrow.FILE_SIGNATURE + b"\x00", arrow.STREAM_SIGNATURE)):
        return arrow.read(file)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _read_zip(file)
    return _read_text(Text(file))


def _read_text(text: Text) -> Contents:
    for signature, (kind, hint) in _UNSUPPORTED.items():
        if re.match(signature, text.signature):
            raise text.file.refusal(f"is {kind}", hint)
    start = text.start[: 2**12]
    if len(start.translate(None, _CONTROL_CHARACTERS)) < 0.95 * len(start):
        raise text.file.refusal("is not in a known format", _FORMATS)
    return records.read(text) if _JSON_START.match(start) else delimited.read(text)


def _read_zip(file: DatasetFile) -> Contents:
    """It holds a workbook, arrays, images, a table that lists its images, or just a table."""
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
        return _read_text(Text(file, _only_table(file, files)))
    return _listed_images(file, files) or folders.read(file, entries, others)


def _only_table(file: DatasetFile, files: Sequence[Entry]) -> Entry:
    """The only file, the only table beside such files as a README, or the table that is named for the file's role."""
    tables = [entry for entry in files if entry.name.lower().endswith(_TABLE_SUFFIXES)] or files
    own = of_own_split(file.role, [_stem(entry) for entry in tables])
    tables = [entry for entry in tables if _stem(entry) in own] or tables
    if len(tables) > 1:
        raise file.refusal(
            f"is a zip of {private(listed([entry.name for entry in files]))}, not of images or of one table",
            f"Keep only one table, or name the right one {own_split(file.role)}.csv.",
        )
    if len(files) > 1:
        file.notes.add(f"The table {quoted(tables[0].name)} was read.")
    return tables[0]


def _stem(entry: Entry) -> str:
    return PurePosixPath(entry.name).stem


def _listed_images(file: DatasetFile, files: Sequence[Entry]) -> Contents | None:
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
        contents = _read_listing(file, listing)
    except GenscoreError:
        if in_folders:
            return None
        raise
    if in_folders and not _gives_labels(file, contents):
        return None
    file.notes.add(f"The images and their labels are those that {quoted(listing.name)} lists.")
    return replace(contents, format="images", folder=archives.Folder("/".join(folder) or file.name, beside))


def _read_listing(file: DatasetFile, listing: Entry) -> Contents:
    contents = _read_text(Text(file, listing))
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
