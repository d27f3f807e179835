"""A model as plain operations on stored tensors, the same however its exporter spelled it."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto, ValueInfoProto, helper

from genscore.child.graph import traversal
from genscore.child.graph.stored import Stored, stored_inside

ML_DOMAIN = "ai.onnx.ml"


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    """The operator's name, after its domain unless ONNX itself defines it."""
    name: str
    inputs: list[str]
    """Followed by the outer values that the node's bodies use. An input that is left out is an empty name."""
    outputs: list[str]
    attributes: dict[str, AttributeProto] = field(default_factory=dict)
    inside: tuple[Stored, ...] = ()
    """The tensors in its attributes and bodies."""
    captured: int = 0
    """How many of the inputs are outer values that its bodies use."""

    @classmethod
    def from_proto(cls, proto: NodeProto, folder: Path) -> "Node":
        standard = proto.domain in ("", "ai.onnx", ML_DOMAIN)
        captured = traversal.captured_names(proto)
        return cls(
            op=proto.op_type if standard else f"{proto.domain}.{proto.op_type}",
            name=str(proto.name or next(filter(None, proto.output), proto.op_type)),
            inputs=[*proto.input, *captured],
            outputs=list(proto.output),
            attributes={attribute.name: attribute for attribute in proto.attribute},
            inside=tuple(stored_inside(proto, folder)),
            captured=len(captured),
        )

    @property
    def bodies(self) -> list[GraphProto]:
        return [attribute.g for attribute in self.attributes.values() if attribute.HasField("g")]

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""

    def attribute(self, name: str, default: Any = None) -> Any:
        return helper.get_attribute_value(self.attributes[name]) if name in self.attributes else default

    def floats(self, name: str) -> int:
        """How many numbers a list attribute holds."""
        return len(self.attributes[name].floats) if name in self.attributes else 0

    @property
    def class_count(self) -> int:
        return len(self.attribute("classlabels_ints") or self.attribute("classlabels_strings", []))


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
            for node in [node for name in waiting.pop().outputs for node in self.consumers[name]]:
                if node.op in ops:
                    return True
                if node not in seen and node.op not in avoiding:
                    seen.add(node)
                    waiting.append(node)
        return False

    @cached_property
    def consumers(self) -> dict[str, list[Node]]:
        consumers = defaultdict(list)
        for node in self.nodes:
            for name in filter(None, node.inputs):
                consumers[name].append(node)
        return consumers
