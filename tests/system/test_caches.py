"""A holdout's parsed rows and a baseline's scored rows, kept between jobs."""

import shutil
from contextlib import ExitStack

import pytest

from tests.support.samples import padded_sign, sign_of, table
from tests.support.service import OPERATOR_SECRET, Service, digest_of, eventually

ROWS = 16_000
HOLDOUT = table(ROWS, range(0, ROWS, 100), range(0, ROWS, 40), note=lambda row: "n" * 150)
CHAMPION = padded_sign(1, 8000)
GATE = {"model": sign_of(0), "baseline": CHAMPION, "ignore": "note", "threshold": 0, "max_error_increase": 0.01}


@pytest.fixture
def start(tmp_path):
    with ExitStack() as running:
        yield lambda **settings: running.enter_context(Service(tmp_path, **settings))


def settled(service, headers=None, **fields):
    """The report and the predictions, once the job has filled the caches too."""
    evaluation = service.evaluation(headers=headers, **fields)
    eventually(lambda: service.logged("Job succeeded", evaluation_id=evaluation["id"]))
    predictions = service.http.get(f"/v1/evaluations/{evaluation['id']}/predictions.csv", headers=headers)
    del evaluation["report"]["runtime"]
    return evaluation["report"], predictions.raise_for_status().text


def entries(service):
    """An entry is written again whenever a job has missed it."""
    paths = (path for path in service.data.glob("derived/*/*") if path.name != "owner.json")
    return {path: path.stat().st_mtime_ns for path in paths}


def flip_a_bit(path):
    content = bytearray(path.read_bytes() or b"0")  # a shard past the last row is empty
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_cold_warm_damaged_and_deleted_caches_give_one_report(start):
    service = start()
    fields = {**GATE, "holdout": service.store(HOLDOUT)}
    cold = settled(service, **fields)
    assert (cold[0]["holdout"]["correct"], len(entries(service))) == (ROWS - ROWS // 100, 2)

    filled = entries(service)
    assert settled(service, **fields, name="another name") == cold
    assert entries(service) == filled

    for damage in (flip_a_bit, lambda path: path.write_bytes(b""), lambda path: shutil.rmtree(path.parent)):
        for path in filled:
            damage(path)
        damaged = entries(service)
        assert settled(service, **fields) == cold
        assert entries(service).keys() == filled.keys()
        assert entries(service).items().isdisjoint(damaged.items())


def test_shards_fill_the_caches_and_use_them(start):
    service = start(shard_seconds=0.001)
    cold = settled(service, **GATE, holdout=HOLDOUT)
    filled = entries(service)
    assert len(filled) > 2
    assert settled(service, **GATE, holdout=HOLDOUT) == cold
    assert entries(service) == filled
    for path in list(filled)[::2]:
        flip_a_bit(path)
    assert settled(service, **GATE, holdout=HOLDOUT) == cold
    service.kill()
    assert settled(start(), **GATE, holdout=HOLDOUT) == cold


@pytest.mark.parametrize(
    "change",
    [{"baseline": padded_sign(0, 8000)}, {"threshold": 7999.5}, {"features": ["b", "a"]}, {"slice_by": "note"}],
    ids=lambda change: next(iter(change)),
)
def test_what_can_change_an_answer_is_in_the_key(service, change):
    uncached = {**GATE, **change, "holdout": HOLDOUT + b"\n" * (1 + len(str(list(change))))}
    expected, predictions = settled(service, **uncached)
    stored = service.store(HOLDOUT)
    settled(service, **GATE, holdout=stored)
    report, found = settled(service, **uncached | {"holdout": stored})
    assert (report["baseline"], report["slices"], found) == (expected["baseline"], expected["slices"], predictions)


def test_an_upload_is_kept_from_its_second_job_on_and_goes_with_its_files(start):
    service = start()
    for count in (0, 2):
        settled(service, **GATE, holdout=HOLDOUT)
        assert len(entries(service)) == count
    for content, count in ((CHAMPION, 1), (HOLDOUT, 0)):
        service.http.delete(f"/v1/files/{digest_of(content)}").raise_for_status()
        assert len(entries(service)) == count


def test_projects_share_no_entry(start):
    service = start(tokens=OPERATOR_SECRET)
    first, second = (service.token(project, "admin") for project in ("first", "second"))
    for headers in (first, second):
        service.http.post("/v1/files", content=HOLDOUT, headers=headers).raise_for_status()
        before = entries(service)
        settled(service, headers, **GATE, holdout=digest_of(HOLDOUT))
    assert (len(before), len(entries(service))) == (2, 4)
    service.http.delete(f"/v1/files/{digest_of(HOLDOUT)}", headers=second).raise_for_status()
    assert entries(service) == before


@pytest.mark.parametrize("most_mb", [0, 1])
def test_the_caches_are_bounded(start, most_mb):
    service = start(cache_mb=most_mb)
    for number in range(4):
        settled(service, **GATE, holdout=service.store(HOLDOUT + b"\n" * number))
    held = sum(path.stat().st_size for path in entries(service))
    assert most_mb * 2**19 <= held <= most_mb * 2**20
