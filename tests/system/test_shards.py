"""Long evaluations, cut into shards: on two workers with PostgreSQL and S3, and on one machine."""

import csv
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from genscore.contract.plan import Shard
from tests.support.s3 import S3
from tests.support.samples import padded_sign, sign_of, table
from tests.support.service import Service, Worker, correct, eventually

ROWS = 6000
WRONG = range(7, ROWS, 1000)
LONG = {"model": padded_sign(0, 5000), "holdout": table(ROWS, WRONG)}
SHARD_SECONDS = 0.001  # so each shard is one block of rows, on any machine


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture(scope="module")
def cluster(postgres, s3, tmp_path_factory):
    """An API and two workers."""
    folder = tmp_path_factory.mktemp("cluster")
    shared = {"database_url": postgres.new_database(), "shard_seconds": SHARD_SECONDS, **s3.new_settings()}
    parts = [Service(folder / "api", slots=0, **shared), *(Worker(folder / name, slots=1, **shared) for name in "ab")]
    with ExitStack() as running:
        with ThreadPoolExecutor() as starters:
            list(starters.map(running.enter_context, parts))
        eventually(lambda: all(worker.logged("Sandbox ready") for worker in parts[1:]))
        yield parts


@pytest.fixture
def stored_shards(cluster, s3):
    bucket = s3.client(cluster[0].environment["GENSCORE_STORAGE_URL"])
    return lambda: bucket.list("shards").collect()


def shards(message, identifier, *workers):
    """The numbers of the shards of which these workers logged the message."""
    entries = [entry for worker in workers for entry in worker.logged(message, evaluation_id=identifier)]
    return [entry["shard"] for entry in entries if "shard" in entry]


def running_shards(identifier, *workers):
    ended = [
        number for end in ("Job advanced", "Job failed", "Job stopped") for number in shards(end, identifier, *workers)
    ]
    return set(shards("Job started", identifier, *workers)) - set(ended)


def assert_right(api, identifier):
    assert correct(api.finished(identifier, seconds=180)) == ROWS - len(WRONG)
    rows = csv.DictReader(api.http.get(f"/v1/evaluations/{identifier}/predictions.csv").text.splitlines())
    assert [number for number, row in enumerate(rows) if row["label"] != row["prediction"]] == list(WRONG)


def test_a_killed_worker_costs_only_its_shard(cluster, stored_shards):
    api, victim, peer = cluster
    identifier = api.accepted(**LONG)
    eventually(lambda: shards("Job advanced", identifier, victim))
    with victim.jobs_frozen():
        time.sleep(1)  # a shard whose child had just answered ends, and the next one starts and stays
        (held,) = eventually(lambda: running_shards(identifier, victim))
        progress = api.reaches(identifier, "running")["progress"]
        victim.kill()
    first_runs = shards("Job started", identifier, victim)
    victim.start()
    assert_right(api, identifier)
    assert (progress["stage"], 0 < progress["rows"] < ROWS, 0 < progress["share"] < 1) == ("holdout", True, True)
    runs = Counter([*first_runs, *shards("Job started", identifier, victim, peer)])
    assert len(runs) > 4
    assert [number for number, count in runs.items() if count > 1] == [held]
    eventually(lambda: not stored_shards())


def test_a_bad_row_in_a_late_shard_is_named_by_its_place_and_stops_the_others(cluster, stored_shards):
    api, *workers = cluster
    lines = table(ROWS, note=lambda _: "x" * 4000).split(b"\n")  # wide, or planning would read as far as the bad row
    lines[ROWS // 2] = b"1,1,,x"
    identifier = api.accepted(model=LONG["model"], holdout=b"\n".join(lines), ignore="note")
    assert f"line {ROWS // 2 + 1}," in api.finished(identifier, seconds=180)["problem"]["detail"]
    (failed,) = eventually(lambda: shards("Job failed", identifier, *workers))
    assert failed > 0
    eventually(lambda: not stored_shards())
    eventually(lambda: not running_shards(identifier, *workers))
    assert max(shards("Job started", identifier, *workers)) < 2 * failed


def test_deleting_stops_every_shard(cluster, stored_shards):
    api, *workers = cluster
    identifier = api.accepted(model=LONG["model"], holdout=table(4 * ROWS))
    eventually(lambda: shards("Job advanced", identifier, *workers))
    with workers[0].jobs_frozen(), workers[1].jobs_frozen():
        eventually(lambda: running_shards(identifier, *workers))
        api.http.delete(f"/v1/evaluations/{identifier}")
        eventually(lambda: not running_shards(identifier, *workers))
    assert shards("Job stopped", identifier, *workers)
    eventually(lambda: not stored_shards())


@pytest.fixture(scope="module")
def one_slot(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("one-slot"), slots=1, shard_seconds=SHARD_SECONDS) as running:
        eventually(lambda: running.logged("Sandbox ready"))
        yield running


def test_waiting_jobs_go_before_further_shards_and_lost_rows_are_scored_again(one_slot):
    identifier = one_slot.accepted(**LONG)
    eventually(lambda: shards("Job advanced", identifier, one_slot))
    with one_slot.jobs_frozen():
        small = [one_slot.accepted(model=sign_of(0), holdout=table(10)) for _ in range(3)]
        (one_slot.data / "shards" / f"{identifier}-0").unlink()  # as after a restore, since a backup leaves them out
    assert_right(one_slot, identifier)
    order = [entry["evaluation_id"] for entry in one_slot.logged("Job started")]
    first = order.index(small[0])
    assert order[first : first + 3] == small
    assert identifier in order[first:]


def test_the_time_limit_is_for_all_shards_together(tmp_path):
    with Service(tmp_path, slots=1, shard_seconds=1, job_seconds=5) as service:
        identifier = service.accepted(model=padded_sign(0, 100_000), holdout=table(500_000))
        problem = service.finished(identifier)["problem"]
        assert (problem["code"], "limit of 5 s" in problem["detail"]) == ("limit_exceeded", True)
        assert shards("Job advanced", identifier, service)


@pytest.fixture(scope="module")
def four_slots(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("four-slots"), slots=4, shard_seconds=SHARD_SECONDS) as running:
        eventually(lambda: running.logged("Sandbox ready"))
        yield running


def test_shards_that_run_side_by_side_count_once(four_slots):
    started = time.monotonic()
    identifier = four_slots.accepted(**LONG)
    spent = four_slots.finished(identifier)["report"]["runtime"]["seconds"]
    assert 0 < spent < time.monotonic() - started
    assert_right(four_slots, identifier)


@pytest.mark.parametrize(
    ("stop", "rows", "parts", "expected"),
    [
        (200, 100, 1, [(100, 200, 100)]),
        (200, 100, 3, [(100, 140, 40), (140, 180, 40), (180, 200, 20)]),
        (None, 25, 16, [(100, 110, 10), (110, 120, 10), (120, None, 5)]),
    ],
)
def test_a_shard_is_divided_at_blocks_and_an_open_end_stays_open(stop, rows, parts, expected):
    divided = Shard(stage="holdout", start=100, stop=stop, rows=rows).divided(parts, block_rows=10)
    assert [(shard.start, shard.stop, shard.rows) for shard in divided] == expected


def test_divided_shards_score_every_row_once(tmp_path):
    with Service(tmp_path, slots=4, shard_seconds=0.2) as service:
        identifier = service.accepted(model=padded_sign(0, 20_000), holdout=LONG["holdout"])
        assert_right(service, identifier)
        assert shards("Job advanced", identifier, service)
