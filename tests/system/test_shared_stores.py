"""A folder or a bucket that several processes use: it has one database, and a late removal does no harm."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext

import pytest

from genscore.errors import GenscoreError, UnavailableError
from genscore.settings import Settings
from genscore.storage.blobs import MARK
from genscore.storage.s3 import S3Blobs
from genscore.storage.store import Store
from tests.support.s3 import S3
from tests.support.service import COMMAND, Service, Worker, environment, eventually, free_port


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture(params=["folder", "s3"])
def storage_url(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return (tmp_path / "store").as_uri()
    settings = request.getfixturevalue("s3").new_settings()
    url = settings.pop("storage_url")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return url


@pytest.fixture
def open_store(storage_url, tmp_path):
    """Opens the one file store for a process, which has a SQLite of its own unless it is given a database."""
    with ExitStack() as stack:

        def opened(process, database_url=None):
            (tmp_path / process).mkdir(exist_ok=True)
            settings = Settings(data_dir=tmp_path / process, database_url=database_url, storage_url=storage_url)
            return stack.enter_context(closing(Store(settings, process)))

        yield opened


def pin(store, content):
    with store.files.receive("file") as upload:
        upload.write([content])
        return store.files_of("default").pin(upload)


def content_of(store, file):
    with store.files.local(file) as local:
        return local.path.read_bytes()


def test_a_store_takes_no_second_database_until_its_mark_is_deleted(open_store):
    first = open_store("first")
    file = pin(first, b"content")
    with pytest.raises(GenscoreError, match="belongs to another database"):
        open_store("second")
    assert content_of(open_store("first"), file) == b"content"
    first.blobs.delete(MARK)
    open_store("second")
    with pytest.raises(GenscoreError, match="belongs to another database"):
        open_store("first")


def test_of_several_marks_at_once_one_stands(open_store):
    blobs, together = open_store("first").blobs, threading.Barrier(8)

    def mark(owner):
        together.wait()
        return blobs.mark(owner)

    with ThreadPoolExecutor(8) as threads:
        for _ in range(10):
            blobs.delete(MARK)
            assert len(set(threads.map(mark, "abcdefgh"))) == 1


def test_a_second_service_in_the_same_data_folder_is_refused_before_it_sweeps(postgres, tmp_path):
    with Service(tmp_path, slots=0) as first:
        digest = first.store(b"content")
        (folder,) = first.data.glob("scratch/*")
        (folder / "half an upload").touch()
        settings = environment(tmp_path, database_url=postgres.new_database())
        for command in (["worker"], ["serve", "--port", str(free_port())]):
            second = subprocess.run([COMMAND, *command], env=settings, capture_output=True, text=True, timeout=120)
            assert second.returncode != 0
            assert f"{first.data} belongs to another database" in second.stderr
            assert "GENSCORE_DATA_DIR" in second.stderr
        assert (first.holds(digest), first.half_written()) == (True, [folder / "half an upload"])


def test_a_service_with_a_bucket_works_apart_from_another_in_its_data_folder(postgres, s3, tmp_path, monkeypatch):
    with_bucket = s3.new_settings()
    for name, value in with_bucket.items():
        monkeypatch.setenv(name, value)
    second = Settings(data_dir=tmp_path, database_url=postgres.new_database(), storage_url=with_bucket["storage_url"])
    with closing(Store(Settings(data_dir=tmp_path), "one")) as one, closing(Store(second, "two")) as two:
        assert one.blobs.scratch.parent != two.blobs.scratch.parent  # each sweeps the siblings of its own


@pytest.mark.parametrize("removal", ["delete", "refused upload"])
def test_a_removal_that_stalls_spares_the_same_bytes_uploaded_meanwhile(postgres, open_store, monkeypatch, removal):
    # PostgreSQL soon ends whatever transaction the stalled process has open.
    database_url = f"{postgres.new_database()}?options=-c%20idle_in_transaction_session_timeout%3D2s"
    remover, other = open_store("remover", database_url), open_store("other", database_url)
    stalled, resumed, delete = threading.Event(), threading.Event(), remover.blobs.delete

    def late_delete(key):
        stalled.set()
        resumed.wait()
        delete(key)

    def remove():
        if removal == "delete":
            return remover.files_of("default").delete(pin(remover, b"contested").digest)
        with remover.files.receive("file") as upload:
            upload.write([b"contested"])
            with remover.files.storing([upload]):
                return None

    monkeypatch.setattr(remover.blobs, "delete", late_delete)
    with ThreadPoolExecutor() as background:
        removing = background.submit(remove)
        try:
            assert stalled.wait(60)
            other.files.sweep()
            file = pin(other, b"contested")
        finally:
            resumed.set()
    other.files.sweep()
    assert content_of(other, file) == b"contested"
    removing.result()


def test_the_sweep_finishes_the_removal_of_a_process_that_died(open_store):
    store = open_store("first")
    with store.files.receive("file") as upload:
        upload.write([b"content"])
        digest = upload.finish().digest
        key = f"files/{digest.removeprefix('sha256:')}"
        store.blobs.put(key, upload.path)
    with store.database.transaction() as connection:
        store.files.lock(connection, [digest])
        store.files.give_up_unheld(connection, [digest])
    assert (store.files.has(digest), store.blobs.has(key)) == (False, True)
    store.expire()
    assert (store.blobs.has(key), store.blobs.has(MARK)) == (False, True)


def test_a_process_waits_at_its_start_for_a_bucket_that_is_out(s3, tmp_path):
    worker, log = Worker(tmp_path, **s3.new_settings()), tmp_path / "log"
    s3.kill()
    with ExitStack() as running, ThreadPoolExecutor() as background:
        starting = background.submit(running.enter_context, worker)
        try:
            eventually(lambda: log.exists() and "Waiting for the file store" in log.read_text())
            assert not starting.done()
        finally:
            s3.start()
        starting.result()


@pytest.mark.parametrize("endpoint", ["AWS_ENDPOINT_URL", "AWS_ENDPOINT"])
@pytest.mark.parametrize(("allowed", "works"), [(None, True), ("true", True), ("false", False)])
def test_plain_http_follows_the_endpoint_unless_its_variable_says(s3, tmp_path, monkeypatch, endpoint, allowed, works):
    settings = s3.new_settings()
    url, address = settings.pop("storage_url"), settings.pop("AWS_ENDPOINT_URL")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {**settings, endpoint: address, **({"AWS_ALLOW_HTTP": allowed} if allowed else {})}.items():
        monkeypatch.setenv(name, value)
    with nullcontext() if works else pytest.raises(UnavailableError):
        assert S3Blobs(url, tmp_path / "scratch", tmp_path / "cache", 0).mark("ours") == "ours"
