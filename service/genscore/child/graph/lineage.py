"""Follow each value of a row from the graph's inputs to the encoders and trees that read it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx
from onnx import NodeProto, TensorProto

from genscore.child.graph.traversal import Constants, attribute_of

_ENCODERS = {"OneHotEncoder": "cats_strings", "CategoryMapper": "cats_strings", "LabelEncoder": "keys_strings"}
_TREES = {"TreeEnsembleClassifier", "TreeEnsembleRegressor"}
_RESHAPES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
_KEEP_EACH_VALUE = {*_RESHAPES, "Cast"}
_ARITHMETIC = {"Scaler", "Add", "Sub", "Mul", "Div", "Pow", "Neg", "Abs", "Sqrt", "Log", "Exp", "Clip"}
"""With constants, each changes a value in its place, and leaves a missing one missing."""
_READ_NO_VALUE = {"Shape", "Size"}


class Cell(NamedTuple):
    """One value of a row."""

    input: str
    position: int


@dataclass
class Lineage:
    categories: dict[Cell, list[str]] = field(default_factory=dict)
    """For text that only encoders read: the texts that they know."""
    unrouted: set[Cell] = field(default_factory=set)
    """What scikit-learn's trees split on. Their export does not say where a missing value goes."""
    boosted: dict[Cell, set[float]] = field(default_factory=dict)
    """What other trees split on, with the category codes that they test it for, if any."""


def trace(graph: onnx.GraphProto, widths: Mapping[str, int]) -> Lineage:
    """`widths` has the number of values in a row of each input."""
    if not any(node.op_type in _ENCODERS or node.op_type in _TREES for node in graph.node):
        return Lineage()
    tracer = _Tracer(graph, widths)
    for node in graph.node:
        tracer.visit(node)
    return tracer.lineage()


_Row = list[Cell | None]
"""For each value in a tensor's row, the cell that it still is."""


