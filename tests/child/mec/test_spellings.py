"""MEC belongs to the function: any directed graph of dense layers counts the same however it is written."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper

from tests.support.graphs import Builder, capacity_of

SCALE, ZERO = np.float32(0.1), np.int8(0)


def quantised(g, x, k, u):
    weights = g("DequantizeLinear", g.learned(k, u, dtype=np.int8), SCALE, ZERO)
    x = g("DequantizeLinear", g("QuantizeLinear", x, SCALE, ZERO), SCALE, ZERO)
    return g("Gemm", x, weights, g("DequantizeLinear", g.learned(u, dtype=np.int32), SCALE))


def local_function(g, x, k, u):
    body = [helper.make_node("Gemm", ["a", "w", "b"], ["z"])]
    g.functions[:] = [
        helper.make_function("custom", "Dense", ["a", "w", "b"], ["z"], body, [helper.make_opsetid("", 20)])
    ]
    return g("custom.Dense", x, g.learned(k, u), g.learned(u))


def on_a_middle_axis(g, x, k, u):
    product = g("MatMul", g("Unsqueeze", x, np.int64([1])), g.learned(k, u))
    return g("Flatten", g("Add", product, g.learned(u)))


def convolution_of_one_position(g, x, k, u):
    return g("Flatten", g("Conv", g("Reshape", x, np.int64([-1, k, 1, 1])), g.learned(u, k, 1, 1), g.learned(u)))


def convolution_as_wide_as_its_input(g, x, k, u):
    sums = g("Conv", g("Reshape", x, np.int64([-1, 1, k])), g.learned(u, 1, k))
    return g("Flatten", g("Add", sums, g.learned(u, 1)))


def half(g, *shape):
    return g("Cast", g.learned(*shape, dtype=np.float16), to=TensorProto.FLOAT)


LAYERS = [
    lambda g, x, k, u: g("Gemm", x, g.learned(u, k), g.learned(u), transB=1),
    lambda g, x, k, u: g("Add", g.learned(1, u), g("MatMul", x, g("Transpose", g.learned(u, k)))),
    lambda g, x, k, u: g("Add", g("Transpose", g("MatMul", g.learned(u, k), g("Transpose", x))), g.learned(u)),
    lambda g, x, k, u: g("Add", g("Einsum", x, g.learned(u, k), equation="bi,oi->bo"), g.learned(u)),
    lambda g, x, k, u: g("BatchNormalization", g("MatMul", x, g.learned(k, u)), *(g.learned(u) for _ in range(4))),
    lambda g, x, k, u: g("Gemm", x, half(g, k, u), half(g, u)),
    lambda g, x, k, u: g("com.microsoft.FusedGemm", x, g.learned(k, u), g.learned(u), activation="Relu"),
    lambda g, x, k, u: g(
        "com.microsoft.DynamicQuantizeMatMul", x, g.learned(k, u, dtype=np.int8), SCALE, ZERO, g.learned(u)
    ),
    quantised,
    local_function,
    on_a_middle_axis,
    convolution_of_one_position,
    convolution_as_wide_as_its_input,
]
ACTIVATIONS = [
    lambda g, x, u: g("Tanh", x),
    lambda g, x, u: g("Mul", x, g("Sigmoid", x)),
    lambda g, x, u: g("PRelu", x, g.learned(u)),
    lambda g, x, u: g("LayerNormalization", x, g.learned(u), g.learned(u)),
]


@settings(max_examples=150)
@given(st.data(), st.integers(1, 6), st.lists(st.integers(1, 6), min_size=1, max_size=6), st.sampled_from(["N", 1, 4]))
def test_random_networks_match_the_arithmetic(tmp_path_factory, data, width, layers, batch):
    g, expected = Builder(width, batch=batch), 0
    tensors = [("x", width, width, 0)]
    for units in layers:
        sources = [*data.draw(st.sets(st.sampled_from(tensors[:-1] or tensors))) - {tensors[-1]}, tensors[-1]]
        names, *counts = zip(*sorted(sources), strict=True)
        inputs, reals, bits = map(sum, counts)
        expected += min((inputs + 1) * units, reals * units + bits + units)
        sums = data.draw(st.sampled_from(LAYERS))(g, g("Concat", *names, axis=1), inputs, units)
        result = data.draw(st.sampled_from(ACTIVATIONS))(g, sums, units)
        tensors.append((result, units, 0, units if reals else min(units, bits)))
    g.dense("x", width, 5)  # reaches no output
    capacity = capacity_of(g.model(tensors[-1][0]), tmp_path_factory.getbasetemp())
    assert (capacity.mec_bits, capacity.basis) == (expected, "published")
