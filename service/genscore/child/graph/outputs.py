"""What a graph's own structure says about the meaning of its outputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import onnx

from genscore.child.graph.traversal import Constants, captured_names, subgraphs

ClassName = int | str

_CLASSIFIERS = {"LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier"}
_REGRESSORS = {"LinearRegressor", "SVMRegressor", "TreeEnsembleRegressor"}
_COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_GIVE_PROBABILITIES = {"Sigmoid", "HardSigmoid", "QLinearSigmoid", "Softmax", "QLinearSoftmax"}
_RESHAPES = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}
_CONVERSIONS = {*_RESHAPES, "Cast", "CastLike", "Clip", "ZipMap", "QuantizeLinear", "DequantizeLinear"}
_POSITION_OF_OUTPUT_SCALE = {
    "QuantizeLinear": 1,
    **dict.fromkeys(["QLinearSigmoid", "QLinearSoftmax"], 3),
    **dict.fromkeys(["QLinearAdd", "QLinearConv", "QLinearMatMul", "QLinearMul"], 6),
    "QGemm": 7,
}
_SELECTIONS = {"Gather", "Slice", "Split"}
_KEEP_THE_ORDER = {"Softmax", "LogSoftmax", "Sigmoid", "Log", "Exp"}
_LOOKUPS = {"ArrayFeatureExtractor", "Gather"}


@dataclass(frozen=True)
class Output:
    name: str
    is_label: bool
    """It holds the decision itself. An output of integers or text is a label even where this is False."""
    classes: list[ClassName] | None
    """In the order of the scores, where the graph lists them."""
    decided_from: str | None
    """For a label, the tensor of scores behind it."""
    is_probability: bool
    is_softmax: bool
    is_highest_score: bool
    """Beside a label, this is the confidence in whichever class won, and not the score of any one class."""
    gives_signs: bool
    """It holds -1 or 1, as an outlier detector's label does."""
    counts_from_one: bool
    """It holds the position of the highest score plus 1, as ML.NET's keys do."""
    quantized_with: list[str]
    """Where it is left as integers, the names of their scale and zero point."""
    from_regressor: bool
    origin: str
    """Logits and their softmax have the same origin, and so give the same predictions."""


def model_outputs(graph: onnx.GraphProto) -> list[Output]:
    tracer = _Tracer(graph)
    return [tracer.output(value.name) for value in graph.output]