class _Tracer:
    def __init__(self, graph: onnx.GraphProto, widths: Mapping[str, int]) -> None:
        self._constants = Constants(graph)
        self._rows: dict[str, _Row] = {name: [Cell(name, at) for at in range(width)] for name, width in widths.items()}
        self._unplaced: dict[str, set[Cell]] = defaultdict(set)
        """Cells that are somewhere in a tensor, after a part of unknown width."""
        self._categories: dict[Cell, dict[str, None]] = defaultdict(dict)
        self._read_otherwise: set[Cell | None] = set()
        self._rescaled: set[Cell | None] = set()
        self._trees: list[NodeProto] = []

    def visit(self, node: NodeProto) -> None:
        if node.op_type in _TREES:
            self._trees.append(node)
        elif node.input and node.output and node.op_type not in _READ_NO_VALUE:
            row = self._result(node)
            if row is not None:
                self._rows[node.output[0]] = row

    def lineage(self) -> Lineage:
        found = Lineage({cell: list(texts) for cell, texts in self._categories.items()})
        for cell in found.categories.keys() & self._read_otherwise:
            del found.categories[cell]
        routes = any(any(attribute_of(tree, "nodes_missing_value_tracks_true").ints) for tree in self._trees)
        for tree in self._trees:
            # XGBoost and CatBoost compare in other ways, and may well send every missing value to one side.
            if routes or attribute_of(tree, "nodes_modes").strings[:1] != [b"BRANCH_LEQ"]:
                for cell, codes in self._splits(tree).items():
                    if cell not in self._rescaled:  # or else the trees learned it as a quantity
                        found.boosted.setdefault(cell, set()).update(codes)
            else:
                found.unrouted.update(self._splits(tree))
        return found

    def _result(self, node: NodeProto) -> _Row | None:
        row = self._rows.get(node.input[0])
        if node.op_type in _KEEP_EACH_VALUE:
            self._unplaced[node.output[0]] = self._unplaced[node.input[0]]
            return row
        if node.op_type in _ARITHMETIC and (operand := self._only_operand(node)):
            self._unplaced[node.output[0]] = self._unplaced[operand]
            self._rescaled.update(self._rows.get(operand, []), self._unplaced[operand])
            return self._rows.get(operand)
        if node.op_type == "Concat":
            return self._joined(node)
        if node.op_type == "Where":  # as in an imputer of text, which keeps the cells that are not missing
            return next((self._rows[name] for name in node.input[1:] if any(self._rows.get(name, []))), None)
        if row is not None and (picked := self._picked(node, row)) is not None:
            return picked
        if row is not None and node.op_type in _ENCODERS:
            return self._encoded(node, row)
        if row is not None and node.op_type == "Imputer":
            return [None] * len(row)
        self._read_otherwise.update(cell for name in node.input for cell in self._rows.get(name, []))
        return None

    def _only_operand(self, node: NodeProto) -> str | None:
        """The one input that is no constant, unless a constant widens it."""
        operands = [name for name in node.input if name and name not in self._constants]
        if len(operands) != 1:
            return None
        is_single = len(self._rows.get(operands[0], [])) == 1
        widens = is_single and any(len(self._constants.of_input(node, at)) > 1 for at in range(len(node.input)))
        return None if widens else operands[0]

    def _joined(self, node: NodeProto) -> _Row | None:
        parts = [self._rows.get(name) for name in node.input]
        row = [cell for part in parts for cell in part or []]
        if None not in parts:
            return row
        self._unplaced[node.output[0]] = set(filter(None, row)).union(*(self._unplaced[name] for name in node.input))
        return None

    def _picked(self, node: NodeProto, row: _Row) -> _Row | None:
        along_the_row = ([1], [-1])
        first, second, third = (self._constants.of_input(node, position) for position in (1, 2, 3))
        gathers = node.op_type == "Gather" and [attribute_of(node, "axis").i] in along_the_row
        if gathers or node.op_type == "ArrayFeatureExtractor":
            return [row[at] for at in first] if first and all(abs(at) < len(row) for at in first) else None
        if node.op_type == "Slice" and len(node.input) == 4 and first and second and third in along_the_row:
            return row[first[0] : second[0]]
        return None

    def _encoded(self, node: NodeProto, row: _Row) -> _Row:
        texts = [text.decode(errors="replace") for text in attribute_of(node, _ENCODERS[node.op_type]).strings]
        for cell in filter(None, row if texts else []):
            self._categories[cell].update(dict.fromkeys(texts))
        is_one_hot = node.op_type == "OneHotEncoder"
        width = len(texts) + len(attribute_of(node, "cats_int64s").ints) if is_one_hot else 1
        return [None] * (len(row) * width)

    def _splits(self, tree: NodeProto) -> dict[Cell, set[float]]:
        """The cells that some trees split on, each with the values that they test it for being equal to."""
        row = self._rows.get(tree.input[0])
        if row is None:
            return {cell: set() for cell in self._unplaced[tree.input[0]]}
        features, modes = attribute_of(tree, "nodes_featureids").ints, attribute_of(tree, "nodes_modes").strings
        tests = set(zip(features, modes, strict=False))
        codes: dict[int, set[float]] = {feature: set() for feature, mode in tests if mode != b"LEAF"}
        if any(mode == b"BRANCH_EQ" for _, mode in tests):
            for feature, mode, value in zip(features, modes, attribute_of(tree, "nodes_values").floats, strict=False):
                if mode == b"BRANCH_EQ":
                    codes[feature].add(value)
        return {cell: codes[at] for at, cell in enumerate(row) if cell and at in codes}


def embedding_rows(graph: onnx.GraphProto) -> dict[str, int]:
    """For each input that holds ids: how many rows its embedding table has."""
    tables = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    sources = {value.name: value.name for value in graph.input}
    found = {}
    for node in graph.node:
        first, second, third = (*node.input, "", "", "")[:3]
        if node.op_type == "Constant" and len(attribute_of(node, "value").t.dims) == 2:
            tables[node.output[0]] = attribute_of(node, "value").t
        elif node.op_type in ("DequantizeLinear", "Identity") and first in tables:
            tables[node.output[0]] = tables[first]
        elif node.op_type in (*_RESHAPES, "Cast") and first in sources:
            sources[node.output[0]] = sources[first]
        elif node.op_type == "Gather" and first in tables and second in sources and not attribute_of(node, "axis").i:
            found[sources[second]] = tables[first].dims[0]
        elif node.op_type == "EmbedLayerNormalization" and first in sources and third in tables:
            found[sources[first]] = tables[third].dims[0]
    return found


def position_table(graph: onnx.GraphProto) -> TensorProto | None:
    """The learned table of positions, by the name that transformers gives it."""
    named = (tensor for tensor in graph.initializer if "position_embeddings.weight" in str(tensor.name))
    return next((tensor for tensor in named if len(tensor.dims) == 2), None)
