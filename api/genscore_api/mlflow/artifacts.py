"""Which of a version's files make up its model, and their copies among the uploads."""

import posixpath
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import yaml

from genscore import evaluation, sandbox
from genscore.errors import GenscoreError, ModelDataMissingError, UnavailableError, listed, quoted
from genscore.files import COMPANION_FILES, LocalFile, as_path, companion_name
from genscore.jobs.project import Project
from genscore.local.model_folders import USUAL_GRAPHS
from genscore.settings import MB
from genscore.storage.uploads import Upload

Read = Callable[[str], Generator[bytes]]
"""Gives the content at a path, and raises `model_data_missing` if there is none."""

LOG_AS_ONNX = "Log the model with mlflow.onnx.log_model, and register that."
_LARGEST_MLMODEL = 4 * MB


@dataclass(frozen=True)
class Artifacts:
    read: Read
    graph: str
    """The path of the ONNX file."""
    companions: Sequence[str] = ()
    """The paths of a Hugging Face model's JSON files."""


def find_model(read: Read, root: str, may_be_the_graph: bool) -> Artifacts:
    """`root` is the version's source: a logged model, an ONNX file, or a Hugging Face folder."""
    try:
        return _logged_model(read, root)
    except (ModelDataMissingError, UnavailableError) as error:
        # An artifact store may fail, and not say "missing", when it is asked for a path below a file.
        if may_be_the_graph:
            return Artifacts(read, root)
        if isinstance(error, UnavailableError):
            raise
        graph = _first_present(read, [posixpath.join(root, name) for name in USUAL_GRAPHS])
        if graph is None or _first_present(read, [posixpath.join(root, "MLmodel")]):
            raise
    folders = dict.fromkeys([posixpath.dirname(graph), root])
    found = (_first_present(read, [posixpath.join(folder, name) for folder in folders]) for name in COMPANION_FILES)
    return Artifacts(read, graph, list(filter(None, found)))


def within_folder(location: str) -> str:
    """A path that a version's own files name. It must not reach the files of another version or run."""
    path = as_path(location)
    if path.is_absolute() or ".." in path.parts or not path.parts or not location.isprintable():
        raise GenscoreError(
            "model_data_missing",
            f"The version refers to {quoted(location)}, which is not a file in its folder.",
            "Keep a model's files in one folder, and name them relative to it.",
        )
    return str(path)


def _logged_model(read: Read, root: str) -> Artifacts:
    match _description(read, posixpath.join(root, "MLmodel")):
        case {"flavors": {"onnx": {"data": str(graph), **flavor}}}:
            paths = [posixpath.join(root, within_folder(path)) for path in (graph, *_companions(flavor))]
            return Artifacts(read, paths[0], paths[1:])
        case {"flavors": dict(flavors)} if "onnx" not in flavors:
            detail = f"The version is not an ONNX model: its flavors are {listed(list(flavors))}."
            raise GenscoreError("model_unreadable", detail, LOG_AS_ONNX)
    raise GenscoreError("model_unreadable", "The version's MLmodel file names no ONNX file.", LOG_AS_ONNX)


def _description(read: Read, path: str) -> object:
    text = b""
    with closing(read(path)) as chunks:
        for chunk in chunks:
            text += chunk
            if len(text) > _LARGEST_MLMODEL:
                raise GenscoreError("model_unreadable", "The version's MLmodel file is too large.", LOG_AS_ONNX)
    try:
        return yaml.load(text, yaml.BaseLoader)  # which builds only text, lists and mappings
    except (yaml.YAMLError, RecursionError):
        return None


def _companions(flavor: dict[object, object]) -> Iterable[str]:
    """Those among the files that `log_model` was given as `extra_files`."""
    extra_files = flavor.get("extra_files")
    for entry in extra_files if isinstance(extra_files, list) else []:
        match entry:
            case {"path": str(path)} if companion_name(path):
                yield path


def _first_present(read: Read, paths: Iterable[str]) -> str | None:
    for path in paths:
        try:
            with closing(read(path)) as chunks:
                next(chunks, None)
            return path
        except ModelDataMissingError:
            continue
    return None


class Fetcher(ExitStack):
    """Downloads models into uploads. Leaving it removes the files that the store has not taken."""

    def __init__(self, project: Project, stopping: threading.Event) -> None:
        super().__init__()
        self._project, self._stopping = project, stopping
        self._bytes = 0

    def model(self, artifacts: Artifacts) -> Sequence[Upload]:
        """The graph, the weight files that it names, and any companion files."""
        folder, name = posixpath.split(artifacts.graph)
        graph = self._download(artifacts, artifacts.graph, name or "model.onnx")
        control = sandbox.Control(self._project.settings.limits, cancelled=self._stopping)
        locations = evaluation.weight_files(LocalFile(**graph.finish().model_dump(), path=graph.path), control)
        files = [graph]
        for location in dict.fromkeys(map(within_folder, locations)):
            files.append(self._download(artifacts, posixpath.join(folder, location), location))
        for path in artifacts.companions:
            files.append(self._download(artifacts, path, str(companion_name(path))))
        return files

    def _download(self, artifacts: Artifacts, path: str, name: str) -> Upload:
        upload = self.enter_context(self._project.files.receive(name))
        upload.write([])
        with closing(artifacts.read(path)) as chunks:
            for chunk in chunks:
                if self._stopping.is_set():
                    raise sandbox.Cancelled
                self._bytes += len(chunk)
                self._check_size(upload.bytes + len(chunk))
                upload.write([chunk])
        return upload

    def _check_size(self, file_bytes: int) -> None:
        most_mb, quota_mb = self._project.settings.max_upload_mb, self._project.settings.project_mb
        if self._bytes > most_mb * MB:
            detail = f"The files of the version and any baseline are larger than the limit of {most_mb:,} MB."
            raise GenscoreError("limit_exceeded", detail, "Raise GENSCORE_MAX_UPLOAD_MB.")
        if quota_mb and file_bytes > quota_mb * MB:
            detail = f"The project may store {quota_mb:,} MB of files, and one of the model's alone is larger."
            raise GenscoreError("limit_exceeded", detail, "Raise GENSCORE_PROJECT_MB.")
