"""Make each dimension of a request ten times as large, and check that its cost keeps pace: python -m benchmarks.growth

Each size gets a new service, so that no memory that an earlier request freed can hide this one's.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from onnx import helper
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.cost import measured
from tests.support.formats import TABLE_WRITERS, picture, saved, zipped
from tests.support.samples import model, sign_of, table
from tests.support.scoring import csv, graph, node, npz, passing_on
from tests.support.service import Service

MOST_GROWTH = 12
LEAST_MB = 10
"""Less than this cannot be told from the allocator's noise, so growth is counted from here."""
RANDOM = np.random.default_rng(0)


def names(count):
    return [f"column_{number:06}" for number in range(count)]


def linear(inputs, outputs=2):
    return model([node("MatMul", ["x", "w"], ["y"])], inputs, {"w": RANDOM.normal(size=(inputs, outputs)).astype("f4")})


def frame(columns, rows):
    return pd.DataFrame(RANDOM.integers(9, size=(rows, columns)), columns=names(columns)).assign(
        label=np.arange(rows) % 2
    )


def wide(columns, kind="csv", rows=20):
    return {"model": linear(columns), "holdout": TABLE_WRITERS[kind](frame(columns, rows))}


def features_beside_ignore(columns):
    chosen, ignored = names(2 * columns)[::2], names(2 * columns)[1::2]
    return wide(2 * columns) | {"model": linear(columns), "features": json.dumps(chosen), "ignore": json.dumps(ignored)}


def text_columns(columns):
    cells = dict.fromkeys(names(columns), ("ab", "cd") * 10)
    return {
        "model": sign_of(0),
        "holdout": csv(a=range(20), b=range(20), **cells, label=[0, 1] * 10),
        "features": ["a", "b"],
    }


def long(rows, kind="csv"):
    return {"model": linear(2), "holdout": TABLE_WRITERS[kind](frame(2, rows))}


def many_classes(count):
    holdout = csv(a=RANDOM.normal(size=200), b=RANDOM.normal(size=200), label=RANDOM.choice(names(count), 200))
    return {"model": linear(2, count), "holdout": holdout, "classes": json.dumps(names(count))}


def label_columns(count, task):
    labels = dict(zip(names(count), RANDOM.integers(2, size=(count, 50)), strict=True))
    holdout = csv(a=range(50), b=range(50), **labels)
    return {"model": linear(2, count), "holdout": holdout, "labels": json.dumps(names(count)), "task": task}


def sliced(values, columns=10):
    cells = {name: [f"v{value}" for value in RANDOM.permutation(5000) % values] for name in names(columns)}
    holdout = csv(a=RANDOM.normal(size=5000), b=RANDOM.normal(size=5000), **cells, label=RANDOM.integers(50, size=5000))
    return {"model": linear(2, 50), "holdout": holdout, "slice_by": names(columns)}


def classes_in_slices(count, columns=1):
    return sliced(100, columns) | {"require": [f"recall[{label}]>=0.01 in each slice" for label in range(count)]}


def groups(count):
    return {"model": sign_of(0), "holdout": table(2 * count, site=lambda row: f"s{row // 2}"), "group": "site"}


def weak_slices(columns):
    return wide(columns, rows=2000) | {"find_slices": "true"}


def many_sheets(count):
    book = openpyxl.Workbook()
    for row in [["a", "b", "label"], [1, 0, 1], [-1, 0, 0]]:
        book.active.append(row)
    for number in range(1, count):
        book.create_sheet(f"notes {number}").append(["Read me"])
    return {"model": sign_of(0), "holdout": saved(book.save)}


def many_parts(count):
    part = TABLE_WRITERS["parquet"](frame(2, 10))
    return {"model": linear(2), "holdout": zipped({f"part-{number:05}.parquet": part for number in range(count)})}


def many_arrays(count):
    return {"model": linear(count), "holdout": npz(**dict.fromkeys(names(count), np.arange(20.0)), y=np.arange(20) % 2)}


