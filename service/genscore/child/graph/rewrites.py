"""Changes to a graph that make it faster or let it load, and leave its predictions alone."""

import locale
from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from genscore.child.graph import exporters
from genscore.child.graph.outputs import Output
from genscore.child.graph.traversal import Constants, attribute_of

_OLDEST_RUNNABLE_OPSET = 7
_DEFAULT_LOCALES = (b"", b"en_US.UTF-8")
_PORTABLE_LOCALE = "C.UTF-8"


def runnable(model: onnx.ModelProto, opset: int | None, outputs: Sequence[Output]) -> onnx.ModelProto:
    """A copy for onnxruntime. A label hides a NaN in the scores behind it, so the copy puts those out too."""
    model = _upgraded(model) if opset and opset < _OLDEST_RUNNABLE_OPSET else deepcopy(model)
    graph = model.graph
    _remove_zipmaps(graph)
    exporters.name_binary_labels(graph)
    _use_an_installed_locale(graph)
    for output in outputs:
        if output.quantized_with:
            _dequantize(graph, output)
    scores = {output.decided_from for output in outputs if output.decided_from}
    for name in sorted(scores - {value.name for value in graph.output}):
        graph.output.add(name=name)
    for value in graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")  # often wrong: LightGBM declares [1]
    return model


def with_dynamic_batch(model: onnx.ModelProto, batch_axes: dict[str, int], rows: int) -> onnx.ModelProto:
    """A copy that takes any number of rows in the place of `rows`. It may compute something else: check it."""
    model = deepcopy(model)
    graph = model.graph
    graph.ClearField("value_info")
    for value in graph.input:
        if value.name in batch_axes and value.type.tensor_type.shape.dim:
            value.type.tensor_type.shape.dim[batch_axes[value.name]].dim_param = "genscore_batch"
    _free_the_batch_in_reshapes(graph, rows)
    return model


def _upgraded(model: onnx.ModelProto) -> onnx.ModelProto:
    try:
        return version_converter.convert_version(model, _OLDEST_RUNNABLE_OPSET)
    except (RuntimeError, version_converter.ConvertError):
        return deepcopy(model)  # onnxruntime runs some old operators, and names the others


def _remove_zipmaps(graph: onnx.GraphProto) -> None:
    """ZipMap builds a Python dict for each row, which takes up to 40 times as long as the model itself."""
    mapped: set[str] = set()
    for node in graph.node:
        if node.op_type == "ZipMap" or (node.op_type == "Identity" and mapped.intersection(node.input)):
            node.op_type, node.domain = "Identity", ""
            node.ClearField("attribute")
            mapped.update(node.output)
    for value in (*graph.output, *graph.value_info):
        if value.name in mapped:
            value.type.CopyFrom(helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))


def _dequantize(graph: onnx.GraphProto, output: Output) -> None:
    """A threshold or a tolerance is meant for the real numbers that the integers stand for."""
    integers = f"genscore_quantized_{output.name}"
    for names in (names for node in graph.node for names in (node.input, node.output) if output.name in names):
        names[:] = [integers if name == output.name else name for name in names]
    graph.node.append(helper.make_node("DequantizeLinear", [integers, *output.quantized_with], [output.name]))
    for value in (*graph.output, *graph.value_info):
        if value.name == output.name:
            value.ClearField("type")


def _use_an_installed_locale(graph: onnx.GraphProto) -> None:
    """The default locale is missing from most containers. The portable one changes letter case in the same way."""
    for node in graph.node:
        named = attribute_of(node, "locale")
        if node.op_type == "StringNormalizer" and named.s in _DEFAULT_LOCALES and _is_installed(_PORTABLE_LOCALE):
            attribute = named if named.name else node.attribute.add()
            attribute.CopyFrom(helper.make_attribute("locale", _PORTABLE_LOCALE))


def _is_installed(name: str) -> bool:
    current = locale.setlocale(locale.LC_CTYPE)
    try:
        locale.setlocale(locale.LC_CTYPE, name)
    except locale.Error:
        return False
    locale.setlocale(locale.LC_CTYPE, current)
    return True


def _free_the_batch_in_reshapes(graph: onnx.GraphProto, rows: int) -> None:
    """Exporters bake the batch into shapes such as [1, 400] and [1, -1]."""
    constants = Constants(graph)
    for number, node in enumerate(graph.node):
        if node.op_type != "Reshape" or node.input[0] in constants:
            continue
        first, *rest = constants.of_input(node, 1) or [None]
        if first == rows:
            copy_it, infer_it = 0, -1
            shape = np.array([copy_it if -1 in rest else infer_it, *rest], np.int64)
            node.input[1] = f"genscore_shape_{number}"
            node.ClearField("attribute")  # allowzero would stop 0 from copying
            graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
