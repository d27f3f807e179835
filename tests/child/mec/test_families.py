"""One small graph for each rule. The expected bits are worked out by hand from docs/capacity.md."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from genscore.errors import GenscoreError
from tests.support.graphs import Builder, capacity_of
from tests.support.scoring import graph

CASES = []


def case(shape, bits, basis):
    return lambda build: CASES.append(pytest.param(build, shape, bits, basis, id=build.__name__))


def body(nodes, inputs=(), tensors=()):
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (*inputs, nodes[-1].output[0])]
    return helper.make_graph(nodes, "body", values[:-1], values[-1:], tensors)


@case([10], 88 + 16 + 11, "published")
def residual(g):
    hidden = g.dense("x", 10, 8)
    return g.dense(g("Add", hidden, g.dense(hidden, 8, 8)), 8, 3)


@case([10], 88 + 16 + 16, "published")
def equal_biases_merged_by_the_exporter(g):
    zeros, x = g.constant(np.zeros(8, np.float32)), "x"
    for inputs in (10, 8, 8):
        x = g("Relu", g("Gemm", x, g.learned(inputs, 8), g("Identity", zeros)))
    return x


@case([10], 80, "extended")
def tied_weights_stored_again_transposed(g):
    weights = g.random.normal(size=(10, 8)).astype(np.float32)
    return g("MatMul", g("Relu", g("MatMul", "x", weights)), weights.T)


@case(["T", 10], 80 + 24, "extended")
def dense_at_each_of_an_unknown_number_of_tokens(g):
    return g("MatMul", g("Relu", g("MatMul", "x", g.learned(10, 8))), g.learned(8, 3))


@case([2, "H", "W"], 76 + 85 + 7, "extended")
def dense_head_on_an_image_of_unknown_size(g):
    flat = g("Reshape", g("Conv", "x", g.learned(4, 2, 3, 3), g.learned(4)), np.int64([-1, 16]))
    return g.dense(g.dense(flat, 16, 5), 5, 2)


@case([2, 9], 2 * 3 * 4 + 3, "extended")
def transposed_convolution_with_batch_norm(g):
    return g("BatchNormalization", g("ConvTranspose", "x", g.learned(2, 3, 4)), *(g.learned(3) for _ in range(4)))


@case([4, 10], 2 * 18 * (10 + 6 + 1), "extended")
def bidirectional_gru(g):
    return g(
        "GRU",
        "x",
        g.learned(2, 18, 10),
        g.learned(2, 18, 6),
        g.learned(2, 36),
        direction="bidirectional",
        hidden_size=6,
    )


@case([4, 8], 32, "extended")
def position_table_and_mask(g):
    return g("Add", g("Add", "x", g.learned(4, 8)), np.triu(np.full((4, 8), -np.inf, np.float32)))


@case([4], 400 + 32 + 216, "extended")
def fused_transformer(g):
    x = g(
        "com.microsoft.EmbedLayerNormalization",
        "x",
        "",
        g.learned(50, 8),
        g.learned(4, 8),
        "",
        g.learned(8),
        g.learned(8),
    )
    attended = g("com.microsoft.Attention", x, g.learned(8, 24), g.learned(24), num_heads=2)
    return g("com.microsoft.SkipLayerNormalization", attended, x, g.learned(8), g.learned(8))


@case([32], 32 * 4 + 4, "published")
def four_bit_weights(g):
    product = g("com.microsoft.MatMulNBits", "x", g.learned(4, 2, 8, dtype=np.int8), g.learned(8), K=32, N=4, bits=4)
    return g("Add", product, g.learned(4))


@case([5], 6, "published")
def unit_spelled_as_a_weighted_sum(g):
    return g("Add", g("ReduceSum", g("Mul", "x", g.learned(5)), np.int64([1])), g.learned(1))


@case([3], 4, "published")
def mirrored_classifier(g):
    return g("Add", g("MatMul", "x", np.float32([[1, -1], [2, -2], [3, -3]])), np.float32([[4, -4]]))


@case([2], 6 + 3, "published")
def mirrored_hidden_units_stay_two(g):
    return g.dense(g("Relu", g("Gemm", "x", np.float32([[1, -1], [-1, 1]]), np.float32([0, 0]))), 2, 1)


@case([3], 4, "published")
def svm_with_a_linear_kernel(g):
    lists = {"support_vectors": [0.5] * 15, "coefficients": [0.5] * 5, "rho": [0.5]}
    return g("ai.onnx.ml.SVMRegressor", "x", kernel_type="LINEAR", n_supports=5, **lists)


@case([3], 20, "extended")
def neighbours_and_their_targets(g):
    nearest = g("ArgMin", g("com.microsoft.CDist", "x", g.learned(20, 3)), axis=1)
    return g("Gather", g.learned(20), nearest)


@case([3], 0, "published")
def nothing_learned(g):
    return g("Softmax", g("Div", g("Sub", "x", g.learned(3)), g.learned(3)))


@case([3], 12 + 2, "estimated")
def custom_operator(g):
    return g("custom.Thing", "x", np.ones((3, 4), np.int64), gains=[0.5, 2.0])


@case([1], 8, "estimated")
def constant_that_widens_the_input(g):
    return g("Mul", "x", g.learned(8))


@case([3], 12 + 12, "estimated")
def branches_with_inner_and_outer_weights(g):
    inner = numpy_helper.from_array(np.ones((3, 4), np.float32), "inner")
    first = body([helper.make_node("MatMul", ["x", "inner"], ["a"])], tensors=[inner])
    second = body([helper.make_node("MatMul", ["x", g.learned(3, 4)], ["b"])])
    return g("If", np.array(True), then_branch=first, else_branch=second)


@pytest.mark.parametrize(("build", "shape", "bits", "basis"), CASES)
def test_family(tmp_path, build, shape, bits, basis):
    g = Builder(*shape)
    capacity = capacity_of(g.model(build(g)), tmp_path)
    assert (capacity.mec_bits, capacity.basis) == (bits, basis)
    assert [finding.code for finding in capacity.findings] == ["capacity_estimated"] * (basis == "estimated")


def test_tree_ensemble_v5_with_a_tree_that_is_one_leaf(tmp_path):
    g = Builder(2)
    true = {"nodes_truenodeids": [1, 1, 3], "nodes_trueleafs": [0, 1, 1]}
    false = {"nodes_falsenodeids": [0, 2, 3], "nodes_falseleafs": [1, 1, 1]}
    model = g.model(g("ai.onnx.ml.TreeEnsemble", "x", tree_roots=[0, 2], **true, **false))
    (layer,) = capacity_of(model, tmp_path).layers
    assert (layer.bits, layer.leaves, layer.depth) == (4, 4, 2)


def test_a_malformed_node_is_refused(tmp_path):
    g = Builder(2)
    with pytest.raises(GenscoreError, match="do not fit its operator"):
        capacity_of(g.model(g("ai.onnx.ml.TreeEnsembleRegressor", "x")), tmp_path)


@pytest.mark.parametrize("shape", [[5, "n", 2], [5, 4, 2], [5, 1, 2], ["steps", "n", 2]])
def test_a_sequence_first_model_counts_the_same_for_any_batch(tmp_path, shape):
    sizes = {"w": (1, 3, 2), "r": (1, 3, 3), "hidden": (3, 4), "head": (4, 2)}
    nodes = [
        helper.make_node("RNN", ["x", "w", "r"], ["", "last"], hidden_size=3),
        helper.make_node("MatMul", ["last", "hidden"], ["h"]),
        helper.make_node("MatMul", ["h", "head"], ["y"]),
    ]
    weights = {name: np.random.default_rng(0).normal(size=size).astype("f4") for name, size in sizes.items()}
    model = onnx.load_from_string(graph(nodes, {"x": ("f4", shape)}, {"y": ("f4", None)}, weights))
    assert [layer.bits for layer in capacity_of(model, tmp_path).layers] == [6 + 9, 3 * 4, 4]
