"""The places where a graph looks up its inputs' values in a table, such as an embedding."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper

from genscore.child.graph.shapes import ELEMENTWISE
from genscore.child.graph.traversal import attribute_of, weight_names

_MAKE_INDICES = {
    *ELEMENTWISE,
    *("Constant", "ConstantOfShape", "Range", "Shape", "Size", "DequantizeLinear"),
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Pad"),
    *("Slice", "Split", "Concat", "Gather", "GatherElements", "ArrayFeatureExtractor"),
    *("CumSum", "ReduceSum", "ReduceMin", "ReduceMax", "LabelEncoder", "CategoryMapper", "Imputer", "Scaler"),
}
"""What may lie between an input and an index. An index that a layer computes is the model's own affair."""
_AXIS_ATTRIBUTES = {"Gather": "axis", "GatherElements": "axis", "GatherBlockQuantized": "gather_axis"}
_FUSED_EMBEDDINGS = {0: 2, 1: 4, 8: 3}
"""Among the inputs of EmbedLayerNormalization: the position of some ids, and that of their table."""


class Lookup(NamedTuple):
    indices: str
    inputs: frozenset[str]
    """Those that the indices are made from."""
    rows: int
    lowest: int
    """ONNX counts a negative index from the table's end."""


def find_lookups(graph: GraphProto) -> list[Lookup]:
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    sources = {value.name: frozenset([value.name]) for value in graph.input}
    sources |= dict.fromkeys(weight_names(graph), frozenset())
    lookups = []
    for node in graph.node:
        for indices, table, axis in _tables_read_by(node):
            if sources.get(indices) and -len(shape := shapes.get(table, ())) <= axis < len(shape):
                lowest = 0 if node.op_type == "EmbedLayerNormalization" else -shape[axis]
                lookups.append(Lookup(indices, sources[indices], shape[axis], lowest))
        operands = list(filter(None, node.input))
        if all(name in shapes for name in operands):
            with suppress(ValueError, IndexError):  # onnxruntime says what is wrong with such a node
                shapes |= _constant_shapes(node, [shapes[name] for name in operands])
        if node.op_type in _MAKE_INDICES and all(name in sources for name in operands):
            sources |= dict.fromkeys(node.output, _union({sources[name] for name in operands}))
    return lookups


def computing(model: ModelProto, names: Sequence[str]) -> ModelProto:
    """The part of a model that computes these values, from all of its inputs."""
    needed, nodes = set(names), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            nodes.append(node)
    graph, weights = model.graph, weight_names(model.graph)
    part = helper.make_graph(
        nodes[::-1],
        "part",
        [value for value in graph.input if value.name not in weights],
        [ValueInfoProto(name=name) for name in names],
        [tensor for tensor in graph.initializer if tensor.name in needed],
        sparse_initializer=[tensor for tensor in graph.sparse_initializer if tensor.values.name in needed],
    )
    # Before version 4, every initializer had to be an input too.
    return helper.make_model(part, ir_version=max(4, model.ir_version), opset_imports=model.opset_import)


def _tables_read_by(node: NodeProto) -> Iterator[tuple[str, str, int]]:
    """The indices, the table and its axis."""
    if node.op_type in _AXIS_ATTRIBUTES and len(node.input) > 1:
        yield node.input[1], node.input[0], attribute_of(node, _AXIS_ATTRIBUTES[node.op_type]).i
    elif node.op_type == "EmbedLayerNormalization":
        for ids, table in _FUSED_EMBEDDINGS.items():
            if max(ids, table) < len(node.input):
                yield node.input[ids], node.input[table], 0


def _constant_shapes(node: NodeProto, operands: Sequence[tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
    """Of what a node makes from constants, if that may be a table."""
    if node.op_type == "Constant":
        return {node.output[0]: tuple(attribute_of(node, "value").t.dims)}
    if node.op_type == "DequantizeLinear":
        return {node.output[0]: operands[0]}
    if node.op_type == "Transpose":
        order = attribute_of(node, "perm").ints or reversed(range(len(operands[0])))
        return {node.output[0]: tuple(operands[0][axis] for axis in order)}
    return {node.output[0]: np.broadcast_shapes(*operands)} if node.op_type in ELEMENTWISE else {}


def _union(sets: set[frozenset[str]]) -> frozenset[str]:
    """A long chain of nodes shares one set, however many inputs are in it."""
    sets.discard(frozenset())
    return sets.pop() if len(sets) == 1 else frozenset().union(*sets)
