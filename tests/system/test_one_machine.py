"""The embedded service under faults: SQLite, a folder, and one process."""

import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from genscore.jobs.worker import MOST_ATTEMPTS
from tests.support.samples import endless, sign_of, table
from tests.support.service import ASYNC, Service, Worker, correct, digest_of, eventually, located, refusal
from tests.support.sockets import answer, connections

SMALL = {"model": sign_of(0), "holdout": table(100, range(10))}
ENDLESS = {"model": endless(), "holdout": table(2)}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("limited"), slots=1, job_seconds=3, max_upload_mb=8) as running:
        running.evaluation(**SMALL)
        yield running


@contextmanager
def unfinished_upload(service, declared, sent):
    head = f"POST /v1/files HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
        connection.sendall(head.encode() + bytes(sent))
        yield connection


def test_kill_9_loses_no_job_and_leaves_no_partial_file(tmp_path):
    with Service(tmp_path, slots=2) as service:
        done = service.evaluation(**SMALL)
        with service.jobs_frozen(), unfinished_upload(service, 9_000_000, 5_000_000):
            eventually(service.half_written)
            accepted = [service.accepted(model=sign_of(0), holdout=table(100, range(wrong))) for wrong in range(5)]
            service.reaches(accepted[0], "running")
            service.kill()
        service.start()
        assert [correct(service.finished(each)) for each in accepted] == [100, 99, 98, 97, 96]
        assert service.finished(done["id"]) == done
        eventually(lambda: not service.half_written())


def test_a_job_that_keeps_killing_its_worker_fails(tmp_path):
    with Service(tmp_path, slots=1) as service:
        poison, innocent = service.accepted(**ENDLESS), service.accepted(**SMALL)
        for _ in range(MOST_ATTEMPTS):
            eventually(lambda: service.logged("Job started", evaluation_id=poison))
            service.kill()
            service.start()
        assert "worker died" in service.finished(poison)["problem"]["detail"]
        assert correct(service.finished(innocent)) == 90


def test_sigterm_lets_a_running_gate_finish_and_keeps_the_queue(tmp_path):
    with Service(tmp_path, slots=1) as service, ThreadPoolExecutor() as client:
        with service.jobs_frozen():
            running = client.submit(service.post, "/v1/gate", **SMALL, max_error=0.5)
            eventually(lambda: service.logged("Job started"))
            queued = client.submit(service.post, "/v1/gate", **SMALL, max_error=0.5)
            eventually(lambda: len(service.logged("Job accepted")) == 2)
            service.process.terminate()
            eventually(lambda: service.logged("Draining"))
        assert running.result().status_code == 200
        refusal(queued.result(), "unavailable", 503)
        assert service.process.wait(30) == 0
        service.start()
        assert correct(service.finished(located(queued.result()))) == 90


def test_a_job_that_outlasts_the_drain_is_no_pass_and_keeps_its_attempts(tmp_path):
    with Service(tmp_path, drain_seconds=0.5) as service, ThreadPoolExecutor() as client:
        gate = client.submit(service.post, "/v1/gate", **ENDLESS, max_error=0.5)
        (started,) = eventually(lambda: service.logged("Job started"))
        service.process.terminate()
        refusal(gate.result(), "unavailable", 503)
        assert service.process.wait(30) == 0
        service.start()
        eventually(lambda: service.logged("Job started", evaluation_id=started["evaluation_id"], attempt=1))


def test_without_slots_it_only_accepts_work_up_to_the_queues_limit(tmp_path):
    key = {**ASYNC, "Idempotency-Key": "first"}
    with Service(tmp_path, slots=0, max_queued=2) as api:
        accepted = [api.post("/v1/evaluations", key, **SMALL).json()["id"], api.accepted(**SMALL)]
        for holdout in (table(4), bytes(5_000_000)):
            full = api.post("/v1/evaluations", ASYNC, model=sign_of(0), holdout=holdout)
            refusal(full, "busy", 429)
            assert full.headers["retry-after"]
        assert api.post("/v1/evaluations", key, **SMALL).json()["id"] == accepted[0]
        refusal(api.http.delete(f"/v1/files/{digest_of(SMALL['holdout'])}"), "busy", 429)
        assert psutil.Process(api.process.pid).children() == []
        with Worker(tmp_path / "worker", data_dir=api.data):
            assert [correct(api.finished(each)) for each in accepted] == [90, 90]
            assert api.post("/v1/capacity", model=sign_of(0)).json()["mec_bits"] == 3


def test_unused_uploads_expire(tmp_path):
    with Service(tmp_path, keep_files_days=1 / 86400) as service:
        model = service.store(sign_of(0))
        evaluation = service.evaluation(**SMALL)
        eventually(lambda: not service.holds(digest_of(SMALL["holdout"])))
        assert service.holds(model)
        assert service.finished(evaluation["id"]) == evaluation


def test_a_gate_that_runs_out_of_time_is_no_pass_and_frees_its_slot(limited):
    refusal(limited.post("/v1/gate", **ENDLESS, max_error=0.9), "limit_exceeded")
    assert correct(limited.evaluation(**SMALL)) == 90


def test_an_upload_is_refused_from_its_header_or_as_it_passes_the_limit(limited):
    with unfinished_upload(limited, 10**10, 0) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    refusal(limited.http.post("/v1/files", content=(bytes(2**20) for _ in range(9))), "limit_exceeded", 413)
    assert limited.half_written() == []


def test_a_client_that_hangs_up_leaves_no_partial_file(limited):
    with unfinished_upload(limited, 8_000_000, 5_000_000):
        eventually(limited.half_written)
    eventually(lambda: limited.logged("Request", status=499))
    assert limited.half_written() == []


@contextmanager
def disk_full(service, room):
    """No file can grow past `room` bytes, which needs no privileges to arrange."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit a running process")
    before = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("room", [100, 4000], ids=["for the upload", "for the database"])
def test_a_full_disk_is_a_503_until_there_is_room(limited, room):
    with disk_full(limited, room):
        response = limited.post("/v1/gate", **SMALL, max_error=0.5)
        assert str(limited.data) not in refusal(response, "unavailable", 503)
        assert (response.headers["retry-after"], limited.half_written()) == ("5", [])
    assert limited.post("/v1/gate", **SMALL, max_error=0.5).status_code == 200


def test_a_job_whose_report_meets_a_full_disk_finishes_when_there_is_room(limited):
    with ThreadPoolExecutor() as client, ExitStack() as faults:
        started = len(limited.logged("Job started"))
        with limited.jobs_frozen():
            gate = client.submit(limited.post, "/v1/gate", **SMALL, max_error=0.5)
            eventually(lambda: len(limited.logged("Job started")) > started)
            faults.enter_context(disk_full(limited, 4000))
        refusal(gate.result(30), "unavailable", 503)
    assert correct(limited.finished(located(gate.result()))) == 90


def test_sigterm_gives_a_slow_upload_an_answer_that_clients_retry(tmp_path):
    with Service(tmp_path, drain_seconds=0) as service, unfinished_upload(service, 8_000_000, 3_000_000) as connection:
        eventually(service.half_written)
        service.process.terminate()
        status, problem = answer(connection)
        assert (status, problem["code"], service.process.wait(30)) == (503, "unavailable", 0)
        assert service.half_written() == []


def test_idle_connections_do_not_use_up_the_open_files(tmp_path):
    service = Service(tmp_path)
    service.command = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *service.command]
    with service, connections(service.port, 1100):
        assert correct(service.evaluation(**SMALL)) == 90
