"""One reader for each format, chosen by the file's content."""

import re

from genscore.child.datasets.blocks import Contents
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.readers import arrow, delimited, parquet, records, zipped
from genscore.child.datasets.readers.text import Text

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


def read(file: DatasetFile) -> Contents:
    with file.path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(b"PAR1") and not start[4:5].decode("latin-1").isprintable():
        return parquet.read(file)
    if start.startswith((arrow.FILE_SIGNATURE + b"\x00", arrow.STREAM_SIGNATURE)):
        return arrow.read(file)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return zipped.read(file, _read_text)
    return _read_text(Text(file))


def _read_text(text: Text) -> Contents:
    for signature, (kind, hint) in _UNSUPPORTED.items():
        if re.match(signature, text.signature):
            raise text.file.refusal(f"is {kind}", hint)
    start = text.start[: 2**12]
    if len(start.translate(None, _CONTROL_CHARACTERS)) < 0.95 * len(start):
        raise text.file.refusal("is not in a known format", _FORMATS)
    return records.read(text) if _JSON_START.match(start) else delimited.read(text)
