"""Nearest neighbours: each stored row can hold one label."""

from dataclasses import replace

from genscore.child.mec.layers import Use
from genscore.child.mec.step import REAL_VALUES, Constant, Signal, Stage, Step

_KIND = "neighbours"
_PICK_NEIGHBOURS = {"TopK", "ArgMin", "Less", "LessOrEqual"}


def stored_rows(step: Step) -> Signal | None:
    """Distances from the example to each row of one matrix, from which the nearest are then picked."""
    rows, shape = step.constant(1), step.shape(1)
    if len(step.inputs) - step.node.captured != 2 or not rows.size or shape is None or len(shape) != 2:
        return None
    if step.constants(slice(2, None)).learned().size or Constant(step.node.inside).learned().size:
        return None
    if not step.graph.reaches(step.node, _PICK_NEIGHBOURS, avoiding={"MatMul"}):
        return None
    return _record(step, rows, shape[0])


def by_angle(step: Step, side: int, rows: int) -> Signal | None:
    """Cosine distance is spelled as two products: with the stored rows, and with their lengths."""
    matrix = step.constant(side)
    if any(use.weights == matrix.stored for use in step.uses_by_kind[_KIND]):
        return step.passed_on()
    is_measured = any(node.op == "ReduceSumSquare" for node in step.graph.consumers[step.node.inputs[side]])
    if is_measured and step.graph.reaches(step.node, _PICK_NEIGHBOURS, avoiding={"MatMul"}):
        return _record(step, matrix, rows)
    return None


def were_picked(step: Step) -> bool:
    return bool(step.uses_by_kind[_KIND])


def _record(step: Step, matrix: Constant, rows: int) -> Signal:
    step.record(Use(step.node.name, _KIND, "extended", matrix.stored, rows, f"{rows:,} stored rows"))
    return replace(REAL_VALUES, stage=Stage.CHOICE)
