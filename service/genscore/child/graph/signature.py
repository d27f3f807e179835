"""What a graph takes in, and roughly how much memory it needs for each row."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from genscore.child.graph.traversal import attribute_of, weight_names
from genscore.errors import GenscoreError, quoted

Shape = tuple[int | None, ...]

_RECURRENT_OPERATORS = {"LSTM", "GRU", "RNN"}
_POSITIONAL_OPERATORS = {"Conv", "ConvInteger", "FusedConv", "QLinearConv", "Attention", *_RECURRENT_OPERATORS}
_WIDENING_ATTRIBUTES = {"ngram_indexes", "cats_strings", "cats_int64s", "classlabels_strings", "classlabels_ints"}


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype[Any]
    shape: Shape | None
    """None where the graph does not even declare a rank."""
    batch_axis: int

    @property
    def row_shape(self) -> Shape | None:
        return None if self.shape is None else self.shape[: self.batch_axis] + self.shape[self.batch_axis + 1 :]


def model_inputs(graph: onnx.GraphProto) -> list[Input]:
    """The inputs that need data: older exporters list the weights as inputs too."""
    weights = weight_names(graph)
    fed = [value for value in graph.input if value.name not in weights]
    inputs = [Input(value.name, _dtype(value), declared_shape(value), batch_axis(value, graph)) for value in fed]
    if not inputs:
        raise GenscoreError(
            "model_unsupported", "The model has no input.", "Export it with an input for the holdout's features."
        )
    return inputs


def reuses_weights_across_positions(graph: onnx.GraphProto) -> bool:
    return any(node.op_type in _POSITIONAL_OPERATORS for node in graph.node)


def stored_values(graph: onnx.GraphProto) -> int:
    return sum(math.prod(tensor.dims) for tensor in graph.initializer)


def widest_layer(graph: onnx.GraphProto) -> int:
    """The longest axis of any constant or vocabulary, which is about how wide a row can get inside the graph."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]
    vocabularies = [len(a.ints) + len(a.strings) for a in attributes if a.name in _WIDENING_ATTRIBUTES]
    return max([1, *vocabularies, *(size for tensor in tensors for size in tensor.dims)])


def declared_shape(value: onnx.ValueInfoProto) -> Shape | None:
    tensor = value.type.tensor_type
    return tuple(max(dim.dim_value, 0) or None for dim in tensor.shape.dim) if tensor.HasField("shape") else None


def batch_axis(value: onnx.ValueInfoProto, graph: onnx.GraphProto) -> int:
    """The axis of an input that counts rows: the first, except in a sequence-first model."""
    if len(value.type.tensor_type.shape.dim) < 2:
        return 0
    first, second, *_ = value.type.tensor_type.shape.dim
    for axis, dim in enumerate((first, second)):
        if "batch" in str(dim.dim_param).lower():
            return axis
    rows_out = [dim for output in graph.output for dim in output.type.tensor_type.shape.dim[:1]]
    if first in rows_out:
        return 0
    if second.dim_param and second in rows_out:
        return 1
    is_only_first_dynamic = first.dim_value <= 0 and second.dim_value > 1
    return int(not is_only_first_dynamic and any(_steps_along_first_axis(node, value.name) for node in graph.node))


def _steps_along_first_axis(node: onnx.NodeProto, name: str) -> bool:
    is_batch_first = attribute_of(node, "layout").i
    return node.op_type in _RECURRENT_OPERATORS and name in node.input[:1] and not is_batch_first


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[Any]:
    element = value.type.tensor_type.elem_type
    if element in onnx.helper.get_all_tensor_dtypes():
        dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element))
        if dtype.isbuiltin == 1 and dtype.kind in "biufO":
            return dtype
        found = f"a tensor of {dtype.name}"
    else:
        found = "not a typed tensor"
    raise GenscoreError(
        "model_unsupported",
        f"The model's input {quoted(value.name)} is {found}.",
        "Export it with inputs that are tensors of float16, float32, float64, integers, booleans or strings.",
    )
