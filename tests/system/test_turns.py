"""Who goes next, and who is refused for want of a worker."""

import re
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from genscore.settings import Settings
from genscore.storage.attempts import Attempt
from genscore.storage.database import Database
from genscore.storage.jobs import Job
from genscore.storage.tables import jobs
from genscore.storage.turns import longest_wait, take_turn
from tests.support.samples import sign_of, table
from tests.support.service import ASYNC, COMMAND, Service, Worker, digest_of, environment, eventually, refusal

TOKEN = "an-operators-token"
SMALL = {"model": sign_of(0), "holdout": table(10)}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("api"), slots=0, tokens=TOKEN) as running:
        running.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield running


def oldest_wait(api):
    metrics = api.http.get("/metrics").text
    return float(re.search(r"^genscore_oldest_waiting_job_seconds (\S+)", metrics, re.MULTILINE)[1])


def test_projects_take_turns_and_the_wait_shows_in_the_metrics(api, tmp_path):
    assert oldest_wait(api) == 0
    projects = {}
    for project in "aaaabbc":
        response = api.post("/v1/evaluations", {**ASYNC, "Genscore-Project": project}, **SMALL)
        projects[response.json()["id"]] = project
    assert 0 < oldest_wait(api) < 600
    with Worker(tmp_path, data_dir=api.data, slots=1) as worker:
        eventually(lambda: len(worker.logged("Job succeeded")) == len(projects))
        assert "".join(projects[entry["evaluation_id"]] for entry in worker.logged("Job started")) == "abcabaa"
    assert oldest_wait(api) == 0


class Line:
    """Real turns in a real database, served as DBOS serves them: by priority, and then by age."""

    def __init__(self, database):
        self.database, self._waiting = database, []

    def join(self, project, for_shard=False):
        row = {"id": uuid.uuid4().hex, "project": project, "status": "running" if for_shard else "queued"}
        rest = {"kind": "evaluation", "attempts": 0, "fingerprint": "", "created_at": 1, "files": "{}", "options": "{}"}
        with self.database.transaction(synced=False) as connection:
            job = Job.model_validate(
                connection.execute(jobs.insert().values(row | rest).returning(jobs)).mappings().one()
            )
            self._waiting.append((take_turn(connection, job, "cpu", for_shard=for_shard), job.id))
        return job.id

    def delete(self, identifier):
        self._waiting = [entry for entry in self._waiting if entry[1] != identifier]
        with self.database.transaction(synced=False) as connection:
            connection.execute(jobs.delete().where(jobs.c.id == identifier))

    def jobs_before(self, identifier):
        """Serve until this one starts, while the project of each job that starts sends another."""
        for count in range(200):
            first = min(self._waiting, key=lambda entry: entry[0])
            self._waiting.remove(first)
            job = Attempt(self.database, first[1]).start()
            if job.id == identifier:
                return count
            self.join(job.project)
        pytest.fail("it never started")


@pytest.fixture(params=["sqlite", "postgres"])
def line(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    database = Database(Settings(data_dir=tmp_path, database_url=url))
    database.migrate()
    yield Line(database)
    database.close()


def test_gates_sent_back_to_back_do_not_stop_a_shard(line):
    shard = line.join("a", for_shard=True)
    assert 0 < longest_wait(line.database) < 600
    line.join("a")
    assert line.jobs_before(shard) in (29, 30)


def test_projects_that_keep_one_job_waiting_do_not_stop_anothers_second(line):
    line.join("a")
    second = line.join("a")
    for project in "bcd":
        line.join(project)
    assert line.jobs_before(second) == 4


def test_a_project_does_not_pay_in_full_for_a_flood_that_it_deleted(line):
    line.join("b")
    for identifier in [line.join("a") for _ in range(60)]:
        line.delete(identifier)
    assert line.jobs_before(line.join("a")) <= 31


def test_a_gpu_that_no_worker_has_is_refused_and_nothing_is_kept(api):
    holdout = table(12)
    words = refusal(api.post("/v1/evaluations", model=sign_of(0), holdout=holdout, device="cuda"), "invalid_request")
    assert "genscore_device=cuda" in words
    assert not (api.data / "files" / digest_of(holdout).removeprefix("sha256:")).exists()


def test_a_worker_whose_gpu_does_not_work_refuses_to_start(tmp_path):
    settings = environment(tmp_path, device="cuda", CUDA_VISIBLE_DEVICES="-1")
    result = subprocess.run([COMMAND, "worker"], env=settings, capture_output=True, text=True, timeout=120)
    assert (result.returncode != 0, "docs/gpu.md" in result.stderr, "Traceback" in result.stderr) == (True, True, False)


START_A_GPU_WORKERS_QUEUE = """
from genscore.jobs.queue import Queue
from genscore.settings import Settings
from genscore.storage.database import Database

settings = Settings(device="cuda", slots=16)
queue = Queue(Database(settings), "gpu", settings)
queue.start(print)
queue.stop(0)
"""


def test_a_gpu_worker_leaves_the_cpu_workers_their_limit(tmp_path):
    with Service(tmp_path, slots=1) as service:
        subprocess.run([sys.executable, "-c", START_A_GPU_WORKERS_QUEUE], env=service.environment, check=True)
        with closing(sqlite3.connect(service.data / "genscore.sqlite")) as database:
            limits = dict(database.execute("SELECT name, worker_concurrency FROM queues"))
    assert (limits["jobs"], limits["jobs.cuda"]) == (1, 16)


WAKE_AFTER_A_FORGOTTEN_WORKFLOW = """
from genscore.jobs.queue import Queue
from genscore.settings import Settings
from genscore.storage.database import Database

queue = Queue(Database(Settings()), "worker", Settings())
queue.start(print)
queue._wake_after("forgotten")
queue.stop(0)
"""


def test_nothing_waits_for_the_end_of_a_workflow_that_has_been_forgotten(tmp_path):
    command = [sys.executable, "-c", WAKE_AFTER_A_FORGOTTEN_WORKFLOW]
    assert subprocess.run(command, env=environment(tmp_path, data_dir=tmp_path), timeout=60).returncode == 0
