"""Kill and pause every part of a service at random, and check that no job is lost: python -m benchmarks.chaos"""

import argparse
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil

from tests.support.postgres import Postgres
from tests.support.s3 import S3
from tests.support.samples import padded_sign, sign_of, table
from tests.support.service import ASYNC, Service, Worker

LONG_PAUSE_SECONDS = 20  # past the time after which peers take a process for dead
CLIENTS = 8
# A model and its rows. The slow model's evaluation is cut into shards.
SHORT, LONG = (sign_of(0), 100), (padded_sign(0, 20_000), 10_000)


class Faults:
    """Each part has a thread that harms it, mends it, and lets it work for a moment. So faults overlap."""

    def __init__(self, count, seed):
        self.left, self.made, self._seed = iter(range(count)), Counter(), seed

    def inflict(self, name, faults, weights):
        chance = random.Random(f"{self._seed} {name}")
        for _ in self.left:
            time.sleep(chance.uniform(0.5, 4))
            (fault,) = chance.choices(list(faults), weights)
            faults[fault](chance)
            self.made[f"{name.split()[0]}: {fault}"] += 1


def restart(part, _):
    part.kill()
    while True:
        with suppress(AssertionError):  # it ends if the database dies while it starts; a supervisor would try again
            return part.start()


def pause(processes, seconds):
    with ExitStack() as paused:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                paused.callback(resume, process)
        time.sleep(seconds)


def resume(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


def family(part):
    parent = psutil.Process(part.process.pid)
    return [parent, *parent.children(recursive=True)]


def kill_children(worker, _):
    for child in family(worker)[2:]:  # after the worker and its fork server
        with suppress(psutil.NoSuchProcess):
            child.kill()


def faults_of(part):
    return {
        "kill": partial(restart, part),
        "pause": lambda chance: pause(family(part), chance.uniform(0.1, 2)),
        "long pause": lambda _: pause(family(part), LONG_PAUSE_SECONDS),
    }


def patiently(request):
    """The first answer that is no outage."""
    while True:
        with suppress(httpx.TransportError):
            if (response := request()).status_code != 503:
                return response
        time.sleep(0.3)


def client(api, numbers, stop):
    """Send one job after another, as a careful client does, and say what came of each."""
    outcomes = []
    while not stop.is_set():
        number = next(numbers)
        model, rows = LONG if number % 10 == 0 else SHORT
        wrong = number % 50
        holdout = table(rows, range(wrong), start=number + 1)
        headers = {**ASYNC, "Idempotency-Key": str(number)}
        response = patiently(partial(api.post, "/v1/evaluations", headers, model=model, holdout=holdout))
        response.raise_for_status()
        outcomes.append(outcome(api, f"/v1/evaluations/{response.json()['id']}", rows, wrong))
    return outcomes


def outcome(api, address, rows, wrong):
    deadline = time.monotonic() + 900
    while not (evaluation := patiently(partial(api.http.get, address)).json())["finished_at"]:
        if time.monotonic() > deadline:
            return f"WRONG: still {evaluation['status']}"
        time.sleep(1)
    if problem := evaluation["problem"]:
        kept_dying = "worker died" in problem["detail"] or "from outside" in problem["detail"]
        return "failed after repeated deaths" if kept_dying else f"WRONG: {problem['detail']}"
    holdout = evaluation["report"]["holdout"]
    lines = patiently(partial(api.http.get, f"{address}/predictions.csv")).text.splitlines()
    found, expected = (holdout["correct"], holdout["uses"], len(lines)), (rows - wrong, 1, rows + 1)
    if found != expected:
        return f"WRONG: the right rows, the uses and the lines of predictions are {found}, not {expected}"
    return "right, with the slow model" if rows == LONG[1] else "right"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--s3", action="store_true", help="keep the files in SeaweedFS, and pause that too")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the logs")
    arguments = parser.parse_args()
    faults, stop, started = Faults(arguments.faults, arguments.seed), threading.Event(), time.monotonic()

    with ExitStack() as running:
        folder = arguments.keep or Path(running.enter_context(tempfile.TemporaryDirectory()))
        postgres = running.enter_context(Postgres())
        shared = {"database_url": postgres.new_database(), "storage_url": (folder / "store").as_uri()}
        if arguments.s3:
            (folder / "s3").mkdir(parents=True)
            s3 = running.enter_context(S3(folder / "s3"))
            shared |= s3.new_settings()
        api = running.enter_context(Service(folder / "api", slots=0, **shared))
        workers = [
            running.enter_context(Worker(folder / name, slots=2, shard_seconds=0.3, **shared)) for name in ("a", "b")
        ]
        threads = running.enter_context(ThreadPoolExecutor(CLIENTS + 5))
        running.callback(stop.set)
        numbers = itertools.count()
        clients = [threads.submit(client, api, numbers, stop) for _ in range(CLIENTS)]
        harm = [
            threads.submit(faults.inflict, "API", faults_of(api), [3, 6, 0.3]),
            threads.submit(faults.inflict, "PostgreSQL", faults_of(postgres), [3, 6, 0.3]),
        ]
        for number, worker in enumerate(workers):
            kinds = {**faults_of(worker), "kill its children": partial(kill_children, worker)}
            harm.append(threads.submit(faults.inflict, f"worker {number}", kinds, [2, 4, 0.6, 3]))
        if arguments.s3:  # SeaweedFS does not keep what it has acknowledged through a kill, as the service needs
            pauses = {name: fault for name, fault in faults_of(s3).items() if name != "kill"}
            harm.append(threads.submit(faults.inflict, "S3", pauses, [6, 0.3]))
        for thread in harm:
            thread.result()
        stop.set()
        outcomes = Counter(each for thread in clients for each in thread.result())
        recorded = api.http.get("/v1/evaluations?limit=1").json()["total"]

    print(f"{arguments.faults} faults and {outcomes.total()} jobs in {time.monotonic() - started:.0f} s")
    for name, count in [*sorted(faults.made.items()), *outcomes.most_common()]:
        print(f"{count:6}  {name}")
    if recorded != outcomes.total() or any(name.startswith("WRONG") for name in outcomes):
        sys.exit(f"Failed. The service has {recorded} evaluations on record.")


if __name__ == "__main__":
    main()
