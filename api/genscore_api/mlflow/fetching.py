"""Copy versions' files from the registry into uploads, within the limit of one request."""

import posixpath
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from genscore import evaluation, sandbox
from genscore.errors import GenscoreError
from genscore.files import LocalFile
from genscore.jobs.project import Project
from genscore.settings import MB
from genscore.storage.uploads import Upload
from genscore_api.mlflow.artifacts import Artifacts, within_folder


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
            files.append(self._download(artifacts, path, posixpath.basename(path)))
        return files

    def _download(self, artifacts: Artifacts, path: str, name: str) -> Upload:
        upload = self.enter_context(self._project.files.receive(name))
        upload.write([])
        most_mb = self._project.settings.max_upload_mb
        with closing(artifacts.read(path)) as chunks:
            for chunk in chunks:
                if self._stopping.is_set():
                    raise sandbox.Cancelled
                self._bytes += len(chunk)
                if self._bytes > most_mb * MB:
                    raise GenscoreError(
                        "limit_exceeded",
                        f"The files of the version and any baseline are larger than the limit of {most_mb:,} MB.",
                        "Raise GENSCORE_MAX_UPLOAD_MB.",
                    )
                upload.write([chunk])
        return upload
