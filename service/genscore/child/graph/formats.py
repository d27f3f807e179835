"""Say what a file is when it is not an ONNX model, and how to get one."""

import re

from genscore.errors import GenscoreError, quoted
from genscore.files import LocalFile

LFS_POINTER = rb"version https://git-lfs"
LFS_FIX = "Run `git lfs pull`, then send the real file."

_TORCH_FIX = "Export the model with `torch.onnx.export`, and send that file."
_KERAS_FIX = 'Export the model with `model.export("model.onnx", format="onnx")`, and send that file.'
_CONVERT = "Convert the model to ONNX with skl2onnx (scikit-learn) or onnxmltools (XGBoost, LightGBM)."
_SWAPPED = "Send the ONNX file as the model and the data as the holdout. Are the two swapped?"
_UNPACK = "Unpack it, and send the ONNX file and any weight files."

# The first pattern that matches the start of a file names it.
_KNOWN = [
    (LFS_POINTER, "a Git LFS pointer", LFS_FIX),
    (rb"PK\x03\x04.*(data|constants)\.pkl|\x80\x02\x8a\x0al\xfc\x9c", "a torch checkpoint", _TORCH_FIX),
    (rb"PK\x03\x04.{26}(metadata|config)\.json|\x89HDF", "a Keras or HDF5 file", _KERAS_FIX),
    (rb"PK\x03\x04.*(\.npy|\[Content_Types\]|docProps|xl/)", "a data file (npz or xlsx)", _SWAPPED),
    (rb"PK\x03\x04", "a zip archive", _UNPACK),
    (rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]", "a pickle or joblib file", _CONVERT),
    (rb"\x1f\x8b|\xfd7zXZ|BZh", "a compressed file", _UNPACK),
    (rb".{4}ORTM", "in onnxruntime's .ort format", "Send the ONNX file that it was made from."),
    (rb".{4}TFL3", "a TensorFlow Lite model", "Convert it with tf2onnx, and send that file."),
    (rb'.{4}\0{4}\{\s*"', "a safetensors file, which holds weights but no graph", _TORCH_FIX),
    (rb"CBM1", "a CatBoost model", 'Save it with `save_model("model.onnx", format="onnx")`, and send that file.'),
    (rb"tree\r?\nversion|\{.{0,12}learner", "an XGBoost or LightGBM model", _CONVERT),
    (rb"PAR1|ARROW1|\x93NUMPY", "a data file (Parquet, Arrow or NumPy)", _SWAPPED),
    (rb"\s*<(?i:!doctype|html)", "a web page", "Download the raw file, not the page that shows it."),
    (rb"[^\x00-\x08\x0e-\x1f]+\Z", "a text file, such as CSV or JSON", _SWAPPED),
]
_ONNX_START = rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]"


def head(file: LocalFile) -> bytes:
    with file.path.open("rb") as content:
        return content.read(512)


def _starts_like_onnx(file: LocalFile) -> bool:
    return re.match(_ONNX_START, head(file)) is not None


def not_a_model(files: list[LocalFile]) -> GenscoreError:
    """The refusal for files of which none holds a graph. It speaks of the one that looks most like a model."""
    file = max(files, key=lambda file: (_starts_like_onnx(file), file.name.lower().endswith(".onnx")))
    cause, fix = _diagnosis(file)
    return GenscoreError("model_unreadable", f"The model file {quoted(file.name)} {cause}.", fix)


def _diagnosis(file: LocalFile) -> tuple[str, str]:
    start = head(file)
    if not start:
        return "is empty", "Export or copy the model again."
    if _starts_like_onnx(file):
        return "starts as an ONNX model but is cut off or damaged", "Copy or download it again, in binary mode."
    for pattern, kind, fix in _KNOWN:
        if re.match(pattern, start, re.DOTALL):
            return f"is {kind}, not an ONNX model", fix
    return "is not an ONNX model", "Send the .onnx file that the exporter wrote, with any weight files."
