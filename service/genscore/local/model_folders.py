"""Which files of a model's folder count."""

import logging
import mmap
import os
from pathlib import Path

from genscore.errors import GenscoreError, listed, quoted
from genscore.files import COMPANION_FILES, companion_name

USUAL_GRAPHS = ("model.onnx", "onnx/model.onnx")
"""Where Optimum writes the graph, and where a repository on the Hugging Face Hub keeps it."""
# Other programs use these names too. Their files would be misread, and they may hold secrets, which would be uploaded.
_HUGGING_FACES_KEYS = {
    "config.json": (b'"transformers_version"', b'"id2label"', b'"max_position_embeddings"', b'"pad_token_id"'),
    "modules.json": (b"sentence_transformers",),
    "tokenizer.json": (b'"added_tokens"', b'"pre_tokenizer"'),
}

_log = logging.getLogger(__name__)


def graph_in(folder: Path, role: str) -> Path:
    """The graph that has the usual name, or else the only one."""
    paths = sorted([*folder.glob("[!.]*.onnx"), *folder.glob("onnx/[!.]*.onnx")])
    graphs = [path.relative_to(folder).as_posix() for path in paths]
    candidates = [name for name in USUAL_GRAPHS if name in graphs][:1] or graphs
    subject = f"The {role} {quoted(folder)} is a folder"
    if not candidates:
        hint = "Give the .onnx file, or export a Hugging Face model first, with optimum-cli export onnx."
        raise GenscoreError("model_unreadable", f"{subject} without an .onnx file.", hint)
    if len(candidates) > 1:
        detail = f"{subject} with {len(graphs)} ONNX files: {listed(graphs)}."
        raise GenscoreError("model_unreadable", detail, "Give the path of the one to score.")
    (chosen,) = candidates
    if others := [name for name in graphs if name != chosen]:
        message = "%s with several graphs. Using %s, and not %s. For another, give its path."
        _log.warning(message, subject, quoted(chosen), listed(others))
    return folder / chosen


def top_folder(graph: Path) -> Path:
    """A repository on the Hub keeps its graphs in onnx/, and its JSON files above that."""
    folder = Path(os.path.abspath(graph.parent))  # noqa: PTH100 - unlike Path.resolve, it follows no link
    return folder.parent if folder.name == "onnx" else folder


def companions(graph: Path, given: Path) -> list[Path]:
    """The JSON files of a graph, for which the user gave its own path or a folder's. One beside the graph wins."""

    def counts(path: Path) -> bool:
        return os.path.lexists(path) and (path.is_relative_to(given.absolute()) or _is_hugging_faces(path))

    places = (graph.parent.absolute(), top_folder(graph))
    found = (next(filter(counts, (place / name for place in places)), None) for name in COMPANION_FILES)
    return list(filter(None, found))


def mentions(file: Path, *words: bytes) -> bool:
    """Whether a file holds any of the words. It is not parsed, which only a child may do."""
    if not file.is_file() or not file.stat().st_size:
        return False
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(word) >= 0 for word in words)


def _is_hugging_faces(path: Path) -> bool:
    keys = _HUGGING_FACES_KEYS.get(companion_name(str(path)) or "")
    return not keys or mentions(path, *keys)
