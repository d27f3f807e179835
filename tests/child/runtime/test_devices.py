"""device=cuda. The tests marked gpu need onnxruntime-gpu and a GPU."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from benchmarks.workloads import resnet
from genscore.child.runtime import cuda
from genscore.child.runtime.session import CPU, Session, start_cuda
from genscore.errors import GenscoreError, UnavailableError
from tests.support.samples import model
from tests.support.scoring import codes, graph, node, npz, passing_on, refused, score


def test_cuda_is_refused_or_used_but_never_replaced_by_the_cpu():
    if cuda.PROVIDER in onnxruntime.get_available_providers():
        pytest.skip("needs the build for the CPU")
    for start in (start_cuda, lambda: Session(onnx.load_from_string(passing_on(2)), Path(), "cuda")):
        with pytest.raises(
            GenscoreError, match="device is cuda, but the installed onnxruntime is the build for the CPU"
        ):
            start()


def test_operators_on_the_cpu_are_listed_by_onnxruntime(monkeypatch):
    """With the CPU's provider in the place of CUDA's, every operator is left to the CPU."""
    monkeypatch.setattr(cuda, "PROVIDER", CPU)
    monkeypatch.setattr(cuda, "SETTINGS", {})
    tanh = onnx.load_from_string(model([node("Tanh", ["x"], ["y"])], 2, {}))
    assert Session(tanh, Path(), "cuda").left_to_the_cpu == {"Tanh"}
    start_cuda()


@pytest.mark.parametrize(
    "message",
    [
        "CUDA failure 2: out of memory ; GPU=0 ; hostname=a",
        "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size 822083584",
        "CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED ; GPU=0",
    ],
)
def test_a_full_gpu_is_told_from_other_failures(message):
    cuda.refuse_a_full_gpu(RuntimeError("CUDA failure 209: no kernel image is available"))
    with pytest.raises(GenscoreError, match="GPU's free memory"):
        cuda.refuse_a_full_gpu(RuntimeError(message))


def test_a_gpu_that_is_full_at_the_start_is_an_outage():
    with pytest.raises(GenscoreError) as met:
        cuda.refuse_a_full_gpu(RuntimeError("CUDA failure 2: out of memory ; GPU=0 ; hostname=a"))
    refusal = cuda.why_it_did_not_start(met.value)
    assert (type(refusal), refusal.problem.fields) == (UnavailableError, [])


@pytest.mark.parametrize(
    ("present", "words"),
    [(["driver"], "nvidia-modprobe"), (["driver", "uvm"], "failure 999"), ([], "failure 999")],
    ids=["no device for unified memory", "all there", "no driver"],
)
def test_a_missing_device_file_is_named(tmp_path, monkeypatch, present, words):
    monkeypatch.setattr(cuda, "_DRIVER", tmp_path / "driver")
    monkeypatch.setattr(cuda, "_UNIFIED_MEMORY", tmp_path / "uvm")
    for name in present:
        (tmp_path / name).touch()
    assert words in str(cuda.why_it_did_not_start(GenscoreError("model_unsupported", "CUDA failure 999.", "")))


@pytest.mark.gpu
def test_a_gpu_gives_the_answers_of_the_cpu_but_for_near_ties():
    network, x = resnet(50), np.random.default_rng(0).random((256, 3, 224, 224), "f4")
    (scores,) = onnxruntime.InferenceSession(network, providers=[CPU]).run(None, {"x": x})
    second, best = np.sort(scores)[:, -2:].T
    clear = best - second > 1e-4 * np.abs(best)
    report = score(network, npz(x=x[clear], y=scores.argmax(axis=1)[clear]), device="cuda")
    assert (report.holdout.correct, report.runtime.device) == (clear.sum(), "cuda")
    assert (report.interpretation.batch_size, "partly_on_cpu" in codes(report)) == (64, False)


@pytest.mark.gpu
def test_products_keep_all_bits_of_float32():
    """TF32 would round 1 + 2**-16 to 1."""
    x, weights = np.full((256, 256), 1 + 2**-16, "f4"), np.eye(256, dtype="f4")
    session = Session(
        onnx.load_from_string(model([node("MatMul", ["x", "w"], ["y"])], 256, {"w": weights})), Path(), "cuda"
    )
    assert np.array_equal(session.run(["y"], {"x": x})[0], x)


@pytest.mark.gpu
def test_operators_that_stay_on_the_cpu_are_named():
    scaler = node("Scaler", ["x"], ["y"], domain="ai.onnx.ml", offset=[0.0], scale=[2.0])
    scaling = graph([scaler], {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])})
    assert "partly_on_cpu" in codes(score(scaling, npz(x=np.eye(2), y=[0, 1]), device="cuda"))


@pytest.mark.gpu
def test_a_model_too_large_for_the_gpu_is_refused():
    nodes = [node("Tile", ["x", "times"], ["wide"]), node("ReduceMax", ["wide"], ["y"], axes=[1])]
    huge = graph(nodes, {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 1])}, {"times": [1, 10**11]})
    assert "GPU" in refused("limit_exceeded", huge, npz(x=np.eye(2), y=[0, 1]), device="cuda")
