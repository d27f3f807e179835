"""`python -m benchmarks.slices [rates] [speed]` prints how often find_slices is right, and what it costs."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import pyarrow.csv

from benchmarks import sides, workloads
from tests.support import planted
from tests.support.service import Service

HOLDOUTS = int(os.environ.get("HOLDOUTS", 100))
ROWS = int(os.environ.get("ROWS", 1_000_000))
ROUNDS = 3


def rates():
    print(f"| Errors in 10,000 rows | Holdouts with a weak slice, of {HOLDOUTS} |\n|---|---|")
    for kind in planted.NOTHING_WEAK:
        print(f"| {kind} | {sum(bool(planted.nothing_weak(kind, seed)) for seed in range(HOLDOUTS))} |", flush=True)
    for where in planted.WEAK_SLICES:
        found = sum(planted.is_found(where, seed) for seed in range(HOLDOUTS))
        print(f"| 15% in 500 rows, 5% elsewhere: {where} | {found} that name it |", flush=True)


def timed(service, files, **options):
    started = time.perf_counter()
    service.evaluation(**files, **options)
    return time.perf_counter() - started


def speed():
    weights = workloads.dense_weights([20, 64, 64, 2])
    print("| Rows of 20 columns | Without | With find_slices | Ratio | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
        model, holdout = service.store(workloads.mlp(weights)), Path(folder, "holdout.csv")
        for rows in (ROWS // 4, ROWS):
            pyarrow.csv.write_csv(workloads.as_table(*workloads.rows_for(weights, rows)), holdout)
            plain = partial(timed, service, {"model": model, "holdout": service.store(holdout.read_bytes())})
            searching = partial(plain, find_slices="true")
            memory = " and ".join(
                f"{sides.with_peak_memory(service, run)[1] / 2**20:.0f} MB" for run in (plain, searching)
            )
            before, after = np.median([(plain(), searching()) for _ in range(ROUNDS)], axis=0)
            print(f"| {rows:,} | {before:.2f} s | {after:.2f} s | {after / before:.2f} | {memory} |", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("rates", "speed"):
        {"rates": rates, "speed": speed}[name]()
