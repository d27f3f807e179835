"""What tells two exports of one network apart, and G on the distinct training points."""

import numpy as np
import pytest

from tests.support.samples import sign_of, table
from tests.support.scoring import graph, node, score

WEIGHTS = np.arange(-64, 64).reshape(2, 64)


def network(*nodes, **constants):
    nodes = [*nodes, node("MatMul", ["x", "w"], ["z"]), node("Add", ["z", "b"], ["y"])]
    return graph(
        nodes, {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 64])}, {"b": np.linspace(2, 3, 64, dtype="f4"), **constants}
    )


FLOATS = network(w=WEIGHTS.astype("f4"))
QUANTISED = network(node("DequantizeLinear", ["q", "scale"], ["w"]), q=WEIGHTS.astype("i1"), scale=np.float32(1))
HALVES = network(node("Cast", ["half"], ["w"], to=1), half=WEIGHTS.astype("f2"))


@pytest.mark.parametrize(("model", "kind"), [(QUANTISED, "int8"), (HALVES, "float16")], ids=["int8", "float16"])
def test_a_smaller_export_has_the_same_capacity_and_passes_max_bytes(model, kind):
    report = score(model, table(50), baseline=FLOATS, max_bytes=len(model))
    assert report.capacity.mec_bits == report.baseline.mec_bits
    assert report.model.weight_types == pytest.approx({kind: 2 / 3, "float32": 1 / 3})
    assert (report.baseline.weight_types, report.gate.verdict) == ({"float32": 1}, "pass")
    assert score(FLOATS, table(50), max_bytes=len(FLOATS) - 1).gate.verdict == "fail"


def test_neither_copies_nor_the_holdout_raise_g_on_the_training_set():
    train = table(900, range(90))
    copied = train + train.partition(b"\n")[2]
    reports = [score(sign_of(0), table(rows, start=10**6), train=each) for rows, each in ((100, train), (1000, copied))]
    assert [report.train.g for report in reports] == [810 / 3] * 2
