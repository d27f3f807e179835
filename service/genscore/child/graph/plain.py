"""A model as plain operations on stored tensors, the same however its exporter spelled it."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

from onnx import ValueInfoProto

from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.node import Node
from genscore.child.graph.signature import batch_axis
from genscore.child.graph.spellings import respelled
from genscore.child.graph.stored import Stored, is_constant, stored_in


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    """In running order, and only those that reach an output."""
    stored: dict[str, Stored]
    inputs: list[ValueInfoProto]
    batch_axes: dict[str, int]
    outputs: list[ValueInfoProto]
    opsets: dict[str, int]

    def reaches(self, start: Node, ops: Container[str], avoiding: Container[str] = ()) -> bool:
        """Whether a node's results flow into one of some operators, without passing one of some others."""
        seen, waiting = {start}, [start]
        while waiting:
            for node in [node for name in waiting.pop().outputs for node in self.readers[name]]:
                if node.op in ops:
                    return True
                if node not in seen and node.op not in avoiding:
                    seen.add(node)
                    waiting.append(node)
        return False

    @cached_property
    def readers(self) -> dict[str, list[Node]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for name in filter(None, node.inputs):
                readers[name].append(node)
        return readers


def plain_graph(model: LoadedModel) -> Graph:
    graph, folder = model.proto.graph, model.weights_folder
    stored = {tensor.name: tensor for tensor in stored_in(graph, folder)}
    written = (Node.from_proto(proto, folder) for proto in graph.node if not is_constant(proto))
    nodes = [plain for node in _live(list(written), graph.output) for plain in respelled(node, stored)]
    return Graph(
        nodes=_live(nodes, graph.output),
        stored=stored,
        inputs=[value for value in graph.input if value.name not in stored],
        batch_axes={value.name: batch_axis(value, graph) for value in graph.input},
        outputs=list(graph.output),
        opsets={entry.domain: entry.version for entry in model.proto.opset_import},
    )


def _live(nodes: list[Node], outputs: Iterable[ValueInfoProto]) -> list[Node]:
    needed, live = {value.name for value in outputs}, []
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            needed.update(filter(None, node.inputs))
            live.append(node)
    return live[::-1]
