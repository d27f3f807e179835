"""One reader for each format, chosen by the file's content."""

import re
from collections.abc import Sequence
from dataclasses import replace

from genscore.child.datasets import archives, media, summaries
from genscore.child.datasets.archives import Entry
from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import MASK_NAMES, label_names, loose, of_own_split
from genscore.child.datasets.readers import (
    arrow,
    coco,
    conll,
    delimited,
    folders,
    layout,
    npz,
    parquet,
    parts,
    records,
    sheet_xml,
    workbook,
    yolo,
)
from genscore.child.datasets.readers.text import Text
from genscore.errors import GenscoreError, quoted

_FORMATS = "Send CSV, TSV, Parquet, Arrow, JSON Lines, a JSON array, xlsx, npz, CoNLL, or a zip of images."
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
    rb"(?i)(\s*+[%#][^\r\n]*+)*+\s*+@(relation|attribute)\s": ("an ARFF file, which is not read", _FROM_ARFF),
    # A row of zeros has only its label, and some files start with a line of their sizes.
    rb"(\s*+(#.*+|[-+\d., \t]++\r?)\n)*+\s*+[-+\d.,:e]++([ \t]++(qid|\d++):[-+.\w]*+)++(\s*?(#|\n|$)|\s*+\d*+$)": (
        "libsvm text, which is not read",
        _FROM_LIBSVM,
    ),
    rb"(?i)\s*<(!doctype|html|\?xml)": ("a web page or XML", "Did a download fail? " + _FORMATS),
    rb"```": ("wrapped in a Markdown code fence", "Remove the lines that start with ```."),
}
_CONTROL_CHARACTERS = bytes(set(range(32)) - set(b"\t\n\r"))
_JSON_START = re.compile(rb'\s*(\{\s*["\'}]|\[\s*[{\[\]]|//.*\s*[{\[])')
_LISTINGS = ("metadata.csv", "metadata.jsonl")


def read(file: DatasetFile) -> Contents:
    if file.role == "holdout":
        layout.refuse_a_lone_shard(file)
    return _read_zip(file) if _start(file).startswith((b"PK\x03\x04", b"PK\x05\x06")) else _read_table(file)


def _start(file: DatasetFile) -> bytes:
    with file.parsing("a zip"), file.open() as stream:
        return stream.read(8)


def _read_table(file: DatasetFile) -> Contents:
    return summaries.without_totals(file, _by_its_format(file))


def _by_its_format(file: DatasetFile) -> Contents:
    start = _start(file)
    if start.startswith(b"PAR1") and not start[4:5].decode("latin-1").isprintable():
        return parquet.read(file)
    if start.startswith((arrow.FILE_SIGNATURE + b"\x00", arrow.STREAM_SIGNATURE)):
        return arrow.read(file)
    if file.part and file.part.name.endswith((".parquet", ".arrow")) and not start:
        raise file.refusal("is cut off, and has no bytes at all", "Write or copy it again.")
    return _read_text(Text(file))


def _read_text(text: Text) -> Contents:
    for signature, (kind, hint) in _UNSUPPORTED.items():
        if re.match(signature, text.signature) or re.match(signature, text.start):
            raise text.file.refusal(f"is {kind}", hint)
    start = text.start[: 2**12]
    if len(start.translate(None, _CONTROL_CHARACTERS)) < 0.95 * len(start):
        raise text.file.refusal("is not in a known format", _FORMATS)
    if sentences := conll.layout_of(text):
        return conll.read(text, sentences)
    if _JSON_START.match(start):
        return coco.read(text) or records.read(text)
    return delimited.read(text)


def _read_zip(file: DatasetFile) -> Contents:
    """It holds a workbook, arrays, images, a table that lists its images, or a table in one or more parts."""
    archive = archives.open_zip(file, "a zip, npz or xlsx file")
    names = archive.namelist()
    if sheet_xml.INDEX in names:
        return summaries.without_totals(file, workbook.read(file, archive))
    if any(map(npz.is_array, names)):
        return npz.read(file, archive)
    entries = archives.visible_entries(archive)
    files = archives.files_among(entries)
    if not files:
        raise file.empty()
    with file.parsing("a zip"):
        others = [entry for entry in files if not media.is_media(entry)]
    # Beside a repository's shards, a picture is one of its README's.
    if len(others) == len(files) or any(map(layout.is_shard, others)):
        return parts.read(file, others, _read_table)
    return _listed_images(file, files) or _with_boxes(file, files, others) or folders.read(file, entries, others)


def _with_boxes(file: DatasetFile, files: Sequence[Entry], others: Sequence[Entry]) -> Contents | None:
    """Masks may come with a COCO file of their outlines, and are then the labels."""
    skipped = {entry.name for entry in others}
    picture_folders = {folder.lower() for entry in files if entry.name not in skipped for folder in entry.parts[:-1]}
    if "masks" in picture_folders or "mask" in picture_folders:
        return None
    return coco.read_zip(file, files, others) or yolo.read(file, files, others)


def _listed_images(file: DatasetFile, files: Sequence[Entry]) -> Contents | None:
    """Hugging Face's layout: a table beside the images with each one's `file_name`. None if folders are the labels."""
    listings = [entry for entry in files if entry.parts[-1].lower() in _LISTINGS]
    own = of_own_split(file, [_parent(entry) for entry in listings])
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
    pictures = archives.Folder("/".join(folder) or file.name, beside)
    return replace(contents, format="images", folder=pictures, found_under=folder)


def _read_listing(file: DatasetFile, listing: Entry) -> Contents:
    contents = _read_text(Text(file.at(listing)))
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
    return depth >= 0 and bool(of_own_split(file, neighbours))
