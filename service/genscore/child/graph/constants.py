"""Look up a graph's small constants by name: a target shape, some axes, a table of class names."""

from contextlib import suppress
from typing import Any

import onnx
from onnx import numpy_helper


class Constants:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._found: dict[str, object] = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute and node.output:
                value = node.attribute[0]
                self._found[node.output[0]] = (
                    value.t if value.HasField("t") else [*value.ints, *value.floats, *value.strings]
                )
            elif node.op_type in ("Identity", "Cast") and node.output and node.input and node.input[0] in self:
                self._found[node.output[0]] = self._found[node.input[0]]

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def of_input(self, node: onnx.NodeProto, position: int) -> list[Any]:
        """The flat values of a node's input; none if it is absent, computed, or too large to be in the graph."""
        found = self._found.get(node.input[position]) if position < len(node.input) else None
        if isinstance(found, onnx.TensorProto) and not found.external_data:
            with suppress(KeyError, TypeError, ValueError):  # onnxruntime says what is wrong with a damaged tensor
                return list(numpy_helper.to_array(found).ravel().tolist())
        return found if isinstance(found, list) else []
