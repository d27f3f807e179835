"""Nearest neighbours: each stored row can hold one label."""

from dataclasses import replace

from genscore.mec.ledger import Use
from genscore.mec.step import REAL_VALUES, Step
from genscore.mec.values import Constant, Signal, Stage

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
    step.record(Use(step.node.name, "neighbours", "extended", rows.stored, shape[0], f"{shape[0]:,} stored rows"))
    return replace(REAL_VALUES, stage=Stage.CHOICE)
