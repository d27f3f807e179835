"""One small rule for each family of layers. docs/operators.md lists them.

A rule records the weights that a node uses and returns what the node puts out. It returns None for a node that it does
not cover, whose constants then count in full.
"""

from collections.abc import Callable

from genscore.child.graph.shapes import NORMALISATIONS
from genscore.child.mec.rules import dense, elementwise, neighbours, shared, svm, trees, weightless
from genscore.child.mec.step import Signal, Step

Rule = Callable[[Step], Signal | None]

RULES: dict[str, Rule] = {
    "MatMul": dense.matmul,
    "Einsum": dense.einsum,
    "ReduceSum": dense.weighted_sum,
    **dict.fromkeys(["LinearClassifier", "LinearRegressor"], dense.linear_model),
    "Conv": dense.convolution,
    "ConvTranspose": shared.convolution,
    **dict.fromkeys(["LSTM", "GRU", "RNN"], shared.recurrent),
    **dict.fromkeys(["Gather", "GatherElements", "GatherND", "ArrayFeatureExtractor"], shared.lookup),
    "Loop": shared.lookup_in_a_loop,
    "Concat": shared.concatenation,
    **dict.fromkeys(["Add", "Sub", "Sum"], elementwise.shift),
    **dict.fromkeys(["Mul", "Div"], elementwise.scale),
    **dict.fromkeys(["PRelu", "Pow", "Min", "Max", "Where"], elementwise.per_channel),
    **dict.fromkeys(["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"], elementwise.comparison),
    **dict.fromkeys([*sorted(NORMALISATIONS), "Scaler"], elementwise.normalisation),
    **dict.fromkeys(["TreeEnsembleClassifier", "TreeEnsembleRegressor"], trees.ensemble),
    "TreeEnsemble": trees.ensemble_v5,
    **dict.fromkeys(["SVMClassifier", "SVMRegressor"], svm.machine),
    **dict.fromkeys(["Scan", "com.microsoft.CDist"], neighbours.stored_rows),
    **dict.fromkeys(weightless.REARRANGEMENTS, weightless.rearrangement),
    **dict.fromkeys(weightless.ENCODERS, weightless.encoder),
    **dict.fromkeys(weightless.CHOICES, weightless.choice),
    **dict.fromkeys(weightless.WITH_SETTINGS, weightless.with_settings),
}
