"""An index past either end of its table is refused, on the CPU and on a GPU, which would look up zeros."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genscore.child.runtime import cuda
from genscore.child.runtime.session import CPU, Session
from genscore.errors import GenscoreError
from tests.support.scoring import graph, node, npz, refused, score

ROWS = 5
TABLE = np.arange(ROWS, dtype="f4")[:, None]
CONSTANTS = {
    "table": TABLE,
    "across": TABLE.T,
    "one": [1],
    "two": [2],
    "second": 1,
    "shift": 2,
    "half": np.float32(0.5),
}
WAYS = {
    "as it is": [node("Gather", ["table", "x"], ["y"])],
    "one column": [
        node("Slice", ["x", "one", "two", "one"], ["column"]),
        node("Gather", ["table", "column"], ["y"]),
    ],
    "shifted": [node("Add", ["x", "shift"], ["shifted"]), node("Gather", ["table", "shifted"], ["y"])],
    "clipped": [node("Clip", ["x", "second", "shift"], ["safe"]), node("Gather", ["table", "safe"], ["y"])],
    "along the second axis": [node("Gather", ["across", "x"], ["y"], axis=1)],
    "a transposed table": [node("Transpose", ["across"], ["turned"]), node("Gather", ["turned", "x"], ["y"])],
    "a scaled table": [node("Mul", ["half", "table"], ["scaled"]), node("Gather", ["scaled", "x"], ["y"])],
    "through another table": [
        node("Gather", ["table", "x"], ["looked up"]),
        node("Cast", ["looked up"], ["whole"], to=onnx.TensorProto.INT64),
        node("Add", ["whole", "shift"], ["shifted"]),
        node("Gather", ["table", "shifted"], ["y"]),
    ],
    "elements": [
        node("Gather", ["x", "one"], ["column"], axis=1),
        node("GatherElements", ["table", "column"], ["y"]),
    ],
}


def looking_up(way):
    return graph(WAYS[way], {"x": ("i8", ["N", 2])}, {"y": ("f4", None)}, CONSTANTS)


def fails_in_onnxruntime(model, x):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        onnxruntime.InferenceSession(model, options, providers=[CPU]).run(None, {"x": x})
    except Exception:
        return True
    return False


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("way", WAYS)
@given(st.integers(-ROWS - 3, ROWS + 1), st.integers(-ROWS - 3, ROWS + 1))
def test_just_what_onnxruntime_fails_on_with_a_cpu_is_refused(way, device, first, second):
    model, x = looking_up(way), np.array([[0, 0], [first, second]])
    session = Session(onnx.load_from_string(model), Path(), device)
    if fails_in_onnxruntime(model, x):
        with pytest.raises(GenscoreError, match=f"input 'x' in a table of {ROWS} rows"):
            session.run(["y"], {"x": x})
    else:
        assert session.run(["y"], {"x": x})[0].max() < ROWS


def test_for_a_gpu_the_indices_are_checked_although_the_model_does_not_fail(monkeypatch):
    """The CPU stands in for the GPU, with a model that hides the fault as CUDA does."""
    monkeypatch.setattr(cuda, "PROVIDER", CPU)
    monkeypatch.setattr(cuda, "SETTINGS", {})
    session = Session(onnx.load_from_string(looking_up("as it is")), Path(), "cuda")
    session._session = onnxruntime.InferenceSession(looking_up("clipped"), providers=[CPU])
    assert session.run(["y"], {"x": np.array([[1, -ROWS]])})[0].ravel().tolist() == [1, 1]
    with pytest.raises(GenscoreError, match=f"the index {-ROWS - 1}"):
        session.run(["y"], {"x": np.array([[1, -ROWS - 1]])})


@pytest.mark.parametrize("unseen", [ROWS, -ROWS - 1])
def test_a_category_that_the_embedding_lacks_is_named(unseen):
    nodes = [
        node("Gather", ["x", "second"], ["column"], axis=1),
        node("Cast", ["column"], ["code"], to=onnx.TensorProto.INT64),
        node("Gather", ["table", "code"], ["y"]),
    ]
    model = graph(nodes, {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 1])}, CONSTANTS)
    x = np.float32([[99, code] for code in [*range(ROWS)] * 200])
    assert score(model, npz(x=x, y=x[:, 1]), tolerance=0.1).holdout.correct == len(x)
    x[-1, 1] = unseen
    assert f"the index {unseen}" in refused("inference_failed", model, npz(x=x, y=x[:, 1]), tolerance=0.1)
