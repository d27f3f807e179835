"""Show that reading takes linear time in a long first row and in blank lines.

python -m benchmarks.reading [MEGABYTES...]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from genscore.child.datasets import DataOptions, open_dataset
from genscore.child.feeding.batches import Selection, batch_chunks
from genscore.child.feeding.casting import Tensor
from genscore.files import local_file
from genscore_schemas.options import Options

HEADER, ROW = b"a,note,label\n", b"1,,0\n"
RECORD = b'{"a": 1, "label": 0}\n'
FILES = {
    "a long first row": lambda size: HEADER + b"1," + b"x" * size + b",0\n" + ROW,
    "a long first row in quotes": lambda size: HEADER + b'1,"' + b"x, " * (size // 3) + b'",0\n' + ROW,
    "a long first record": lambda size: b'{"a": 1, "note": "' + b"x" * size + b'", "label": 0}\n' + RECORD,
    "empty lines": lambda size: HEADER + ROW + b"\n" * size + ROW,
    "rows of empty cells": lambda size: HEADER + ROW + b",,\n" * (size // 3) + ROW,
    "a row after each MB of blanks": lambda size: HEADER + (ROW + b" \n" * 2**19) * (size // 2**20),
    "empty lines between records": lambda size: (RECORD + b"\n" * 2**20) * (size // 2**20),
}


def seconds_to_read(path):
    file = local_file(path)
    started = time.perf_counter()
    with open_dataset(file, DataOptions.of(Options(features=["a"])), "holdout") as dataset:
        features = Tensor(tuple(dataset.features), np.dtype("f4"))
        for chunk in batch_chunks(dataset, Selection((features,), numeric_label=False)):
            chunk()
    return time.perf_counter() - started


def main(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "holdout"
        for name, content in FILES.items():
            timings = []
            for size in megabytes:
                path.write_bytes(content(size * 2**20))
                timings.append(f"{size} MB: {seconds_to_read(path):.2f} s")
            print(f"{name:32}{', '.join(timings)}")


if __name__ == "__main__":
    pa.array([])  # its first call imports pandas, which the sandbox does without
    main([int(argument) for argument in sys.argv[1:]] or [6, 60])
