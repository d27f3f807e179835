"""A worker that stands still for a while, as in a frozen container or a migrating machine, and then goes on."""

import signal
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest

from genscore.errors import GenscoreError
from genscore.settings import Settings
from genscore.storage.database import Database
from tests.support.samples import sign_of, table
from tests.support.service import Service, Worker, correct, eventually

SMALL = {"model": sign_of(0), "holdout": table(100, range(10))}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def shared(postgres, store):
    return {"database_url": postgres.new_database(), "storage_url": store.as_uri()}


@pytest.fixture(scope="module")
def api(shared, tmp_path_factory):
    with Service(tmp_path_factory.mktemp("api"), slots=0, **shared) as running:
        yield running


@pytest.fixture(scope="module")
def worker(shared, tmp_path_factory):
    with Worker(tmp_path_factory.mktemp("worker"), slots=2, **shared) as running:
        eventually(lambda: running.logged("Sandbox ready"))
        yield running


@contextmanager
def paused(worker):
    worker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        worker.process.send_signal(signal.SIGCONT)


@pytest.fixture
def taken_for_dead(api, worker, shared, store):
    """A block in which the worker is paused in mid-job, and its peers have removed its files. It gives the job's id."""
    process = worker.logged("Service started")[0]["process_id"]

    @contextmanager
    def block():
        with ExitStack() as pause:
            with worker.jobs_frozen():
                identifier = api.accepted(**SMALL)
                eventually(lambda: list(store.glob(f"scratch/{process}/*/output")))
                pause.enter_context(paused(worker))
            with psycopg.connect(shared["database_url"]) as connection:  # saves waiting for 12 s of missed heartbeats
                connection.execute("DELETE FROM processes WHERE id = %s", [process])
            eventually(lambda: not (store / "scratch" / process).exists())
            yield identifier

    return block


def assert_whole(api, identifier):
    evaluation = api.finished(identifier)
    holdout = evaluation["report"]["holdout"]
    assert (correct(evaluation), holdout["uses"]) == (90, 1)
    assert len(api.http.get(f"/v1/evaluations/{identifier}/predictions.csv").text.splitlines()) == 101
    assert api.http.get(f"/v1/holdouts/{holdout['digest']}/ranking").status_code == 200


def test_a_worker_that_wakes_without_its_files_starts_over(api, taken_for_dead):
    with taken_for_dead() as identifier:
        pass
    assert_whole(api, identifier)


def test_a_worker_that_wakes_after_it_was_replaced_changes_nothing(api, worker, shared, taken_for_dead, tmp_path):
    with Worker(tmp_path, slots=2, **shared) as peer:
        eventually(lambda: peer.logged("Sandbox ready"))
        with peer.jobs_frozen(), ExitStack() as peer_paused:
            peer_paused.enter_context(paused(peer))  # so that the job goes to the other
            with taken_for_dead() as identifier:
                peer_paused.close()
                eventually(lambda: peer.logged("Job started", evaluation_id=identifier))
            eventually(lambda: worker.logged("Job stopped", evaluation_id=identifier))
            assert api.reaches(identifier, "running")
        assert_whole(api, identifier)
        assert not worker.logged("Job succeeded", evaluation_id=identifier)


def test_a_process_that_pauses_while_it_holds_a_lock_holds_nobody_up(api, worker, shared):
    database = Database(Settings(database_url=shared["database_url"]))
    assert_whole(api, api.accepted(**SMALL))
    with suppress(GenscoreError), database.transaction() as connection:  # by its end, the server has cut it off
        assert connection.exec_driver_sql("SELECT 1 FROM uses FOR UPDATE").all()
        identifier = api.accepted(**SMALL)
        assert_whole(api, identifier)
    database.close()
