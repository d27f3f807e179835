"""Parts of a graph that can make a row's result depend on more than that row, or differ from the framework's."""

import onnx

from genscore.child.graph import traversal
from genscore.child.graph.traversal import Constants, attribute_of

_SCALED_BY_THE_BATCH = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
_DROP_A_NAN = {
    *("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "QuantizeLinear", *_SCALED_BY_THE_BATCH),
    *("ArgMax", "ArgMin", "TopK", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}
_EXPECT_A_NAN = {"Imputer", "IsNaN", "TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
_BRANCHING = {"If", "Loop", "Scan", "NonZero", "Compress", "Unique"}


def quantizes_by_batch(graph: onnx.GraphProto) -> bool:
    return any(node.op_type in _SCALED_BY_THE_BATCH for node in traversal.nodes(graph.node))


def may_hide_mixed_rows(graph: onnx.GraphProto) -> bool:
    """Whether rows could affect each other only now and then, so that a sample would not prove them independent."""
    constants = Constants(graph)
    return quantizes_by_batch(graph) or any(
        node.op_type in _BRANCHING or _reduces_the_first_axis(node, constants) for node in graph.node
    )


def may_hide_nan(graph: onnx.GraphProto) -> bool:
    """Whether a missing input can turn into an ordinary result in a model that was not built to take one."""
    operators = {node.op_type for node in traversal.nodes(graph.node)}
    return bool(operators & _DROP_A_NAN) and not operators & _EXPECT_A_NAN


def left_in_training_mode(graph: onnx.GraphProto) -> list[str]:
    """The operators that were exported to behave as they do in training."""
    constants = Constants(graph)
    return sorted({node.op_type for node in traversal.nodes(graph.node) if _trains(node, constants)})


def _trains(node: onnx.NodeProto, constants: Constants) -> bool:
    if node.op_type == "BatchNormalization":
        return len(node.output) > 1 or bool(attribute_of(node, "training_mode").i)
    return node.op_type == "Dropout" and any(constants.of_input(node, 2))


def _reduces_the_first_axis(node: onnx.NodeProto, constants: Constants) -> bool:
    axes = attribute_of(node, "axes").ints or constants.of_input(node, 1)
    return node.op_type.startswith("Reduce") and (not axes or 0 in axes)
