"""Several machines as local processes: an API, two workers, PostgreSQL and an S3 store."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

from genscore.errors import GenscoreError
from genscore.storage.blobs import probe
from genscore.storage.s3 import S3Blobs
from tests.support.corpus import case
from tests.support.s3 import S3
from tests.support.samples import endless, mlp, sign_of, table
from tests.support.service import Service, Worker, correct, eventually, refusal

_fresh_rows = itertools.count(1, 1000)


@dataclass
class Cluster:
    api: Service
    workers: list[Worker]
    s3: S3

    @contextmanager
    def in_mid_job(self):
        """Accept six jobs and hold one on each worker during the block. Afterwards all must finish, and rightly."""
        with ExitStack() as frozen:
            for worker in self.workers:
                frozen.enter_context(worker.jobs_frozen())
            holdouts = [table(100, range(wrong), start=next(_fresh_rows)) for wrong in range(6)]
            accepted = [self.api.accepted(model=sign_of(0), holdout=holdout) for holdout in holdouts]
            for identifier in accepted[:2]:
                self.api.reaches(identifier, "running")
            yield frozen
        evaluations = [self.api.finished(identifier) for identifier in accepted]
        assert list(map(correct, evaluations)) == [100, 99, 98, 97, 96, 95]
        assert {evaluation["report"]["holdout"]["uses"] for evaluation in evaluations} == {1}


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with S3(tmp_path_factory.mktemp("s3")) as s3, ExitStack() as running:
        shared = {"database_url": postgres.new_database(), **s3.new_settings()}
        workers = [Worker(folder / name, slots=1, cache_mb=1, drain_seconds=1, **shared) for name in ("one", "two")]
        api = Service(folder / "api", slots=0, **shared)
        with ThreadPoolExecutor() as starters:  # at once, so that they race to create the tables
            list(starters.map(running.enter_context, [api, *workers]))
        yield Cluster(api, workers, s3)


def test_a_model_of_several_files_reaches_the_workers_through_the_bucket(cluster):
    exported = case("mlp_dynamo")
    evaluation = cluster.api.evaluation(**exported.fields)
    assert correct(evaluation) == exported.expected["correct"]
    digest = evaluation["report"]["model"]["digest"]
    assert cluster.api.post("/v1/capacity", model=digest).json()["mec_bits"] == exported.expected["mec_bits"]
    bucket = cluster.s3.client(cluster.api.environment["GENSCORE_STORAGE_URL"])
    assert f"outputs/{evaluation['id']}" in [entry["path"] for entry in bucket.list().collect()]
    cluster.api.http.delete(f"/v1/evaluations/{evaluation['id']}")
    assert f"outputs/{evaluation['id']}" not in [entry["path"] for entry in bucket.list().collect()]


def test_files_of_any_size_pass_through_a_cache_that_stays_within_its_limit(cluster):
    for rows in (40_000, 41_000, 42_000, 43_000, 1_200_000):
        assert correct(cluster.api.evaluation(model=sign_of(0), holdout=table(rows, {7}))) == rows - 1
    cached = [sum(path.stat().st_size for path in worker.data.glob("cache/*")) for worker in cluster.workers]
    assert 0 < max(cached) <= 2**20


def test_uses_are_right_across_workers(cluster):
    holdout = table(20, start=next(_fresh_rows))
    with ThreadPoolExecutor(8) as clients:
        reports = clients.map(lambda seed: cluster.api.report(model=mlp([2, 2], seed), holdout=holdout), range(8))
    assert sorted(report["holdout"]["uses"] for report in reports) == list(range(1, 9))


def test_progress_and_deletion_cross_machines(cluster):
    identifier = cluster.api.accepted(model=endless(), holdout=table(2))
    eventually(lambda: cluster.api.reaches(identifier, "running")["progress"])
    cluster.api.http.delete(f"/v1/evaluations/{identifier}")
    eventually(lambda: any(worker.logged("Job stopped", evaluation_id=identifier) for worker in cluster.workers))


def test_a_peer_takes_over_from_a_killed_worker(cluster):
    victim, peer = cluster.workers
    with cluster.in_mid_job():
        victim.kill()
    assert peer.logged("Job succeeded", attempt=2)
    victim.start()


def test_a_peer_takes_over_from_a_drained_worker(cluster):
    leaving, peer = cluster.workers
    with cluster.in_mid_job():
        leaving.process.terminate()
        assert leaving.process.wait(30) == 0
    stopped = leaving.logged("Job stopped")[-1]
    eventually(lambda: peer.logged("Job succeeded", evaluation_id=stopped["evaluation_id"], attempt=1))
    leaving.start()


def test_the_api_is_killed(cluster):
    with cluster.in_mid_job() as frozen:
        cluster.api.kill()
        frozen.close()
        cluster.api.start()


def test_the_database_is_killed(cluster, postgres):
    api = cluster.api
    with cluster.in_mid_job() as frozen:
        postgres.kill()
        try:
            frozen.close()
            refusal(api.post("/v1/gate", model=sign_of(0), holdout=table(100), max_error=0.5), "unavailable", 503)
            assert [api.http.get(path).status_code for path in ("/readyz", "/healthz", "/metrics")] == [503, 200, 200]
        finally:
            postgres.start()
    assert api.post("/v1/gate", model=sign_of(0), holdout=table(100), max_error=0.5).status_code == 200


def test_the_file_store_is_killed(cluster):
    with cluster.in_mid_job() as frozen:
        cluster.s3.kill()
        try:
            frozen.close()
            refusal(cluster.api.http.post("/v1/files", content=b"x"), "unavailable", 503)
            refusal(cluster.api.http.get("/readyz"), "unavailable", 503)
        finally:
            cluster.s3.start()


def test_a_bucket_that_takes_no_write_is_not_ready(cluster, tmp_path, monkeypatch):
    for name, value in cluster.s3.new_settings().items():
        monkeypatch.setenv(name, value)
    # SeaweedFS creates any bucket whose name is long enough.
    blobs = S3Blobs("s3://no", tmp_path / "scratch", tmp_path / "cache", 0)
    assert not blobs.has("anything")
    with pytest.raises(GenscoreError, match="file store is not working"):
        probe(blobs)
