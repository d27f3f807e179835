import threading
from types import SimpleNamespace

import pytest

from genscore.errors import GenscoreError
from genscore.settings import MB, Settings
from genscore.storage.store import Store
from genscore_api.mlflow.artifacts import Artifacts, Fetcher


def test_a_download_ends_once_it_is_larger_than_the_whole_quota(tmp_path):
    settings = Settings(data_dir=tmp_path, project_mb=3)
    store, chunks = Store(settings, "process"), (bytes(MB) for _ in range(10))
    project = SimpleNamespace(settings=settings, files=store.files_of("default"))
    with pytest.raises(GenscoreError, match="GENSCORE_PROJECT_MB"), Fetcher(project, threading.Event()) as fetcher:
        fetcher.model(Artifacts(lambda _: chunks, "model.onnx"))
    assert list(store.blobs.scratch.iterdir()) == []
    store.close()
