"""Make a graph plain: no local functions, and each node after the nodes that it needs."""

from graphlib import CycleError, TopologicalSorter

import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto

from genscore.child.graph import traversal
from genscore.errors import GenscoreError, listed, quoted

MOST_NODES = 30_000
"""Beyond this, loading alone can take minutes. A large transformer has a few thousand."""


def inlined(model: ModelProto) -> ModelProto:
    if not model.functions:
        return model
    _pass_default_attributes(model)
    _adopt_opsets(model)
    try:
        model = onnx.inliner.inline_local_functions(model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise malformed(f"has local functions that cannot be expanded ({quoted(error)})") from None
    left = {(function.domain, function.name) for function in model.functions}
    if called := [node.op_type for node in traversal.nodes(model.graph.node) if (node.domain, node.op_type) in left]:
        raise GenscoreError(
            "model_unsupported",
            f"The local function {quoted(called[0])} is written for another opset than the model.",
            "Export the model again with one opset, or without local functions.",
        )
    return model


def _pass_default_attributes(model: ModelProto) -> None:
    """ONNX's inliner drops the attributes that a call leaves to their defaults."""
    defaults = {(each.domain, each.name, each.overload): each.attribute_proto for each in model.functions}
    for node in traversal.nodes([*model.graph.node, *(node for each in model.functions for node in each.node)]):
        given = {attribute.name for attribute in node.attribute}
        offered = defaults.get((node.domain, node.op_type, node.overload), ())
        node.attribute.extend(default for default in offered if default.name not in given)


def _adopt_opsets(model: ModelProto) -> None:
    """The inliner skips a function of another opset, even if none of its operators changed in between."""
    versions = {entry.domain: entry.version for entry in model.opset_import}
    for function in model.functions:
        for entry in function.opset_import:
            wanted = versions.get(entry.domain, entry.version)
            own = [node for node in traversal.nodes(function.node) if node.domain == entry.domain]
            if all(_revision(node, entry.version) == _revision(node, wanted) for node in own):
                entry.version = wanted


def _revision(node: NodeProto, opset: int) -> int | None:
    known = onnx.defs.has(node.op_type, opset, node.domain)
    return onnx.defs.get_schema(node.op_type, opset, node.domain).since_version if known else None


def put_in_order(graph: GraphProto) -> None:
    """Sort the nodes where an editing tool left them unsorted, as onnxruntime would. Refuse what cannot run."""
    if not graph.output:
        raise malformed("has no outputs")
    count = sum(1 for _ in traversal.nodes(graph.node))
    if count > MOST_NODES:
        raise GenscoreError(
            "limit_exceeded",
            f"The model's graph has {count:,} nodes, and the limit is {MOST_NODES:,}.",
            "Export repeated steps as a loop, or simplify the graph.",
        )
    _sort(graph, set())


def _sort(graph: GraphProto, outer: set[str]) -> None:
    given = outer | traversal.given_names(graph)
    producers = _producers(graph)
    needs = [traversal.needed_names(node) for node in graph.node]
    used = {value.name for value in graph.output}.union(*needs)
    if undefined := used - given - producers.keys():
        raise malformed(f"uses {listed(sorted(undefined, key=str))}, which nothing defines")
    for node in graph.node:
        for body in traversal.subgraphs(node):
            _sort(body, given | producers.keys())
    before = {index: [producers[name] for name in names if name in producers] for index, names in enumerate(needs)}
    if any(producer >= index for index, earlier in before.items() for producer in earlier):
        _reorder(graph, before)


def _producers(graph: GraphProto) -> dict[str, int]:
    producers: dict[str, int] = {}
    for index, node in enumerate(graph.node):
        for name in filter(None, node.output):
            if producers.setdefault(name, index) != index:
                raise malformed(f"defines {quoted(name)} twice")
    return producers


def _reorder(graph: GraphProto, before: dict[int, list[int]]) -> None:
    try:
        order = list(TopologicalSorter(before).static_order())
    except CycleError as cycle:
        raise malformed(f"has a cycle through {quoted(graph.node[cycle.args[1][0]].output[0])}") from None
    nodes = [NodeProto.FromString(graph.node[index].SerializeToString()) for index in order]
    del graph.node[:]
    graph.node.extend(nodes)


def malformed(fault: str) -> GenscoreError:
    return GenscoreError(
        "model_unreadable", f"The ONNX graph {fault}.", "Export the model again, and test it with `onnx.checker`."
    )
