"""Build small ONNX graphs a node at a time, and count them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from genscore.child import mec
from genscore.child.graph.loading import load_model
from genscore.files import local_file

DOMAINS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1, "custom": 1}


class Builder:
    """A graph with one input, `x`. Arrays given as a node's inputs become initializers."""

    def __init__(self, *shape, batch="N", element=TensorProto.FLOAT):
        self.input = helper.make_tensor_value_info("x", element, [batch, *shape])
        self.nodes, self.tensors, self.functions = [], [], []
        self.random = np.random.default_rng(0)

    def learned(self, *shape, dtype=np.float32):
        return self.constant((self.random.normal(size=shape) * 30).astype(dtype))

    def constant(self, value):
        self.tensors.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.tensors)}"))
        return self.tensors[-1].name

    def __call__(self, op, *inputs, **attributes):
        domain, _, op = op.rpartition(".")
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], domain=domain, **attributes))
        return self.nodes[-1].output[0]

    def dense(self, x, inputs, units):
        return self("Relu", self("Gemm", x, self.learned(inputs, units), self.learned(units)))

    def model(self, output):
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "built", [self.input], outputs, self.tensors)
        opsets = [helper.make_opsetid(*entry) for entry in DOMAINS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=self.functions)


def load(*paths):
    return load_model([local_file(path) for path in paths])


def capacity_of(model, folder, tree_rule="leaves"):
    """Of a ModelProto or its bytes."""
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model)
    return mec.count(load(path), tree_rule)
