"""This machine's files, and the limits on work that runs here."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from genscore import evaluation
from genscore.errors import GenscoreError, quoted
from genscore.files import LocalFile, as_path, companion_name, local_file
from genscore.local import folders, hub_cache, model_folders
from genscore.sandbox import Control
from genscore.settings import load_limits
from genscore_schemas.evaluation import Progress
from genscore_schemas.problem import Code


def control(on_progress: Callable[[Progress], None] | None = None) -> Control:
    """The service's limits on a job, but with the machine's memory undivided."""
    return Control(load_limits(), on_progress)


def stage_in_words(stage: Progress) -> str:
    return f"Scoring the {stage.stage}: {stage.rows:,} rows" if stage.rows else f"Reading the {stage.stage}"


def dataset_file(path: Path, role: str) -> LocalFile:
    return _file(path, role, "dataset_unreadable")


def zipped_folder(path: Path, role: str, scratch: Path) -> LocalFile | None:
    """If `path` is a folder: its zip, written to `scratch`."""
    with _reading(path, role, "dataset_unreadable"):
        if not path.is_dir():
            return None
        folders.zip_pictures(path, role, scratch)
        return local_file(scratch, f"{path.resolve().name}.zip")


def model_files(path: Path, role: str) -> list[LocalFile]:
    """The graph, the weight files that it names, and its companion files."""
    with _reading(path, role, "model_unreadable"):
        graph_path = model_folders.graph_in(path, role) if path.is_dir() else path
        graph = _file(graph_path, role, "model_unreadable")
        # A graph names a weight file under this key. Without the word, no child need start to parse it.
        may_name_files = model_folders.mentions(graph.path, b"location")
        locations = evaluation.weight_files(graph, control()) if may_name_files else []
        weights = [_weight_file(graph_path, location) for location in locations]
        companions = [_companion(graph_path, each) for each in model_folders.companions(graph_path, path)]
        return [graph, *weights, *companions]


def _companion(graph: Path, path: Path) -> LocalFile:
    folder = model_folders.top_folder(graph)
    if not _stays_with(graph, path, folder):
        detail = f"The model's {path.name} is a link that leads out of its folder {quoted(folder.name)}."
        raise GenscoreError("model_unreadable", detail, "Put a copy of the file in the place of the link.")
    return _file(path, "model's file", "model_unreadable", name=companion_name(str(path)))


def _weight_file(graph: Path, location: str) -> LocalFile:
    relative = as_path(location)
    path = graph.parent / relative
    names = f"The model {quoted(graph.name)} keeps weights in {quoted(location)}"
    if "\0" in location or not _stays_with(graph, path, graph.parent):
        raise GenscoreError(
            "model_data_missing",
            f"{names}, which leads out of the model's folder.",
            "Keep the weight files in that folder, and have the graph name them relative to it.",
        )
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        raise GenscoreError(
            "model_data_missing", f"{names}, which is not beside it.", "Copy that file from where the model was saved."
        )
    return _file(path, "weight file", "model_data_missing", name=str(relative))


def _stays_with(graph: Path, path: Path, folder: Path) -> bool:
    """A model must not be able to name just any file, since what it names is read, and may be uploaded."""
    # Some caches link all of a model's files into one other folder.
    allowed = (folder.resolve(), graph.resolve().parent, *hub_cache.blob_folders(folder))
    return any(map(Path(os.path.realpath(path)).is_relative_to, allowed))


def _file(path: Path, role: str, code: Code, name: str | None = None) -> LocalFile:
    subject = f"The {role} {quoted(path)}"
    with _reading(path, role, code):
        if path.is_dir():
            raise GenscoreError(code, f"{subject} is a folder.", "Give one file.")
        if path.exists() and not path.is_file():
            raise GenscoreError(code, f"{subject} is a pipe or a device.", "Save it as a file: it is read twice.")
        return local_file(path, name)


@contextmanager
def _reading(path: Path, role: str, code: Code) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        detail = f"The {role} {quoted(error.filename or path)} cannot be read: {error.strerror}."
        raise GenscoreError(code, detail, "Check the path.") from None
