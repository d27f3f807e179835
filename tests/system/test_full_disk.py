"""The embedded service on a small disk of its own, which really fills up."""

import re
import subprocess
from contextlib import suppress

import pytest

from tests.support.programs import program
from tests.support.samples import sign_of, table
from tests.support.service import Service, eventually, refusal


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


def fill(folder):
    with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**16))


def free_bytes(service):
    return float(re.search(r"^genscore_disk_free_bytes (\S+)", service.http.get("/metrics").text, re.MULTILINE)[1])


def test_a_full_disk_shows_and_can_be_freed_by_deleting(tmp_path, small_disk):
    with Service(tmp_path, data_dir=small_disk) as service:
        address = f"/v1/evaluations/{service.evaluation(model=sign_of(0), holdout=table(10))['id']}"
        eventually((small_disk / "reserve").exists)
        assert 2**20 < free_bytes(service) < 32 * 2**20
        fill(small_disk)
        refusal(service.http.get("/readyz"), "unavailable", 503)
        assert free_bytes(service) == 0
        assert service.http.delete(address).status_code == 204
        assert service.http.get(address).status_code == 404
        (small_disk / "filler").unlink()
        assert service.http.get("/readyz").status_code == 200
