"""Find things in ONNX's protos: subgraphs, tensors, attributes, and the values of small constants."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, numpy_helper


class Constants:
    """A graph's small constants by name: a target shape, some axes, a table of class names."""

    def __init__(self, graph: GraphProto) -> None:
        self._found: dict[str, object] = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute and node.output:
                value = node.attribute[0]
                listed = [*value.ints, *value.floats, *value.strings]
                self._found[node.output[0]] = value.t if value.HasField("t") else listed
            elif node.op_type in ("Identity", "Cast") and node.output and node.input and node.input[0] in self:
                self._found[node.output[0]] = self._found[node.input[0]]

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def of_input(self, node: NodeProto, position: int) -> list[Any]:
        """The flat values of a node's input; none if it is absent, computed, or too large to be in the graph."""
        found = self._found.get(node.input[position]) if position < len(node.input) else None
        if isinstance(found, TensorProto) and not found.external_data:
            with suppress(KeyError, TypeError, ValueError):  # onnxruntime says what is wrong with a damaged tensor
                return list(numpy_helper.to_array(found).ravel().tolist())
        return found if isinstance(found, list) else []


def attribute_of(node: NodeProto, name: str) -> AttributeProto:
    """A node's attribute, or an empty one if the node lacks it."""
    return next((attribute for attribute in node.attribute if attribute.name == name), AttributeProto())


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    """The bodies that a node holds directly."""
    for attribute in node.attribute:
        yield from _held(attribute, "g", "graphs")


def nodes(outermost: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Some nodes, and all the nodes in their bodies."""
    for node in outermost:
        yield node
        for body in subgraphs(node):
            yield from nodes(body.node)


def tensors(model: ModelProto) -> Iterator[TensorProto]:
    yield from _graph_tensors(model.graph)
    for function in model.functions:
        yield from _attribute_tensors(function.attribute_proto)
        for node in function.node:
            yield from _attribute_tensors(node.attribute)
    for training in model.training_info:
        yield from _graph_tensors(training.initialization)
        yield from _graph_tensors(training.algorithm)


def weight_names(graph: GraphProto) -> set[str]:
    return {tensor.name for tensor in graph.initializer} | {sparse.values.name for sparse in graph.sparse_initializer}


def given_names(graph: GraphProto) -> set[str]:
    """The values that exist before any of a graph's nodes has run."""
    return weight_names(graph) | {value.name for value in graph.input}


def needed_names(node: NodeProto) -> list[str]:
    return [*filter(None, node.input), *captured_names(node)]


def captured_names(node: NodeProto) -> list[str]:
    """The outer values that a node's bodies use, each once."""
    names: list[str] = []
    for body in subgraphs(node):
        own = given_names(body).union(*(inner.output for inner in body.node))
        used = [*(name for inner in body.node for name in needed_names(inner)), *(out.name for out in body.output)]
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def _graph_tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    for node in graph.node:
        yield from _attribute_tensors(node.attribute)


def _attribute_tensors(attributes: Iterable[AttributeProto]) -> Iterator[TensorProto]:
    """Goes by what an attribute holds, because its declared type can lie."""
    for attribute in attributes:
        yield from _held(attribute, "t", "tensors")
        for sparse in _held(attribute, "sparse_tensor", "sparse_tensors"):
            yield from (sparse.values, sparse.indices)
        for graph in _held(attribute, "g", "graphs"):
            yield from _graph_tensors(graph)


def _held(attribute: AttributeProto, single: Literal["t", "sparse_tensor", "g"], repeated: str) -> Iterator[Any]:
    """An attribute has one field for a lone value of each kind, and another for a list of them."""
    if attribute.HasField(single):
        yield getattr(attribute, single)
    yield from getattr(attribute, repeated)
