"""Race genscore against the alternatives: `python -m benchmarks.speed [RACE ...]` prints a Markdown table."""

import gzip
import json
import os
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import sides, workloads
from benchmarks.races import ROUNDS, faster, medians, row, within
from benchmarks.serving import briefs, history, small_jobs
from genscore.sandbox import cpu_name, usable_cores
from tests.support.service import Service

WEIGHTS = workloads.dense_weights([20, 64, 64, 2])
METRICS = ("roc_auc", "average_precision", "log_loss")


def saved(path, content):
    path.write_bytes(content)
    return path


def parquet(folder, rows, weights=WEIGHTS):
    """The file, and its last million features and labels."""
    path, parts = folder / f"{rows}.parquet", [(min(rows, 10**6), seed) for seed in range(max(1, rows // 10**6))]
    with pq.ParquetWriter(path, workloads.as_table(*workloads.rows_for(weights, 1)).schema) as writer:
        for size, seed in parts:
            x, labels = workloads.rows_for(weights, size, seed)
            writer.write_table(workloads.as_table(x, labels))
    return path, x, labels


def csv(service, folder):
    model, holdout = saved(folder / "mlp.onnx", workloads.mlp(WEIGHTS)), folder / "holdout.csv"
    for rows, target in ((10_000, 10), (1_000_000, 2.5)):
        pyarrow.csv.write_csv(workloads.as_table(*workloads.rows_for(WEIGHTS, rows)), holdout)
        ours, peer = sides.ours(service, model, holdout, metrics=METRICS), sides.fresh_script(model, holdout)
        faster(f"MLP, {rows:,}-row CSV, uploaded", "a fresh script", ours, peer, target)
    ours = sides.ours(service, model, sides.store(service, holdout), metrics=METRICS)
    faster(f"MLP, {rows:,}-row CSV, stored and used before", "a fresh script", ours, peer, 5)


def forest(service, folder):
    holdout, x, labels = parquet(folder, 10**6)
    sides.timed(sides.PEER_PYTHON, sides.PEERS / "forest.py", holdout, folder)
    ours = sides.ours(service, folder / "forest.onnx", sides.store(service, holdout))
    peer = sides.bare_loop(folder / "bare_forest.onnx", x, labels, [1024, 4096, 16384, 65536])
    within("Forest with ZipMap, stored 1,000,000-row Parquet", "bare onnxruntime", *medians(ours, peer), 1.25)


def resnet(service, folder):
    model, (files, x) = saved(folder / "resnet.onnx", workloads.resnet(18)), workloads.jpegs(500)
    labels = workloads.noisy(sides.bare_predictor(model, 8)(x), 1000, np.random.default_rng(0))
    np.savez(folder / "images.npz", x=x, y=labels)
    workloads.write_class_folders(folder / "images.zip", files, labels)
    peer = sides.bare_loop(model, x, labels, [1, 4, 16, 50])
    from_arrays = sides.ours(service, model, sides.store(service, folder / "images.npz"))
    from_files = sides.ours(service, model, sides.store(service, folder / "images.zip"), "divide_by=255")
    *mine, theirs = medians(from_arrays, from_files, peer)
    for kind, seconds in zip(("npz", "JPEG files"), mine, strict=True):
        within(f"ResNet-18, 500 stored images as {kind}", "bare onnxruntime", seconds, theirs, 1.1)


def batch_of_one(service, folder):
    model, (holdout, x, labels) = saved(folder / "one.onnx", workloads.mlp(WEIGHTS, 1)), parquet(folder, 200_000)
    ours, peer = sides.ours(service, model, sides.store(service, holdout)), sides.bare_loop(model, x, labels, [1])
    faster("MLP exported with batch 1, 200,000 stored rows", "a row-by-row loop", ours, peer, 5)


def policy(service, folder):
    model, champion = (saved(folder / name, workloads.mlp(WEIGHTS)) for name in ("mlp.onnx", "champion.onnx"))
    for rows, rounds in ((2_000, 60), (10**6, 15)):
        files = [
            f"holdout={sides.store(service, parquet(folder, rows)[0])}",
            f"baseline={sides.store(service, champion)}",
        ]
        form = [*files, "require=accuracy>=0.8", "require=accuracy>=baseline-0.01", "baseline_options={}"]
        sides.curl(service, "/v1/policies/race", form, "-XPUT")
        racers = sides.gate(service, "/v1/policies/race/gate", model), sides.gate(service, "/v1/gate", model, *form)
        within(f"A policy's gate, {rows:,} rows", "/v1/gate", *medians(*racers, rounds=rounds), 1.1)


def champion(service, folder):
    weights = workloads.dense_weights([20, 1024, 1024, 2])
    model, baseline = (saved(folder / name, workloads.mlp(weights)) for name in ("mlp.onnx", "champion.onnx"))
    alone = [f"holdout={sides.store(service, parquet(folder, 200_000, weights)[0])}", "max_error=0.2"]
    compared = [*alone, f"baseline={sides.store(service, baseline)}", "max_error_increase=0.01"]
    racers = (sides.gate(service, "/v1/gate", model, *form) for form in (compared, alone))
    within("A gate against an unchanged champion, 200,000 stored rows", "no baseline", *medians(*racers), 1.2)


def shards(service, folder):
    model, holdout = saved(folder / "mlp.onnx", workloads.mlp(WEIGHTS)), folder / "holdout.csv"
    pyarrow.csv.write_csv(workloads.as_table(*workloads.rows_for(WEIGHTS, 10**6)), holdout)
    packed = saved(folder / "holdout.csv.gz", gzip.compress(holdout.read_bytes(), 1))
    with Service(folder / "cutting", shard_seconds=1) as cutting:
        seconds = medians(sides.ours(cutting, model, packed), sides.ours(service, model, packed))
        cuts = len(cutting.logged("Job advanced")) // (ROUNDS + 1) - 1
    within(f"A gzipped 1,000,000-row CSV in {cuts} shards", "one pass", *seconds, 2)


def scaling(service, folder):
    model = saved(folder / "mlp.onnx", workloads.mlp(WEIGHTS))
    runs = [sides.ours(service, model, sides.store(service, parquet(folder, rows)[0])) for rows in (10**7, 10**6)]
    large, small = np.median([[run()[0] for run in runs] for _ in range(ROUNDS)], axis=0)
    work, against, ratio = "MLP, stored 10,000,000-row Parquet", "1,000,000 rows", large / small
    row(work, against, f"{large:.3f} s, {small:.3f} s", f"{ratio:.1f} times the time", 11, ratio <= 11)
    large, small = (sides.with_peak_memory(service, run)[1] for run in runs)
    per_row = (large - small) / (9 * 10**6)
    row(
        work,
        against,
        f"{large / 1e6:.0f} MB, {small / 1e6:.0f} MB",
        f"{per_row:.0f} bytes more per row",
        32,
        per_row <= 32,
    )


def large(service, folder):
    weights = workloads.dense_weights([1000, 15_000, 15_000, 1000])
    model, (x, labels) = saved(folder / "large.onnx", workloads.mlp(weights)), workloads.rows_for(weights, 2000)
    np.savez(folder / "large.npz", x=x, y=labels)
    (_, report), peak = sides.with_peak_memory(service, lambda: sides.post(service, model, folder / "large.npz"))
    size = model.stat().st_size
    work = f"A 1 GB model with 1,000 classes (its report: {len(json.dumps(report)) / 1e3:.0f} KB)"
    figures = f"{peak / 1e6:.0f} MB, {size / 1e6:.0f} MB"
    row(work, "the model's size", figures, f"{peak / size:.1f} times at the peak", 2.5, peak < 2.5 * size)


RACES = {
    race.__name__: race
    for race in (
        small_jobs,
        csv,
        forest,
        resnet,
        batch_of_one,
        champion,
        policy,
        shards,
        history,
        briefs,
        scaling,
        large,
    )
}

if __name__ == "__main__":
    print(f"{cpu_name()}, {usable_cores()} cores; medians of {ROUNDS} rounds.\n")
    print("| Work | Against | Ours, theirs | Result | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or RACES:
        with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as running:
            RACES[name](running, Path(scratch))
