"""Every place in a model where a graph or a tensor can sit."""

from collections.abc import Iterable, Iterator

from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, SparseTensorProto, TensorProto


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    """The bodies that a node holds directly."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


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


def given_names(graph: GraphProto) -> set[str]:
    """The values that exist before any of a graph's nodes has run."""
    return {
        *(value.name for value in graph.input),
        *(tensor.name for tensor in graph.initializer),
        *(sparse.values.name for sparse in graph.sparse_initializer),
    }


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
    yield from _sparse_parts(graph.sparse_initializer)
    for node in graph.node:
        yield from _attribute_tensors(node.attribute)


def _attribute_tensors(attributes: Iterable[AttributeProto]) -> Iterator[TensorProto]:
    """Goes by what an attribute holds, because its declared type can lie."""
    for attribute in attributes:
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("sparse_tensor"):
            yield from _sparse_parts([attribute.sparse_tensor])
        if attribute.HasField("g"):
            yield from _graph_tensors(attribute.g)
        yield from attribute.tensors
        yield from _sparse_parts(attribute.sparse_tensors)
        for graph in attribute.graphs:
            yield from _graph_tensors(graph)


def _sparse_parts(sparse_tensors: Iterable[SparseTensorProto]) -> Iterator[TensorProto]:
    for sparse in sparse_tensors:
        yield from (sparse.values, sparse.indices)
