"""Make a graph plain: no local functions, and each node after the nodes that it needs."""

from graphlib import CycleError, TopologicalSorter

import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto

from genscore.errors import GenscoreError, listed, quoted
from genscore.graph import traversal


def inlined(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    try:
        return onnx.inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise _malformed(f"has local functions that cannot be expanded ({quoted(error)})") from None


def put_in_order(graph: GraphProto) -> None:
    """Sort the nodes where an editing tool left them unsorted, as onnxruntime would. Refuse what cannot run."""
    if not graph.output:
        raise _malformed("has no outputs")
    _sort(graph, set())


def _sort(graph: GraphProto, outer: set[str]) -> None:
    given = outer | traversal.given_names(graph)
    makers = _makers(graph)
    needs = [traversal.needed_names(node) for node in graph.node]
    used = {value.name for value in graph.output}.union(*needs)
    if undefined := used - given - makers.keys():
        raise _malformed(f"uses {listed(sorted(undefined, key=str))}, which nothing defines")
    for node in graph.node:
        for body in traversal.subgraphs(node):
            _sort(body, given | makers.keys())
    before = {index: [makers[name] for name in names if name in makers] for index, names in enumerate(needs)}
    if any(maker >= index for index, earlier in before.items() for maker in earlier):
        _reorder(graph, before)


def _makers(graph: GraphProto) -> dict[str, int]:
    makers: dict[str, int] = {}
    for index, node in enumerate(graph.node):
        for name in filter(None, node.output):
            if makers.setdefault(name, index) != index:
                raise _malformed(f"defines {quoted(name)} twice")
    return makers


def _reorder(graph: GraphProto, before: dict[int, list[int]]) -> None:
    try:
        order = list(TopologicalSorter(before).static_order())
    except CycleError as cycle:
        raise _malformed(f"has a cycle through {quoted(graph.node[cycle.args[1][0]].output[0])}") from None
    nodes = [NodeProto.FromString(graph.node[index].SerializeToString()) for index in order]
    del graph.node[:]
    graph.node.extend(nodes)


def _malformed(fault: str) -> GenscoreError:
    return GenscoreError(
        "model_unreadable", f"The ONNX graph {fault}.", "Export the model again, and test it with `onnx.checker`."
    )
