"""The embedded service on a small disk of its own, which really fills up."""

import io
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pytest

from tests.support.programs import program
from tests.support.s3 import S3
from tests.support.samples import padded_sign, sign_of, table
from tests.support.service import Service, correct, eventually, refusal


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(
        [program("mount"), "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run([program("umount"), "--lazy", folder], check=True)


def fill(folder, leaving=0):
    with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
        while shutil.disk_usage(folder).free > leaving or not leaving:
            filler.write(bytes(2**16))


def has_its_reserve(folder):
    return (folder / "reserve").exists() and (folder / "reserve").stat().st_size == 8 * 2**20


def many_rows(count):
    """They take little room until they are scored."""
    values = np.arange(count) % 1000 - 499.5
    content = io.BytesIO()
    np.savez_compressed(content, x=np.c_[values, values], y=values > 0)
    return content.getvalue()


def free_bytes(service):
    return float(re.search(r"^genscore_disk_free_bytes (\S+)", service.http.get("/metrics").text, re.MULTILINE)[1])


def test_a_full_disk_shows_and_can_be_freed_by_deleting(tmp_path, small_disk):
    with Service(tmp_path, data_dir=small_disk) as service:
        address = f"/v1/evaluations/{service.evaluation(model=sign_of(0), holdout=table(10))['id']}"
        eventually(lambda: has_its_reserve(small_disk))
        assert 2**20 < free_bytes(service) < 32 * 2**20
        fill(small_disk)
        refusal(service.http.get("/readyz"), "unavailable", 503)
        assert free_bytes(service) == 0
        assert service.http.delete(address).status_code == 204
        assert service.http.get(address).status_code == 404
        (small_disk / "filler").unlink()
        assert service.http.get("/readyz").status_code == 200


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_it_starts_on_a_full_disk_and_can_still_delete_afterwards(tmp_path, small_disk, ending):
    with Service(tmp_path, data_dir=small_disk) as service:
        address = f"/v1/evaluations/{service.evaluation(model=sign_of(0), holdout=table(10))['id']}"
        eventually(lambda: has_its_reserve(small_disk))
        service.process.send_signal(ending)
        service.process.wait(60)
        fill(small_disk)
        service.start()
        assert correct(service.http.get(address).json()) == 10
        fill(small_disk)
        assert service.http.delete(address).status_code == 204


@pytest.mark.parametrize("shard_seconds", [20, 0.01], ids=["in one pass", "in shards"])
def test_a_job_that_does_not_fit_fails_and_the_next_one_runs(tmp_path, small_disk, shard_seconds):
    with Service(tmp_path, data_dir=small_disk, slots=1, shard_seconds=shard_seconds) as service:
        eventually(lambda: has_its_reserve(small_disk))
        large = service.accepted(model=sign_of(0), holdout=many_rows(2_000_000))
        assert correct(service.evaluation(model=sign_of(0), holdout=table(10))) == 10
        problem = service.finished(large, 120)["problem"]
        assert (problem["code"], "disk" in problem["detail"]) == ("limit_exceeded", True)
        assert eventually(lambda: free_bytes(service) > 10 * 2**20)


@pytest.mark.parametrize("holds", ["the files", "the database"])
def test_a_job_waits_out_a_disk_that_is_full_without_it(tmp_path, small_disk, holds):
    store, data = (small_disk, tmp_path / "data")[:: 1 if holds == "the files" else -1]
    with Service(tmp_path, storage_url=store.as_uri(), data_dir=data, slots=1) as service:
        with service.jobs_frozen():
            waiting = service.accepted(model=sign_of(0), holdout=many_rows(100_000))
            service.reaches(waiting, "running")
            fill(small_disk, leaving=2**19 if holds == "the files" else 0)
        time.sleep(8)  # longer than all the tries of a job that does not fit
        refusal(service.http.get("/readyz"), "unavailable", 503)
        (small_disk / "filler").unlink()
        assert correct(service.finished(waiting)) == 100_000


def test_small_shards_fit_on_a_disk_that_is_nearly_full(tmp_path, small_disk):
    with Service(tmp_path, storage_url=small_disk.as_uri(), slots=1, shard_seconds=0.01) as service:
        fill(small_disk, leaving=3 * 2**20)
        assert correct(service.evaluation(model=padded_sign(0, 20_000), holdout=table(10_000))) == 10_000
        assert service.logged("Job advanced", shard=0)


def test_the_cache_of_an_s3_store_gives_way_to_a_job(tmp_path, small_disk):
    (tmp_path / "s3").mkdir()
    with S3(tmp_path / "s3") as s3, Service(tmp_path, data_dir=small_disk, slots=1, **s3.new_settings()) as service:
        eventually(lambda: has_its_reserve(small_disk))
        holdout = service.store(many_rows(200_000))
        (small_disk / "cache" / "files-earlier").write_bytes(bytes(shutil.disk_usage(small_disk).free - 2**21))
        assert correct(service.evaluation(model=sign_of(0), holdout=holdout)) == 200_000
