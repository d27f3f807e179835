"""Changes to a graph that let it load, run faster, or take and give plain tensors whatever its exporter's habits."""

import locale
import re
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, version_converter

from genscore.child.graph import traversal
from genscore.child.graph.outputs import Output
from genscore.child.graph.plain import ML_DOMAIN
from genscore.child.graph.traversal import Constants, attribute_of, needed_names, weight_names

_OLDEST_RUNNABLE_OPSET = 7
_DEFAULT_LOCALES = (b"", b"en_US.UTF-8")
_PORTABLE_LOCALE = "C.UTF-8"
_FEATURES_OF = "genscore_features_"
_ML_NET_PREDICTION = re.compile(r"(PredictedLabel|Score|Probability)\.(output|onnx)")


def runnable(model: onnx.ModelProto, opset: int | None, outputs: Sequence[Output]) -> onnx.ModelProto:
    """A copy for onnxruntime. A label hides a NaN in the scores behind it, so the copy puts those out too."""
    model = _upgraded(model) if opset and opset < _OLDEST_RUNNABLE_OPSET else deepcopy(model)
    graph = model.graph
    _remove_zipmaps(graph)
    _name_binary_labels(graph)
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
    for node in traversal.nodes(graph.node):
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
            node.input[1] = _add_constant(graph, f"genscore_shape_{number}", shape)
            node.ClearField("attribute")  # allowzero would stop 0 from copying


def has_plain_interface(graph: onnx.GraphProto) -> bool:
    """Whether `drop_echoes` and `unpack_dictionaries` would both leave it as it is."""
    return not _predictions(graph) and not any(value.type.HasField("map_type") for value in graph.input)


def _predictions(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    return [value for value in graph.output if _ML_NET_PREDICTION.fullmatch(str(value.name))]


def drop_echoes(graph: onnx.GraphProto) -> list[str]:
    """Keep only ML.NET's prediction and what it needs. Returns the names of the inputs that this leaves out.

    ML.NET takes in every column of the training table, the label too, and puts each out again.
    """
    predictions = _predictions(graph)
    if not predictions:
        return []
    needed = {value.name for value in predictions}
    for position in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[position].output):
            needed.update(needed_names(graph.node[position]))
        else:
            del graph.node[position]
    weights = weight_names(graph)
    echoed = [value for value in graph.input if value.name not in needed and value.name not in weights]
    names = [value.name for value in echoed]
    for value in echoed:
        graph.input.remove(value)
    for value in [value for value in graph.output if value not in predictions]:
        graph.output.remove(value)
    return names


def _name_binary_labels(graph: onnx.GraphProto) -> None:
    """Make binary trees put out the classes that they list. For CatBoost's, onnxruntime always says 0 or 1."""
    for position in reversed(range(len(graph.node))):
        node = graph.node[position]
        listed = attribute_of(node, "classlabels_int64s").ints
        if node.op_type != "TreeEnsembleClassifier" or len(listed) != 2 or listed == [0, 1]:
            continue
        label = node.output[0]
        classes = _add_constant(graph, f"genscore_classes_{label}", np.array(listed, np.int64))
        listed[:] = [0, 1]
        node.output[0] = f"genscore_position_{label}"
        graph.node.insert(position + 1, helper.make_node("Gather", [classes, node.output[0]], [label]))


def unpack_dictionaries(graph: onnx.GraphProto) -> bool:
    """Give a DictVectorizer an input for each key, in the place of one map for each row. True if there was one."""
    maps = {value.name: value for value in graph.input if value.type.HasField("map_type")}
    unpacked = False
    for position in reversed(range(len(graph.node))):
        node = graph.node[position]
        value = maps.pop(node.input[0], None) if node.op_type == "DictVectorizer" else None
        element = value.type.map_type.value_type.tensor_type.elem_type if value else TensorProto.STRING
        if value is None or element == TensorProto.STRING:
            continue
        words = [word.decode(errors="replace") for word in attribute_of(node, "string_vocabulary").strings]
        vocabulary = words or list(map(str, attribute_of(node, "int64_vocabulary").ints))
        graph.input.remove(value)
        nodes = _vectorizer(graph, vocabulary, node.output[0], element)
        del graph.node[position]
        for new in reversed(nodes):
            graph.node.insert(position, new)
        unpacked = True
    return unpacked


def dictionary_keys(graph: onnx.GraphProto) -> set[str]:
    """The inputs that `unpack_dictionaries` made. In those for numbers, a missing value counts as 0."""
    made = (str(name) for node in graph.node for name in node.output)
    return {name.removeprefix(_FEATURES_OF) for name in made if name.startswith(_FEATURES_OF)}


def _vectorizer(graph: onnx.GraphProto, vocabulary: list[str], output: str, element: int) -> list[onnx.NodeProto]:
    """scikit-learn calls a number's feature `key`, and a text's `key=text`. An absent key counts as zero."""
    numbers, texts = [], defaultdict(list)
    known = set(vocabulary)
    for feature in vocabulary:
        key, sign, text = feature.partition("=")
        if sign and key not in known:
            texts[key].append(text)
        else:
            numbers.append(feature)
    for known_texts in texts.values():
        if "" not in known_texts:
            known_texts.append("")  # an absent key is no unknown text; its feature is dropped again below
    nodes, parts = [], []
    for key in [*numbers, *texts]:
        kind = TensorProto.STRING if key in texts else TensorProto.FLOAT
        graph.input.append(helper.make_tensor_value_info(key, kind, [None, 1]))
        parts.append(f"{_FEATURES_OF}{key}")
        if key in texts:
            encoded = f"genscore_encoded_{key}"
            nodes.append(helper.make_node("OneHotEncoder", [key], [encoded], domain=ML_DOMAIN, cats_strings=texts[key]))
            nodes.append(helper.make_node("Flatten", [encoded], parts[-1:]))
        else:
            imputer = helper.make_node(
                "Imputer", [key], parts[-1:], domain=ML_DOMAIN, imputed_value_floats=[0.0], replaced_value_float=np.nan
            )
            nodes.append(imputer)
    made = [*numbers, *(f"{key}={text}" for key in texts for text in texts[key])]
    places = {feature: place for place, feature in enumerate(made)}
    order = _add_constant(graph, "genscore_order", np.array([places[feature] for feature in vocabulary], np.int64))
    return [
        *nodes,
        helper.make_node("Concat", parts, ["genscore_joined"], axis=1),
        helper.make_node("Gather", ["genscore_joined", order], ["genscore_ordered"], axis=1),
        helper.make_node("Cast", ["genscore_ordered"], [output], to=element),
    ]


def _add_constant(graph: onnx.GraphProto, name: str, values: np.ndarray) -> str:
    graph.initializer.append(numpy_helper.from_array(values, name))
    return name
