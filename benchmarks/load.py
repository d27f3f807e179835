"""Many clients at once, to show that the service answers each rightly and does not grow: python -m benchmarks.load"""

import argparse
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from tests.support.samples import sign_of, table
from tests.support.service import Service

ROWS = 100
MODEL = sign_of(0)
# Pools of threads and connections fill up as chance has it, so a little growth is no leak.
ALLOWED_GROWTH = {"memory (MB)": 20, "open files": 10, "processes": 0}


def timed_evaluation(service, number):
    """Its seconds, or None if the answer is an error or wrong. Each has a holdout of its own."""
    wrong = number % ROWS
    holdout = table(ROWS, range(wrong), start=number + 1)
    try:
        response = service.post("/v1/evaluations", {"Connection": "close"}, model=MODEL, holdout=holdout)
    except httpx.TransportError:
        return None
    right = response.status_code == 201 and response.json()["report"]["holdout"]["correct"] == ROWS - wrong
    return response.elapsed.total_seconds() if right else None


def send(service, clients, numbers):
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(lambda number: timed_evaluation(service, number), numbers))


def footprint(service):
    time.sleep(2)  # the last children are still ending
    server = psutil.Process(service.process.pid)
    processes = [server, *server.children(recursive=True)]
    return {
        "memory (MB)": round(sum(process.memory_info().rss for process in processes) / 2**20),
        "open files": sum(process.num_fds() for process in processes),
        "processes": len(processes),
    }


def idle_cpu_share(service, seconds=10):
    server = psutil.Process(service.process.pid)
    return server.cpu_percent(seconds) / 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--evaluations", type=int, default=2000)
    arguments = parser.parse_args()
    count, warm_up = arguments.evaluations, 10 * arguments.clients

    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        errors = send(service, arguments.clients, range(count, count + warm_up)).count(None)
        before, started = footprint(service), time.monotonic()
        answers = send(service, arguments.clients, range(count))
        seconds, after, idle = time.monotonic() - started, footprint(service), idle_cpu_share(service)

    errors += answers.count(None)
    percentiles = statistics.quantiles(filter(None, answers), n=100)
    print(f"{count:,} evaluations from {arguments.clients} clients: {count / seconds:.1f} a second, {errors} errors")
    print(f"seconds to an answer: median {percentiles[49]:.2f}, 99th percentile {percentiles[98]:.2f}")
    for name in before:
        print(f"{name}: {before[name]} after the warm-up, {after[name]} at the end")
    print(f"idle afterwards: {idle:.1%} of a core")
    grown = [name for name, allowed in ALLOWED_GROWTH.items() if after[name] - before[name] > allowed]
    sys.exit(f"Failed: {errors} errors; grown: {', '.join(grown) or 'nothing'}." if errors or grown else 0)


if __name__ == "__main__":
    main()
