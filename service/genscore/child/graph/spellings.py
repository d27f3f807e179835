"""Make the plain graph, in which fused and quantised operators are spelled as the plain ones that they stand for.

The result has the same weights, wiring and shapes, but is not meant to run: scales and zero points are gone, and Relu
stands for any activation.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from onnx import TensorProto, ValueInfoProto, helper

from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.plain import Graph, Node
from genscore.child.graph.signature import batch_axis
from genscore.child.graph.stored import Stored, is_constant, stored_in

MIX = "Mix"
"""Stands for an operation without parameters whose result is shaped like its first input."""

DYNAMIC_SCALE = Stored("dynamic scale", ())
"""Stands for a scale or a zero point that is worked out from the data."""
_PACKED_TYPES = {2: TensorProto.UINT2, 4: TensorProto.UINT4}

Spelling = Callable[[Node, dict[str, Stored]], list[Node]]
"""May add the tensors that its nodes need to the stored ones."""


def plain_graph(model: LoadedModel) -> Graph:
    graph, folder = model.proto.graph, model.weights_folder
    stored = {tensor.name: tensor for tensor in stored_in(graph, folder)}
    written = (Node.from_proto(proto, folder) for proto in graph.node if not is_constant(proto))
    nodes = []
    for node in _live(list(written), graph.output):
        nodes += SPELLINGS[node.op](node, stored) if node.op in SPELLINGS else [node]
    return Graph(
        nodes=_live(nodes, graph.output),
        stored=stored,
        inputs=[value for value in graph.input if value.name not in stored],
        batch_axes={value.name: batch_axis(value, graph) for value in graph.input},
        outputs=list(graph.output),
        opsets={entry.domain: entry.version for entry in model.proto.opset_import},
    )


def _live(nodes: list[Node], outputs: Iterable[ValueInfoProto]) -> list[Node]:
    """The nodes that some output needs."""
    needed, live = {value.name for value in outputs}, []
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            needed.update(filter(None, node.inputs))
            live.append(node)
    return live[::-1]


class _Chain:
    """Builds the nodes that replace one node."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._nodes: list[Node] = []

    def apply(self, op: str, *inputs: str, **attributes: list[int]) -> str:
        """Add a node and return its result. An Add with an input left out adds nothing."""
        if op == "Add" and not all(inputs):
            return inputs[0]
        result = f"{self._node.outputs[0]}#{len(self._nodes)}"
        protos = {name: helper.make_attribute(name, value) for name, value in attributes.items()}
        self._nodes.append(Node(op, self._node.name, list(inputs), [result], protos))
        return result

    def transposed(self, name: str, flag: str, stored: dict[str, Stored]) -> str:
        if not self._node.attribute(flag):
            return name
        rank = len(stored[name].shape) if name in stored else 2
        return self.apply("Transpose", name, perm=[*range(rank - 2), rank - 1, rank - 2])

    def finish(self, result: str, *more: str) -> list[Node]:
        """The nodes, with the results under the names of the original outputs."""
        if "activation" in self._node.attributes:
            result = self.apply("Relu", result)
        pairs = zip((result, *more), self._node.outputs, strict=False)
        renamings = [Node("Identity", self._node.name, [made], [output]) for made, output in pairs if made and output]
        return [*self._nodes, *renamings]


def _renamed(op: str, *inputs: int) -> Spelling:
    return lambda node, _: [replace(node, op=op, inputs=[node.input(index) for index in inputs], inside=())]


def _product(left: int, right: int, bias: int | None = None) -> Spelling:
    def spelling(node: Node, stored: dict[str, Stored]) -> list[Node]:
        chain = _Chain(node)
        first = chain.transposed(node.input(left), "transA", stored)
        second = chain.transposed(node.input(right), "transB", stored)
        added = node.input(bias) if bias and node.attribute("beta", 1) else ""
        return chain.finish(chain.apply("Add", chain.apply("MatMul", first, second), added))

    return spelling


def _fused_matmul(node: Node, stored: dict[str, Stored]) -> list[Node]:
    """Between two computed tensors of unknown rank there is no Transpose to spell, and no weight to count."""
    if node.input(0) in stored or node.input(1) in stored or not (node.attribute("transA") or node.attribute("transB")):
        return _product(0, 1)(node, stored)
    return [node]


def _packed_product(node: Node, stored: dict[str, Stored]) -> list[Node]:
    chain, unpacked = _Chain(node), f"{node.inputs[1]}#unpacked"
    element = _PACKED_TYPES.get(node.attribute("bits", 4), TensorProto.UINT8)
    stored.setdefault(unpacked, Stored(node.inputs[1], (node.attributes["K"].i, node.attributes["N"].i), element))
    return chain.finish(chain.apply("Add", chain.apply("MatMul", node.inputs[0], unpacked), node.input(5)))


def _fused_conv(node: Node, _: dict[str, Stored]) -> list[Node]:
    chain, convolved = _Chain(node), f"{node.outputs[0]}#convolved"
    conv = replace(node, op="Conv", inputs=node.inputs[:3], outputs=[convolved], inside=())
    return [conv, *chain.finish(chain.apply("Add", convolved, node.input(3)))]


