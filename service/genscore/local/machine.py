"""Find a request's files on this machine, and evaluate them here."""

import os
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from genscore import engine, evaluation
from genscore.errors import GenscoreError, quoted
from genscore.files import EvaluationFiles, LocalFile, local_file
from genscore.sandbox import Control, Limits
from genscore.settings import load_settings
from genscore_schemas.evaluation import Progress
from genscore_schemas.options import Options
from genscore_schemas.problem import Code
from genscore_schemas.report import Report


def control(on_progress: Callable[[Progress], None] | None = None) -> Control:
    """The service's limits on a job, but with the machine's memory undivided."""
    settings = load_settings()
    return Control(Limits(settings.job_seconds, settings.job_memory_mb), on_progress)


def evaluate(files: EvaluationFiles, options: Options, control: Control) -> Report:
    """Nothing is kept between calls, so every report counts one use of its holdout."""
    with TemporaryDirectory(prefix="genscore-") as folder:
        return evaluation.evaluate(files, options, Path(folder, "predictions"), control)


def dataset_file(path: Path, role: str) -> LocalFile:
    return _file(path, role, "dataset_unreadable", "Give one file; put class folders of images in a zip.")


def model_files(path: Path, role: str, control: Control) -> list[LocalFile]:
    """The graph, and the weight files that it names."""
    graph = _file(path, role, "model_unreadable", "Give the .onnx file itself; its weight files are found beside it.")
    return [graph, *(_weight_file(path, location) for location in engine.weight_files(graph, control))]


def _weight_file(graph: Path, location: str) -> LocalFile:
    """A graph must not be able to name just any file, since what it names is read, and may be uploaded."""
    relative = PurePosixPath(location.replace("\\", "/"))
    path = graph.parent / relative
    # Caches such as Hugging Face's link the graph and its weights alike into another folder.
    folders = (graph.parent.resolve(), graph.resolve().parent)
    names = f"The model {quoted(graph.name)} keeps weights in {quoted(location)}"
    if "\0" in location or not any(map(Path(os.path.realpath(path)).is_relative_to, folders)):
        raise GenscoreError(
            "model_data_missing",
            f"{names}, which leads out of the model's folder.",
            "Keep the weight files in that folder, and have the graph name them relative to it.",
        )
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        raise GenscoreError(
            "model_data_missing", f"{names}, which is not beside it.", "Copy that file from where the model was saved."
        )
    return _file(path, "weight file", "model_data_missing", "", name=str(relative))


def _file(path: Path, role: str, code: Code, folder_hint: str, name: str | None = None) -> LocalFile:
    subject = f"The {role} {quoted(path)}"
    try:
        if path.is_dir():
            raise GenscoreError(code, f"{subject} is a folder.", folder_hint)
        if path.exists() and not path.is_file():
            raise GenscoreError(code, f"{subject} is a pipe or a device.", "Save it as a file: it is read twice.")
        return local_file(path, name)
    except OSError as error:
        raise GenscoreError(code, f"{subject} cannot be read: {error.strerror}.", "Check the path.") from None
