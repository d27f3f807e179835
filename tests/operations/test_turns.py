"""Who goes next, and who is refused for want of a worker."""

import re
import subprocess

import pytest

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


def test_a_gpu_that_no_worker_has_is_refused_and_nothing_is_kept(api):
    holdout = table(12)
    words = refusal(api.post("/v1/evaluations", model=sign_of(0), holdout=holdout, device="cuda"), "invalid_request")
    assert "genscore_device=cuda" in words
    assert not (api.data / "files" / digest_of(holdout).removeprefix("sha256:")).exists()


def test_a_worker_whose_gpu_does_not_work_refuses_to_start(tmp_path):
    settings = environment(tmp_path, device="cuda", CUDA_VISIBLE_DEVICES="-1")
    result = subprocess.run([COMMAND, "worker"], env=settings, capture_output=True, text=True, timeout=120)
    assert (result.returncode != 0, "docs/gpu.md" in result.stderr, "Traceback" in result.stderr) == (True, True, False)
