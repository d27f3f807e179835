"""Rewrites for the habits of single exporters, after which their graphs take and give plain tensors."""

import re
from collections import defaultdict

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from genscore.child.graph.plain import ML_DOMAIN
from genscore.child.graph.traversal import attribute_of, needed_names, weight_names

_ML_NET_PREDICTION = re.compile(r"(PredictedLabel|Score|Probability)\.(output|onnx)")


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


def name_binary_labels(graph: onnx.GraphProto) -> None:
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
        parts.append(f"genscore_features_{key}")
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
