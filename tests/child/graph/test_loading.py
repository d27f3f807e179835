import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from genscore.child.graph import wire
from genscore.child.graph.loading import load_model, weight_files
from genscore.errors import GenscoreError
from genscore.files import local_file
from tests.support import corpus, samples
from tests.support.graphs import Builder, load

GRAPH, WEIGHTS = corpus.case("mlp_dynamo").model


def written(path, content, name=None):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return local_file(path, name)


def refusal(files, code):
    with pytest.raises(GenscoreError) as caught:
        load_model(files)
    assert caught.value.problem.code == code
    return caught.value.problem.detail


def assert_runs_like(model, path, width):
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.model_external_initializers_file_folder_path", str(model.weights_folder))
    feed = {model.proto.graph.input[0].name: np.ones((2, width), np.float32)}
    ours = onnxruntime.InferenceSession(model.proto.SerializeToString(), settings).run(None, feed)
    np.testing.assert_array_equal(ours, onnxruntime.InferenceSession(path).run(None, feed))


def test_files_are_told_apart_by_content_wherever_they_are_stored(tmp_path):
    weights = written(tmp_path / "a" / "1", WEIGHTS.read_bytes(), "export/model.onnx.data")
    assert_runs_like(load_model([weights, written(tmp_path / "b" / "2", GRAPH.read_bytes())]), GRAPH, 64)
    assert weight_files(GRAPH) == ["model.onnx.data"]


@pytest.mark.parametrize("padding", range(1, 5))
def test_large_weights_stay_in_the_file_at_any_alignment(tmp_path, padding):
    proto = onnx.load_from_string(samples.mlp([1000, 1100, 3]))
    proto.doc_string = "x" * padding
    onnx.save(proto, path := tmp_path / "model.onnx")
    model = load(path)
    assert model.proto.ByteSize() < 30_000
    assert weight_files(path) == []
    assert_runs_like(model, path, 1000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (pickle.dumps({"a": 1}), "pickle"),
        (b"PK\x03\x04" + bytes(26) + b"archive/data.pkl", "torch"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x10" + bytes(7) + b'{"w":{}}', "safetensors"),
        (b"\x14\0\0\0ORTM", ".ort"),
        (b"PK\x03\x04" + bytes(40), "zip"),
        (b"PAR1\x15\x04", "Parquet"),
        (samples.table(4), "CSV"),
        (samples.sign_of(0)[:-30], "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_model_is_named(tmp_path, content, cause):
    assert cause in refusal([written(tmp_path / "m", content)], "model_unreadable")


def test_weights_that_are_missing_or_cut_off(tmp_path):
    assert "model.onnx.data" in refusal([local_file(GRAPH)], "model_data_missing")
    short = written(tmp_path / WEIGHTS.name, WEIGHTS.read_bytes()[:-1])
    assert "cut off" in refusal([local_file(GRAPH), short], "model_data_missing")


def test_a_file_too_many_is_refused_unless_it_is_empty(tmp_path):
    graph = written(tmp_path / "a", samples.sign_of(0))
    assert "2 ONNX graphs" in refusal([graph, written(tmp_path / "b", samples.sign_of(1))], "invalid_request")
    assert "'c'" in refusal([graph, written(tmp_path / "c", b"notes")], "invalid_request")
    assert load_model([graph, written(tmp_path / "d", b"")]).opset == 17


@pytest.mark.parametrize("place", ["constant", "sparse", "body", "function"])
def test_no_tensor_can_name_a_file_that_was_not_sent(tmp_path, place):
    (tmp_path / "beside").write_bytes(bytes(8))
    tensor = onnx.TensorProto(name="t", data_type=onnx.TensorProto.FLOAT, dims=[2])
    wire.refer_to(tensor, "beside", 0, 8)
    constant, g = helper.make_node("Constant", [], ["t"], value=tensor), Builder(2)
    g.functions = [helper.make_function("custom", "F", [], ["t"], [constant], [])] * (place == "function")
    attributes = {
        "constant": {"value": tensor},
        "sparse": {"sparse_value": helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.int64([0, 1])), [4])},
        "body": {"body": helper.make_graph([constant], "body", [], [])},
    }
    model = g.model(g("Constant", **attributes.get(place, {})))
    assert "beside" in refusal([written(tmp_path / "m", model.SerializeToString())], "model_data_missing")


@pytest.mark.parametrize(("source", "fault"), [("v1", "cycle"), ("nowhere", "nothing defines")])
def test_a_graph_that_cannot_run(tmp_path, source, fault):
    g = Builder(2)
    model = g.model(g("Relu", g("Add", "x", source)))
    assert fault in refusal([written(tmp_path / "m", model.SerializeToString())], "model_unreadable")


def test_unsorted_nodes_are_sorted(tmp_path):
    g = Builder(2)
    output = g("Relu", g("Neg", "x"))
    g.nodes.reverse()
    model = load_model([written(tmp_path / "m", g.model(output).SerializeToString())])
    assert [node.op_type for node in model.proto.graph.node] == ["Neg", "Relu"]


def calling_leaky_relu(opset):
    g, node = Builder(2), helper.make_node("LeakyRelu", ["i"], ["o"])
    node.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    opsets, defaults = [helper.make_opsetid("", opset)], [helper.make_attribute("slope", 0.5)]
    g.functions = [helper.make_function("custom", "F", ["i"], ["o"], [node], opsets, attribute_protos=defaults)]
    return g.model(g("custom.F", "x")).SerializeToString()


@pytest.mark.parametrize("opset", [20, 16])
def test_an_inlined_function_keeps_its_default_attributes(tmp_path, opset):
    (node,) = load_model([written(tmp_path / "m", calling_leaky_relu(opset))]).proto.graph.node
    assert (node.op_type, node.attribute[0].f) == ("LeakyRelu", 0.5)


def test_a_function_whose_operators_have_since_changed_is_refused(tmp_path):
    assert "opset" in refusal([written(tmp_path / "m", calling_leaky_relu(13))], "model_unsupported")


def test_packed_floats_that_are_cut_off_are_no_model_to_protobuf_or_to_us(tmp_path, monkeypatch):
    monkeypatch.setattr(wire, "LARGE_FILE", 0)
    monkeypatch.setattr(wire, "LARGE_TENSOR", 8)
    content = samples.model([helper.make_node("Identity", ["x"], ["y"])], 2, {"w": np.zeros(9, "u1")})
    as_raw_data, as_floats = b"\x4a\x09" + bytes(9), b"\x22\x09" + bytes(9)
    (tmp_path / "model").write_bytes(content.replace(as_raw_data, as_floats))
    with pytest.raises(DecodeError):
        onnx.load(tmp_path / "model")
    assert wire.parse(tmp_path / "model") is None
