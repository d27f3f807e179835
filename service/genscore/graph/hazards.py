"""Parts of a graph that can make a row's result depend on more than that row."""

from collections.abc import Iterator

import onnx
from onnx import numpy_helper

_SCALED_BY_THE_BATCH = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
_BRANCHING = {"If", "Loop", "Scan", "NonZero", "Compress", "Unique"}


def quantizes_by_batch(graph: onnx.GraphProto) -> bool:
    return any(node.op_type in _SCALED_BY_THE_BATCH for node in _nodes(graph))


def may_hide_mixed_rows(graph: onnx.GraphProto) -> bool:
    """Whether rows could affect each other only now and then, so that a sample would not prove them independent."""
    constants = _constants(graph)
    return quantizes_by_batch(graph) or any(
        node.op_type in _BRANCHING or (node.op_type.startswith("Reduce") and _reduces_the_first_axis(node, constants))
        for node in graph.node
    )


def left_in_training_mode(graph: onnx.GraphProto) -> list[str]:
    """The operators that were exported to behave as they do in training."""
    constants = _constants(graph)
    return sorted({node.op_type for node in _nodes(graph) if _trains(node, constants)})


def _trains(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> bool:
    if node.op_type == "BatchNormalization":
        return len(node.output) > 1 or any(a.name == "training_mode" and a.i for a in node.attribute)
    return node.op_type == "Dropout" and any(_constant_input(node, 2, constants))


def _reduces_the_first_axis(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> bool:
    axes = [axis for a in node.attribute if a.name == "axes" for axis in a.ints] or _constant_input(node, 1, constants)
    return not axes or 0 in axes


def _constant_input(node: onnx.NodeProto, position: int, constants: dict[str, onnx.TensorProto]) -> list[int]:
    tensor = constants.get(node.input[position]) if position < len(node.input) else None
    if tensor is None or not tensor.data_type or tensor.external_data:
        return []
    return [int(value) for value in numpy_helper.to_array(tensor).ravel()]


def _constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute:
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    return constants


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)
