"""Full-size models. The published ones need huggingface_hub, torch and transformers, and a download."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import genscore
from genscore.child import mec
from genscore.child.graph import wire
from tests.support.graphs import Builder, load

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("file", ["model.onnx", "model_quantized.onnx"])
def test_minilm(file):
    hub = pytest.importorskip("huggingface_hub")
    capacity = mec.count(load(Path(hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))), "leaves")
    width, inner, blocks = 384, 1536, 6
    bits = (30522 + 512 + 2) * width + blocks * (4 * (width + 1) * width + (width + 1) * inner + (inner + 1) * width)
    layer_norms = (2 * blocks + 1) * 2 * width
    assert (capacity.mec_bits, capacity.parameters, capacity.basis) == (bits, bits + layer_norms, "extended")


@pytest.mark.filterwarnings("ignore")
def test_resnet_50(tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    network = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    torch.onnx.export(network, (torch.zeros(1, 3, 224, 224),), tmp_path / "model.onnx", dynamo=False)
    scales = sum(module.num_features for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d))
    capacity = mec.count(load(tmp_path / "model.onnx"), "leaves")
    assert (capacity.mec_bits, capacity.basis) == (network.num_parameters() - scales, "extended")


def test_a_model_over_2_gb_is_counted_and_scored(tmp_path):
    """An embedding whose last rows, past the 2 GB mark, say class 1. The rest is a hole in the file."""
    rows, width, graph, data = 550_000, 1024, tmp_path / "model.onnx", tmp_path / "weights.bin"
    np.memmap(data, np.float32, "w+", shape=(rows, width))[-10:] = 1
    g = Builder(1, element=onnx.TensorProto.INT64)
    g.tensors.append(onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, width]))
    wire.refer_to(g.tensors[0], data.name, 0, data.stat().st_size)
    head = np.float32([[0, 1]] * width), np.float32([1, 0])
    onnx.save(g.model(g("Gemm", g("Flatten", g("Gather", "table", "x")), *head)), graph)
    (tmp_path / "holdout.csv").write_text(f"id,label\n0,0\n5,0\n7,1\n{rows - 1},1\n{rows - 2},1\n")
    report = genscore.evaluate(graph, tmp_path / "holdout.csv")
    assert (report.capacity.mec_bits, report.holdout.correct) == (rows * width + 2 * (width + 1), 4)
