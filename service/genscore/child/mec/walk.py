"""Follow one example through the graph, applying each operator's rule."""

from dataclasses import replace

from genscore.child.graph import shapes
from genscore.child.graph.node import Node
from genscore.child.graph.plain import Graph
from genscore.child.mec.ledger import Use
from genscore.child.mec.rules import RULES, constants, unruled
from genscore.child.mec.step import Step
from genscore.child.mec.values import Constant, Signal, Stage, merged


def walk(graph: Graph) -> list[Use]:
    sizes = shapes.infer(graph)
    uses: list[Use] = []
    values: dict[str, Signal | Constant] = {name: Constant((tensor,)) for name, tensor in graph.stored.items()}
    for value in graph.inputs:
        values[value.name] = Signal(sizes.per_example(value.name), stage=Stage.INPUT, origin=value.name)
    for node in graph.nodes:
        result = _result(Step(node, [values.get(name, Constant()) for name in node.inputs], graph, sizes, uses))
        for name in filter(None, node.outputs):
            values[name] = result if isinstance(result, Constant) else _fitted(result, node, name, sizes)
    outputs = (values.get(value.name) for value in graph.outputs)
    if exposed := merged(value for value in outputs if isinstance(value, Constant)).learned().stored:
        uses.append(unruled.estimate("outputs", Constant(exposed)))
    return uses


def _result(step: Step) -> Signal | Constant:
    if not step.signals or step.node.op in constants.READ_ONLY_A_SHAPE:
        return constants.derived(step)
    rule = RULES.get(step.node.op)
    return (rule(step) if rule else None) or unruled.count_in_full(step)


def _fitted(signal: Signal, node: Node, name: str, sizes: shapes.Shapes) -> Signal:
    is_label = node.op.endswith("Classifier") and name == node.outputs[0]
    stage = Stage.CHOICE if is_label else signal.stage
    return replace(signal, stage=stage, origin=signal.origin or name).clipped(sizes.per_example(name))
