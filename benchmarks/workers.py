"""One long evaluation on one worker and on two, each pinned to a core: python -m benchmarks.workers"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

from tests.support.postgres import Postgres
from tests.support.samples import mlp, sign_of, table
from tests.support.service import Service, Worker, correct, eventually

MODEL = mlp([2, 1024, 1024, 1024, 1024, 2])
TRIAL_ROWS = 20_000
LEAST_SPEED_UP = 1.7


def pinned_worker(folder, core, settings):
    worker = Worker(folder / f"worker-{core}", slots=1, **settings)
    worker.command = ["taskset", "--cpu-list", str(core), *worker.command]
    return worker


def timed(api, fields):
    """The evaluation's count, its seconds, and the seconds that a small gate took while it ran."""
    identifier = api.accepted(**fields)
    eventually(lambda: ((api.reaches(identifier, "running", "succeeded")["progress"] or {}).get("share") or 0) > 0.1)
    gate = api.post("/v1/gate", model=sign_of(0), holdout=table(100), max_error=0.5).raise_for_status()
    while not (evaluation := api.http.get(f"/v1/evaluations/{identifier}").json())["finished_at"]:
        time.sleep(1)  # asking more often would take time from the workers' cores
    created, finished = (datetime.fromisoformat(evaluation[name]) for name in ("created_at", "finished_at"))
    return correct(evaluation), (finished - created).total_seconds(), gate.elapsed.total_seconds()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=65, help="about how long one worker should take")
    parser.add_argument("--shard-seconds", default="", help="default: the service's")
    arguments = parser.parse_args()
    first_core, second_core = sorted(os.sched_getaffinity(0))[:2]

    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        settings = {
            "database_url": running.enter_context(Postgres()).new_database(),
            "storage_url": (folder / "store").as_uri(),
            "shard_seconds": arguments.shard_seconds,
        }
        api = running.enter_context(Service(folder / "api", slots=0, **settings))
        workers = [running.enter_context(pinned_worker(folder, first_core, settings))]
        trial = api.report(model=MODEL, holdout=table(TRIAL_ROWS))["runtime"]["seconds"]
        rows = round(TRIAL_ROWS * arguments.seconds / trial)
        fields = {"model": api.store(MODEL), "holdout": api.store(table(rows))}
        one = timed(api, fields)
        workers.append(running.enter_context(pinned_worker(folder, second_core, settings)))
        eventually(lambda: workers[1].logged("Sandbox ready"))
        two = timed(api, fields)
        shards = [entry["seconds"] for worker in workers for entry in worker.logged("Job advanced") if "shard" in entry]

    print(f"{rows:,} rows; the longest shard took {max(shards):.1f} s")
    for name, (_, seconds, gate_seconds) in {"one worker": one, "two workers": two}.items():
        print(f"{name}: {seconds:.1f} s; a small gate sent meanwhile took {gate_seconds:.1f} s")
    print(f"two workers are {one[1] / two[1]:.2f} times as fast")
    if one[0] != two[0] or one[1] / two[1] < LEAST_SPEED_UP or max(one[2], two[2]) > max(shards) + 1:
        sys.exit("Failed: the counts differ, two workers are too slow, or the gate waited for more than one shard.")


if __name__ == "__main__":
    main()