def pictures(count, depth=0):
    content = picture(np.uint8([[0, 255]]))
    files = {f"{'in/' * depth}{number % 2}/{number}.png": content for number in range(count)}
    flat = graph([node("Flatten", ["x"], ["y"])], {"x": ("f4", ["N", 1, 1, 2])}, {"y": ("f4", ["N", 2])})
    return {"model": flat, "holdout": zipped(files), "divide_by": 255}


def chain_of(nodes):
    steps = [node("Identity", ["x"], ["v0"]), *(node("Tanh", [f"v{at}"], [f"v{at + 1}"]) for at in range(nodes))]
    return {"model": model([*steps, node("Identity", [f"v{nodes}"], ["y"])], 2, {}), "holdout": table(20)}


def many_inputs(count):
    nodes = [helper.make_node("Concat", names(count), ["x"], axis=1), node("MatMul", ["x", "w"], ["y"])]
    inputs, weights = dict.fromkeys(names(count), ("f4", ["N", 1])), {"w": RANDOM.normal(size=(count, 2)).astype("f4")}
    return wide(count) | {"model": graph(nodes, inputs, {"y": ("f4", ["N", 2])}, weights)}


def texts(words, columns):
    tokenizer = Tokenizer(models.WordLevel({"[PAD]": 0, "no": 1, "yes": 2}, unk_token="[PAD]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    nodes = [node("Gather", ["table", "input_ids"], ["each"]), node("ReduceSum", ["each", "one"], ["y"], keepdims=0)]
    constants = {"table": np.float32([[0, 0], [1, 0], [0, 1]]), "one": [1]}
    summing = graph(nodes, {"input_ids": ("i8", ["N", "tokens"])}, {"y": ("f4", ["N", 2])}, constants)
    cells = dict.fromkeys(names(columns), ["no " * words, "yes " * words] * 100)
    files = [("model.onnx", summing), ("tokenizer.json", tokenizer.to_str().encode())]
    return {"model": files, "holdout": csv(**cells, label=[0, 1] * 100), "text": names(columns), "max_length": 128}


DIMENSIONS = {
    **{f"rows of {kind}": (size, partial(long, kind=kind)) for kind, size in [("csv", 10**5), ("xlsx", 5000)]},
    **{f"columns of {kind}": (2000, partial(wide, kind=kind)) for kind in ("csv", "parquet", "jsonl")},
    "columns of xlsx": (1500, partial(wide, kind="xlsx")),
    "columns of text": (2000, text_columns),
    "features beside ignore": (2000, features_beside_ignore),
    "classes": (2000, many_classes),
    "tags": (500, partial(label_columns, task="multilabel")),
    "targets": (500, partial(label_columns, task="regression")),
    "slices in each of ten columns": (25, sliced),
    "classes named in each slice": (5, classes_in_slices),
    "groups": (10_000, groups),
    "columns to search for slices": (50, weak_slices),
    "sheets": (100, many_sheets),
    "parts of a table": (200, many_parts),
    "arrays of an npz file": (200, many_arrays),
    "pictures": (2000, pictures),
    "folders around the pictures": (5, partial(pictures, 2000)),
    "nodes": (2000, chain_of),
    "inputs": (200, many_inputs),
    "words of a text": (500, partial(texts, columns=1)),
    "words of a pair of texts": (500, partial(texts, columns=2)),
}


def cost_of(fields):
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), shard_seconds=3600) as service:
        service.evaluation(model=passing_on(2), holdout=table(50))
        _, cost = measured(service, partial(service.evaluation, **fields))
    return cost.cpu_seconds, max(LEAST_MB, cost.api_mb + cost.job_mb)


def main(words):
    failed = []
    for name, (usual, make) in DIMENSIONS.items():
        if words and not any(word in name for word in words):
            continue
        (seconds, megabytes), (more_seconds, more_megabytes) = cost_of(make(usual)), cost_of(make(10 * usual))
        growth = more_seconds / seconds, more_megabytes / megabytes
        print(
            f"{10 * usual:>9,} {name:32}{more_seconds:6.2f} CPU s, {growth[0]:4.1f} times"
            f"{more_megabytes:6.0f} MB, {growth[1]:4.1f} times",
            flush=True,
        )
        if max(growth) > MOST_GROWTH:
            failed.append(name)
    sys.exit(f"Failed: {'; '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