class _Tracer:
    """Follows an output back through the nodes that only change its shape, its type or its scale."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._constants = Constants(graph)
        self._producers = {name: self._unbranched(node) for node in graph.node for name in node.output}

    def output(self, name: str) -> Output:
        tensor, node = self._made_by(name, _CONVERSIONS)
        decided_from = self._decided_from(tensor, node)
        _, selected_from = self._made_by(name, _CONVERSIONS | _SELECTIONS)
        source, zero, one = self._renumbered(name)
        return Output(
            name=name,
            is_label=decided_from is not None,
            classes=self._classes(name, node),
            decided_from=decided_from or None,
            is_probability=_gives_probabilities(selected_from),
            is_softmax=selected_from.op_type.endswith("Softmax") and _gives_probabilities(selected_from),
            is_highest_score=node.op_type in ("ReduceMax", "TopK") and decided_from is None,
            gives_signs=node.op_type == "Sign" or (source.op_type in _COMPARISONS and {zero, one} == {-1, 1}),
            counts_from_one=source.op_type == "ArgMax" and (zero, one) == (1, 2),
            quantized_with=_scale_and_zero_point(self._made_by(name, _RESHAPES)[1]),
            from_regressor=node.op_type in _REGRESSORS and not _gives_probabilities(node),
            origin=self._made_by(name, _CONVERSIONS | _KEEP_THE_ORDER)[0],
        )

    def _unbranched(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """torch spells a squeeze as an If where it does not know the axis's size."""
        operators = {inner.op_type for body in subgraphs(node) for inner in body.node}
        if node.op_type != "If" or not operators <= {*_RESHAPES, "Constant"}:
            return node
        taken = [name for name in captured_names(node) if name not in self._constants]
        return onnx.NodeProto(op_type="Identity", input=taken) if len(taken) == 1 else node

    def _steps_back(self, tensor: str, through: set[str]) -> Iterator[tuple[str, onnx.NodeProto]]:
        for _ in range(len(self._producers) + 1):
            node = self._producers.get(tensor, onnx.NodeProto())
            yield tensor, node
            if node.op_type not in through or not node.input:
                return
            tensor = node.input[0]

    def _made_by(self, tensor: str, through: set[str]) -> tuple[str, onnx.NodeProto]:
        *_, last = self._steps_back(tensor, through)
        return last

    def _renumbered(self, name: str) -> tuple[onnx.NodeProto, float, float]:
        """The node behind any sums and products with a constant, and what these make of its 0 and its 1."""
        scale, offset = 1.0, 0.0
        for _, node in self._steps_back(name, _CONVERSIONS | {"Add", "Mul"}):
            if node.op_type in ("Add", "Mul"):
                match self._constants.of_input(node, 1):
                    case [int(number) | float(number)] if node.op_type == "Add":
                        offset += scale * number
                    case [int(number) | float(number)]:
                        scale *= number
                    case _:
                        break
        return node, offset, offset + scale

    def _decided_from(self, tensor: str, node: onnx.NodeProto) -> str | None:
        if self._looks_up(node):
            tensor, node = self._made_by(node.input[1], _CONVERSIONS)
        if node.op_type in _CLASSIFIERS and len(node.output) == 2 and tensor == node.output[0]:
            return str(node.output[1])
        if node.op_type in {"ArgMax", *_COMPARISONS} or _is_position_of_highest(tensor, node):
            return next((name for name in node.input if name not in self._constants), None)
        return None

    def _classes(self, name: str, producer: onnx.NodeProto) -> list[ClassName] | None:
        if producer.op_type in _COMPARISONS:
            return [0, 1]
        if self._looks_up(producer):
            table = self._constants.of_input(producer, 0) if self._decided_from(name, producer) else []
            return _class_names(list(dict.fromkeys(table)))  # several clusters or stored rows may share a label
        for _, node in self._steps_back(name, _CONVERSIONS | {"Normalizer"}):
            for attribute in node.attribute:
                if attribute.name.startswith("classlabels_") and (attribute.ints or attribute.strings):
                    return _class_names([*attribute.ints, *attribute.strings])
        return None

    def _looks_up(self, node: onnx.NodeProto) -> bool:
        return node.op_type in _LOOKUPS and len(node.input) == 2 and node.input[0] in self._constants


def _is_position_of_highest(tensor: str, node: onnx.NodeProto) -> bool:
    takes_largest = all(attribute.i for attribute in node.attribute if attribute.name == "largest")
    return node.op_type == "TopK" and tensor in node.output[1:] and takes_largest


def _scale_and_zero_point(node: onnx.NodeProto) -> list[str]:
    start = _POSITION_OF_OUTPUT_SCALE.get(node.op_type, len(node.input))
    return list(filter(None, node.input[start : start + 2]))


def _gives_probabilities(node: onnx.NodeProto) -> bool:
    settings = {a.s or a.i for a in node.attribute if a.name in ("activation", "post_transform")}
    logistic = 2  # TreeEnsemble numbers its transforms
    return node.op_type in _GIVE_PROBABILITIES or not settings.isdisjoint({b"Sigmoid", b"LOGISTIC", logistic})


def _class_names(table: list[int | float | str | bytes]) -> list[ClassName] | None:
    if any(isinstance(name, float) and not name.is_integer() for name in table):
        return None
    texts = (name.decode(errors="replace") if isinstance(name, bytes) else name for name in table)
    return [name if isinstance(name, str) else int(name) for name in texts] or None
