"""Whatever no rule covers counts in full, so that nothing learned silently counts as zero."""

from onnx import TensorProto

from genscore.child.graph.spellings import SPELLINGS
from genscore.child.mec.layers import Use
from genscore.child.mec.step import REAL_VALUES, Constant, Signal, Stage, Step, merged


def count_in_full(step: Step) -> Signal:
    held = merged([step.constants(), Constant(step.node.inside)])
    if "." in step.node.op and step.node.op not in SPELLINGS:
        # Nothing says what another domain's constants mean, so even lone numbers and integers may be learned.
        unknown = tuple(tensor for tensor in held.stored if tensor.element != TensorProto.STRING)
    elif step.node.bodies:
        matrices = (tensor for tensor in held.stored if tensor.may_be_learned and len(tensor.long_axes) > 1)
        unknown = merged([held.learned(), Constant(tuple(matrices))]).stored
    else:
        unknown = held.learned().stored
    return counted(step, Constant(unknown)) if unknown else step.passed_on()


def counted(step: Step, constant: Constant) -> Signal:
    step.record(estimate(step.node.name, constant, step.node.op))
    return REAL_VALUES


def is_naive_bayes(step: Step) -> bool:
    """skl2onnx sums log-probabilities with the operators of a dense layer, but they were counted, not fitted."""
    return step.signals[0].stage is Stage.INPUT and all(
        step.graph.reaches(step.node, {op}, avoiding={"MatMul"}) for op in ("ReduceLogSumExp", "ArrayFeatureExtractor")
    )


def estimate(name: str, constant: Constant, op: str = "a constant output") -> Use:
    rule = "all {parameters} values, for want of a rule for " + op.replace("{", "{{").replace("}", "}}")
    return Use(name, "other", "estimated", constant.stored, constant.size, rule)