def _dynamic_quantisation(node: Node, stored: dict[str, Stored]) -> list[Node]:
    stored.update(dict.fromkeys(node.outputs[1:], DYNAMIC_SCALE))
    return _Chain(node).finish(node.inputs[0])


def _quantised_concat(node: Node, _: dict[str, Stored]) -> list[Node]:
    return [replace(node, op="Concat", inputs=node.inputs[2::3])]


def _quantised_lstm(node: Node, _: dict[str, Stored]) -> list[Node]:
    chain = _Chain(node)
    weights = [chain.apply("Transpose", name, perm=[0, 2, 1]) for name in node.inputs[1:3]]
    return [*chain.finish(""), replace(node, op="LSTM", inputs=[node.inputs[0], *weights, *node.inputs[3:8]])]


def _bias_and_activation(node: Node, _: dict[str, Stored]) -> list[Node]:
    chain = _Chain(node)
    return chain.finish(chain.apply("Relu", chain.apply("Add", node.inputs[0], node.input(1))))


def _skip_normalisation(parameters: int) -> Spelling:
    def spelling(node: Node, _: dict[str, Stored]) -> list[Node]:
        chain = _Chain(node)
        total = chain.apply("Add", chain.apply("Add", node.inputs[0], node.input(2 + parameters)), node.inputs[1])
        return chain.finish(chain.apply("LayerNormalization", total, *node.inputs[2 : 2 + parameters]), "", "", total)

    return spelling


def _embedding_and_normalisation(node: Node, _: dict[str, Stored]) -> list[Node]:
    chain = _Chain(node)
    total = chain.apply("Sum", *(chain.apply("Gather", table, node.inputs[0]) for table in node.inputs[2:5] if table))
    return chain.finish(chain.apply("LayerNormalization", total, *node.inputs[5:7]), "", total)


def _attention(extras: slice) -> Spelling:
    def spelling(node: Node, _: dict[str, Stored]) -> list[Node]:
        chain = _Chain(node)
        projected = chain.apply("Add", chain.apply("MatMul", *node.inputs[:2]), node.input(2))
        return chain.finish(chain.apply(MIX, node.inputs[0], projected, *node.inputs[extras]))

    return spelling


def _multi_head_attention(node: Node, stored: dict[str, Stored]) -> list[Node]:
    """Its one bias tensor belongs to the three projections before it."""
    chain, parts = _Chain(node), node.inputs[:3]
    if packed := stored.get(node.input(3)):
        for index, part in enumerate(parts):
            bias = f"{packed.name}#{index}"
            stored.setdefault(bias, Stored(packed.name, (packed.size // 3,)))
            parts[index] = chain.apply("Add", part, bias)
    return chain.finish(chain.apply(MIX, *parts, *node.inputs[3 + bool(packed) :]))


_CONTRIBUTED: dict[str, Spelling] = {
    "FusedGemm": _product(0, 1, 2),
    "QGemm": _product(0, 3, 6),
    "FusedMatMul": _fused_matmul,
    "MatMulInteger16": _product(0, 1),
    "DynamicQuantizeMatMul": _product(0, 1, 4),
    "MatMulIntegerToFloat": _product(0, 1, 6),
    "MatMulNBits": _packed_product,
    "MatMulBnb4": _packed_product,
    "FusedConv": _fused_conv,
    "QLinearConv": _renamed("Conv", 0, 3, 8),
    "DynamicQuantizeLSTM": _quantised_lstm,
    "QLinearAdd": _renamed("Add", 0, 3),
    "QLinearMul": _renamed("Mul", 0, 3),
    "QLinearWhere": _renamed("Where", 0, 1, 4),
    "QLinearConcat": _quantised_concat,
    "QLinearAveragePool": _renamed("AveragePool", 0),
    "QLinearGlobalAveragePool": _renamed("GlobalAveragePool", 0),
    "QLinearSoftmax": _renamed("Softmax", 0),
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear"], _renamed("Identity", 0)),
    **dict.fromkeys(["Gelu", "QuickGelu", "QLinearSigmoid", "QLinearLeakyRelu"], _renamed("Relu", 0)),
    **dict.fromkeys(["BiasGelu", "FastGelu"], _bias_and_activation),
    "SkipLayerNormalization": _skip_normalisation(2),
    "SkipSimplifiedLayerNormalization": _skip_normalisation(1),
    "EmbedLayerNormalization": _embedding_and_normalisation,
    "Attention": _attention(slice(3, None)),
    "QAttention": _attention(slice(5, 6)),
    "MultiHeadAttention": _multi_head_attention,
}

SPELLINGS: dict[str, Spelling] = {
    "Gemm": _product(0, 1, 2),
    "MatMulInteger": _product(0, 1),
    "QLinearMatMul": _product(0, 3),
    "ConvInteger": _renamed("Conv", 0, 1),
    "QLinearConv": _renamed("Conv", 0, 3, 8),
    **dict.fromkeys(["QuantizeLinear", "DequantizeLinear", "CastLike"], _renamed("Identity", 0)),
    "DynamicQuantizeLinear": _dynamic_quantisation,
    **{f"com.microsoft.{op}": spelling for op, spelling in _CONTRIBUTED.items()},
}
