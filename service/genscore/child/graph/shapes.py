"""The shapes in a plain graph, and how much of each tensor belongs to one example.

ONNX infers them on a skeleton of the graph that has no weights and a known batch size.
"""

import math
from dataclasses import dataclass

import onnx
from onnx import GraphProto, TensorProto, helper

from genscore.child.graph.plain import ML_DOMAIN, Graph, Node
from genscore.child.graph.signature import Shape, declared_shape
from genscore.child.graph.spellings import MIX

ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Sum", "Mean", "Min", "Max", "Pow", "Mod", "Where", "PRelu", "Clip", "Neg", "Abs"),
    *("Identity", "Cast", "Dropout", "Sqrt", "Reciprocal", "Exp", "Log", "Erf", "Sign", "Sin", "Cos"),
    *("Not", "And", "Or"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Floor", "Ceil", "Round", "IsNaN", "IsInf"),
    *("Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Swish", "ThresholdedRelu", "Softplus", "Softsign"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softmax", "LogSoftmax"),
}
NORMALISATIONS = {
    *("BatchNormalization", "LayerNormalization", "InstanceNormalization", "GroupNormalization"),
    *("RMSNormalization", "SimplifiedLayerNormalization"),
}
_PREPROCESSORS = {"Scaler", "Imputer", "Normalizer", "Binarizer", "LabelEncoder"}
# ONNX cannot infer these in every opset that exporters use them in.
_SHAPED_LIKE_FIRST_INPUT = {*NORMALISATIONS, *_PREPROCESSORS, MIX, "Gelu"}
# Too large to copy for the little that ONNX would tell.
_NOT_INFERRED = {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "SVMClassifier", "SVMRegressor"}
_KEEP_ROWS = {*ELEMENTWISE, *_SHAPED_LIKE_FIRST_INPUT, "MatMul", "Concat", "Squeeze"}
_LONGEST_SETTING = 16
# Read on import, so that a forked child does not pay for filling ONNX's registry.
_DOMAINS = {schema.name: schema.domain for schema in onnx.defs.get_all_schemas() if schema.domain in ("", ML_DOMAIN)}


@dataclass(frozen=True)
class Shapes:
    batch: int
    known: dict[str, Shape]
    tables: set[str]
    """Tensors that hold one row for each example, whatever else is unknown about them."""

    def complete(self, name: str) -> tuple[int, ...] | None:
        """A tensor's shape, if all of it is known."""
        shape = self.known.get(name)
        return None if shape is None or None in shape else tuple(length or 0 for length in shape)

    def per_example(self, name: str) -> float:
        """How many of a tensor's values belong to one example; infinite if that is unknown."""
        if (complete := self.complete(name)) is not None:
            size = math.prod(complete)
            return size if size % self.batch else size // self.batch
        shape = self.known.get(name, ())
        return shape[1] if name in self.tables and len(shape) == 2 and shape[1] else math.inf

    def is_table(self, name: str) -> bool:
        shape = self.known.get(name, ())
        return name in self.tables or (len(shape) >= 2 and shape[0] == self.batch and set(shape[1:-1]) <= {1})


def infer(graph: Graph) -> Shapes:
    batch = _batch_size(graph)
    skeleton = _skeleton(graph, batch)
    try:
        skeleton = onnx.shape_inference.infer_shapes(skeleton, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError):
        skeleton.graph.ClearField("value_info")
    values = (*skeleton.graph.input, *skeleton.graph.value_info)
    known = {value.name: shape for value in values if (shape := declared_shape(value)) is not None}
    known.update((name, tensor.shape) for name, tensor in graph.stored.items())
    return Shapes(batch, known, _tables(graph, known))


def _batch_size(graph: Graph) -> int:
    """A fixed length is the batch only if the outputs agree: it may also be time, or channels."""
    shapes = {value.name: declared_shape(value) or () for value in graph.inputs}
    inputs = [shape[graph.batch_axes[name]] for name, shape in shapes.items() if len(shape) > 1]
    outputs = [shape[0] for shape in map(declared_shape, graph.outputs) if shape]
    fixed = {length for length in inputs if length}
    outputs_agree = not outputs or any(length is None or length in fixed for length in outputs)
    return fixed.pop() if len(fixed) == 1 and outputs_agree else 1


def _skeleton(graph: Graph, batch: int) -> onnx.ModelProto:
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION)
    for domain, version in {"": graph.opsets.get("ai.onnx", 21), ML_DOMAIN: 1, **graph.opsets}.items():
        model.opset_import.add(domain=domain, version=version)
    for value in graph.inputs:
        shape, axis = list(declared_shape(value) or (None, None)), graph.batch_axes[value.name]
        shape[axis] = shape[axis] or batch
        _declare(model.graph, value.name, value.type.tensor_type.elem_type, tuple(shape))
    for name, stored in graph.stored.items():
        if stored.tensor is not None and stored.size <= _LONGEST_SETTING:
            model.graph.initializer.append(stored.tensor)
            model.graph.initializer[-1].name = name
        else:
            _declare(model.graph, name, stored.element, stored.shape)
    for node in graph.nodes:
        _add(model.graph, node)
    return model


def _add(skeleton: GraphProto, node: Node) -> None:
    domain = _DOMAINS.get(node.op)
    unknown = node.outputs
    if node.op in _SHAPED_LIKE_FIRST_INPUT:
        skeleton.node.add(op_type="Identity", input=node.inputs[:1], output=node.outputs[:1])
        unknown = node.outputs[1:]
    elif domain is not None and node.op not in _NOT_INFERRED and not node.attribute("channels_last"):
        inputs = node.inputs[: len(node.inputs) - node.captured]
        added = skeleton.node.add(op_type=node.op, domain=domain, input=inputs, output=node.outputs)
        added.attribute.extend(node.attributes.values())
        unknown = []
    for name in filter(None, unknown):
        _declare(skeleton, name, TensorProto.FLOAT, None)


def _declare(skeleton: GraphProto, name: str, element: int, shape: Shape | None) -> None:
    skeleton.input.append(helper.make_tensor_value_info(name, element or TensorProto.FLOAT, shape))


def _tables(graph: Graph, known: dict[str, Shape]) -> set[str]:
    """Work back from the outputs, which have one row per example even where inference lost track of the batch."""
    ranks = {value.name: known.get(value.name, declared_shape(value)) for value in graph.outputs}
    tables = {name for name, shape in ranks.items() if shape is not None and len(shape) <= 2}
    for node in reversed(graph.nodes):
        if node.op in _KEEP_ROWS and node.outputs[0] in tables:
            tables.update(name for name in node.inputs if len(known.get(name, ())) <= 2)
    return tables
