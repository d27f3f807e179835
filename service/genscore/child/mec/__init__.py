"""Count Memory Equivalent Capacity by following one example through the graph. docs/capacity.md has the method."""

from collections import defaultdict
from dataclasses import replace

from genscore.child.graph import shapes
from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.plain import Graph, Node
from genscore.child.graph.spellings import DYNAMIC_SCALE, plain_graph
from genscore.child.graph.structure import malformed
from genscore.child.mec.layers import Use, add_up
from genscore.child.mec.rules import RULES, fallback
from genscore.child.mec.step import Constant, Signal, Stage, Step, merged
from genscore.contract.plan import CountedWeights
from genscore.errors import quoted
from genscore_schemas.options import TreeRule

_READ_ONLY_A_SHAPE = {"Shape", "Size", "ConstantOfShape", "EyeLike"}
_VALUES_FROM_FIRST_INPUT = {
    *("Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Slice", "Split", "Gather", "Pad", "Resize", "Trilu"),
    *("ReduceSum", "ReduceSumSquare", "ReduceMean", "ReduceL2", "Pow", "Clip"),
}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}


def count(model: LoadedModel, tree_rule: TreeRule) -> CountedWeights:
    try:
        return add_up(_weight_uses(plain_graph(model)), tree_rule)
    except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise malformed(f"has a node whose inputs or attributes do not fit its operator ({quoted(error)})") from error


def _weight_uses(graph: Graph) -> list[Use]:
    sizes = shapes.infer(graph)
    uses: list[Use] = []
    uses_by_kind: defaultdict[str, list[Use]] = defaultdict(list)
    values: dict[str, Signal | Constant] = {name: Constant((tensor,)) for name, tensor in graph.stored.items()}
    for value in graph.inputs:
        values[value.name] = Signal(sizes.per_example(value.name), stage=Stage.INPUT, origin=value.name)
    for node in graph.nodes:
        inputs = [values.get(name, Constant()) for name in node.inputs]
        result = _result(Step(node, inputs, graph, sizes, uses, uses_by_kind))
        for name in filter(None, node.outputs):
            values[name] = result if isinstance(result, Constant) else _fitted(result, node, name, sizes)
    outputs = (values.get(value.name) for value in graph.outputs)
    exposed = merged(value for value in outputs if isinstance(value, Constant)).learned()
    if exposed.stored:
        uses.append(fallback.estimate("outputs", exposed))
    return uses


def _result(step: Step) -> Signal | Constant:
    if not step.signals or step.node.op in _READ_ONLY_A_SHAPE:
        return _derived_constant(step)
    rule = RULES.get(step.node.op)
    return (rule(step) if rule else None) or fallback.count_in_full(step)


def _fitted(signal: Signal, node: Node, name: str, sizes: shapes.Shapes) -> Signal:
    is_label = node.op.endswith("Classifier") and name == node.outputs[0]
    stage = Stage.CHOICE if is_label else signal.stage
    return replace(signal, stage=stage, origin=signal.origin or name).clipped(sizes.per_example(name))


def _derived_constant(step: Step) -> Constant:
    """Trace a computed constant, such as a transposed or sliced weight, back to the stored tensors behind it."""
    if step.node.op in _READ_ONLY_A_SHAPE:
        return Constant()
    if step.node.op in _VALUES_FROM_FIRST_INPUT:
        return step.constant(0)
    operands = [step.constant(index) for index in range(len(step.inputs))]
    if step.node.op == "Mul" and DYNAMIC_SCALE in step.constants().stored:
        return Constant()
    if step.node.op in _ARITHMETIC and not step.constants().is_vector:
        # A vector that meets a matrix is a scale or a zero point.
        operands = [operand for operand in operands if not operand.is_vector]
    return merged([*operands, Constant(step.node.inside)])
