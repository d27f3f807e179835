"""Weights that are applied at many positions of one example: all of them count, and real values come out."""

import math
from dataclasses import replace

from genscore.child.graph import traversal
from genscore.child.graph.stored import Stored
from genscore.child.mec.layers import Bias, Use
from genscore.child.mec.rules import fallback, neighbours
from genscore.child.mec.step import REAL_VALUES, Constant, Signal, Stage, Step, merged

_RULE = "all {parameters} parameters, because they are reused across positions"


def all_parameters(step: Step, kind: str, weights: Constant, units: int = 0, bias: Constant | None = None) -> Signal:
    use = step.record(Use(step.node.name, kind, "extended", weights.stored, weights.size, _RULE, units))
    if bias and bias.size >= units:
        use.bias = Bias(bias.stored, bias.size)
    return replace(REAL_VALUES, layer=use if units else None)


def convolution(step: Step) -> Signal | None:
    kernel, shape = step.constant(1), step.shape(1)
    if not kernel.size or shape is None or step.constant(0).size:
        return None
    channels = shape[0] if step.node.op == "Conv" else shape[1] * step.node.attribute("group", 1)
    return all_parameters(step, "convolution", kernel, channels, step.constant(2))


def recurrent(step: Step) -> Signal:
    """ONNX has two bias vectors that are only ever added together, so one of them counts."""
    states_and_peepholes = step.constants(slice(5, None)).learned()
    weights = merged([step.constants(slice(1, 3)), states_and_peepholes])
    use = step.record(Use(step.node.name, "recurrent", "extended", weights.stored, weights.size, _RULE))
    if (bias := step.constant(3).stored) and step.constant(3).size > 1:
        use.units = math.prod(step.shape(3) or [step.constant(3).size]) // 2
        use.bias, use.uncounted = Bias(bias, use.units), (Stored(step.node.name, (use.units,)),)
        use.rule = "all {parameters} parameters, less {biases} because the two bias vectors count once"
    return REAL_VALUES


def lookup(step: Step) -> Signal | None:
    table = step.constant(0)
    if not table.size:
        return None
    holds_labels = table.is_vector and (not table.learned().size or neighbours.were_picked(step))
    weighs_trees = table.size == len(step.uses_by_kind["trees"])  # as in AdaBoost's weighted median
    if (holds_labels or weighs_trees) and step.signals[0].stage is Stage.CHOICE:
        return step.passed_on()
    is_matrix = all(tensor.may_be_learned and len(tensor.shape) > 1 for tensor in table.stored)
    if is_matrix and not fallback.is_naive_bayes(step):
        return all_parameters(step, "embedding", table)
    return fallback.counted(step, table)


def lookup_in_a_loop(step: Step) -> Signal | None:
    """torch spells EmbeddingBag as a loop that gathers from one table."""
    table = step.constants().learned()
    if len(table.stored) != 1 or Constant(step.node.inside).learned().size:
        return None
    names = {name for index, name in enumerate(step.node.inputs) if step.constant(index).learned().size}
    consumers = [node for node in step.node.bodies[0].node if names.intersection(traversal.needed_names(node))]
    if consumers and all(node.op_type == "Gather" for node in consumers):
        return all_parameters(step, "embedding", table)
    return None


def concatenation(step: Step) -> Signal:
    """A learned constant that joins a sequence, such as a class token, is an embedding."""
    token = step.constants().learned()
    return all_parameters(step, "embedding", token) if token.size else step.passed_on()
