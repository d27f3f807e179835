"""Trace a computed constant, such as a transposed or sliced weight, back to the stored tensors behind it."""

from genscore.child.graph.spellings import DYNAMIC_SCALE
from genscore.child.mec.step import Step
from genscore.child.mec.values import Constant, merged

READ_ONLY_A_SHAPE = {"Shape", "Size", "ConstantOfShape", "EyeLike"}

_VALUES_FROM_FIRST_INPUT = {
    *("Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Slice", "Split", "Gather", "Pad", "Resize", "Trilu"),
    *("ReduceSum", "ReduceSumSquare", "ReduceMean", "ReduceL2", "Pow", "Clip"),
}
_ARITHMETIC = {"Add", "Sub", "Mul", "Div"}


def derived(step: Step) -> Constant:
    if step.node.op in READ_ONLY_A_SHAPE:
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
