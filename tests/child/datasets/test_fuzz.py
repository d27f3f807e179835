"""A damaged file is read or refused; nothing else may be raised."""

import os
import random

import numpy as np
import pandas as pd
import pytest

from genscore.errors import GenscoreError
from tests.support.formats import TABLE_WRITERS, npz, picture, zipped
from tests.support.mutating import mutated, mutated_inside

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
FRAME = pd.DataFrame({"a": [0.5, None, 3], "b": [1, 2, 3], "label": ["x", 'y, "z"', "é"]})
EYE = picture(np.eye(4, dtype=np.uint8))
OTHER_PICTURES = {
    name: picture(np.eye(4, dtype=np.uint8), kind)
    for name, kind in [("1.webp", "WEBP"), ("2.tif", "TIFF"), ("3.bmp", "BMP")]
}
SEEDS = {
    **{name: write(FRAME) for name, write in TABLE_WRITERS.items()},
    "utf-16": FRAME.to_csv(sep=";", decimal=",").encode("utf-16"),
    "lists": TABLE_WRITERS["jsonl"](FRAME.assign(b=[[1, 2]] * 3)),
    "npz": npz(x=np.ones((3, 2), order="F"), y=np.arange(3)),
    "images": zipped({"a/1.png": EYE}),
    "lists as text": TABLE_WRITERS["csv"](FRAME.assign(b=[[1, 2]] * 3)),
    "unquoted": b'a\tnote\tlabel\n1\t2\t0\n3\t"4\t1\n',
    "pictures in a table": TABLE_WRITERS["parquet"](pd.DataFrame({"image": [{"bytes": EYE, "path": "a"}], "label": 0})),
    "listed": zipped({"metadata.csv": "file_name,label\n1.webp,0\n2.tif,1\n3.bmp,1\n", **OTHER_PICTURES}),
}


@pytest.mark.parametrize(
    ("name", "damage"),
    [(name, mutated) for name in SEEDS] + [(name, mutated_inside) for name in ("xlsx", "npz", "images", "listed")],
)
def test_damage_ends_in_a_clean_refusal(read, name, damage):
    chance, refusals = random.Random(name), []
    for _ in range(ROUNDS):
        try:
            read(damage(SEEDS[name], chance), dtype="float32")
        except GenscoreError as error:
            refusals.append(error.problem.detail)
    assert refusals
    assert all("holdout file 'data' " in text and str(read.path) not in text for text in refusals)
