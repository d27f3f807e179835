"""The tensors that a model stores, known by shape. Their values are read only on request, and never copied whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto, helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from genscore.child.graph import traversal, weights

_BOOKKEEPING_TYPES = {TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING}
_NUMPY_TYPES = {
    *(TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE),
    *(TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16),
}
_PLAIN_CONSTANTS = {
    AttributeProto.FLOAT: np.float32,
    AttributeProto.FLOATS: np.float32,
    AttributeProto.INT: np.int64,
    AttributeProto.INTS: np.int64,
}


@dataclass(frozen=True, eq=False)
class Stored:
    name: str
    shape: tuple[int, ...]
    element: int = TensorProto.FLOAT
    tensor: TensorProto | None = None
    """None where the file holds the values in another form: sparse, packed, or in an attribute."""
    folder: Path = Path()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def long_axes(self) -> tuple[int, ...]:
        return tuple(length for length in self.shape if length != 1)

    @property
    def may_be_learned(self) -> bool:
        """Lone numbers are settings, such as an epsilon. Wide integers are shapes, indices and labels."""
        return self.size > 1 and self.element not in _BOOKKEEPING_TYPES

    def values(self) -> NDArray[Any] | None:
        """The values of a float or quantised tensor. Those of an external one stay on disk until they are touched."""
        if self.tensor is None or self.element not in _NUMPY_TYPES or not self.size:
            return None
        if not uses_external_data(self.tensor):
            return numpy_helper.to_array(self.tensor)
        location, offset, _ = weights.extent(self.tensor)
        return np.memmap(self.folder / location, helper.tensor_dtype_to_np_dtype(self.element), "r", offset, self.shape)


def stored_in(graph: GraphProto, folder: Path) -> Iterator[Stored]:
    """A graph's initializers and the values of its Constant nodes."""
    for tensor in graph.initializer:
        yield _stored(tensor.name, tensor, folder)
    for sparse in graph.sparse_initializer:
        yield _stored(sparse.values.name, sparse, folder)
    for node in filter(is_constant, graph.node):
        yield _constant(node.output[0], node.attribute[0], folder)


def stored_inside(node: NodeProto, folder: Path) -> Iterator[Stored]:
    """What a node carries in its attributes and its bodies."""
    for attribute in node.attribute:
        name = f"{node.name or node.op_type}.{attribute.name}"
        if attribute.floats:
            yield Stored(name, (len(attribute.floats),))
        elif attribute.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
            yield _constant(name, attribute, folder)
        for tensor in attribute.tensors:
            yield _stored(name, tensor, folder)
    for body in traversal.subgraphs(node):
        yield from stored_in(body, folder)
        for inner in body.node:
            if not is_constant(inner):
                yield from stored_inside(inner, folder)


def is_constant(node: NodeProto) -> bool:
    return node.op_type == "Constant" and node.domain in ("", "ai.onnx")


def _constant(name: str, attribute: AttributeProto, folder: Path) -> Stored:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, TensorProto | SparseTensorProto):
        return _stored(name, value, folder)
    if attribute.type in _PLAIN_CONSTANTS:
        return _stored(name, numpy_helper.from_array(np.array(value, _PLAIN_CONSTANTS[attribute.type])), folder)
    return Stored(name, np.shape(value), TensorProto.STRING)


def _stored(name: str, tensor: TensorProto | SparseTensorProto, folder: Path) -> Stored:
    if any(length < 0 for length in tensor.dims):
        raise ValueError("a tensor has a negative length")
    if isinstance(tensor, SparseTensorProto):
        return Stored(name, tuple(tensor.dims), tensor.values.data_type)
    return Stored(name, tuple(tensor.dims), tensor.data_type, tensor, folder)
