"""What a rule sees of one node, and how it records what it found."""

import math
from dataclasses import dataclass

from genscore.child.graph.node import Node
from genscore.child.graph.plain import Graph
from genscore.child.graph.shapes import ELEMENTWISE, Shapes
from genscore.child.mec.ledger import Use
from genscore.child.mec.values import Constant, Signal, Stage, merged

REAL_VALUES = Signal(reals=math.inf)
"""As many as the output has room for: the walk clips every result to its size."""


@dataclass(frozen=True)
class Step:
    node: Node
    inputs: list[Signal | Constant]
    graph: Graph
    shapes: Shapes
    uses: list[Use]

    @property
    def signals(self) -> list[Signal]:
        return [value for value in self.inputs if isinstance(value, Signal)]

    def constants(self, which: slice = slice(None)) -> Constant:
        return merged(value for value in self.inputs[which] if isinstance(value, Constant))

    def constant(self, index: int) -> Constant:
        """Empty if that input is left out or depends on the example."""
        return self.constants(slice(index, index + 1))

    def shape(self, index: int) -> tuple[int, ...] | None:
        """An input's shape, if all of it is known."""
        shape = self.shapes.known.get(self.node.input(index))
        return None if shape is None or None in shape else tuple(length or 0 for length in shape)

    def record(self, use: Use) -> Use:
        self.uses.append(use)
        return use

    def passed_on(self) -> Signal:
        """The rule for an operation without parameters: the sum of what comes in."""
        signals = self.signals
        stage = max((signal.stage for signal in signals), default=Stage.HIDDEN)
        if self.node.op not in ELEMENTWISE and not self.node.op.startswith("Reduce"):
            return Signal(sum(s.reals for s in signals), sum(s.bits for s in signals), stage)
        largest = {s.origin: s for s in sorted(signals, key=lambda s: (s.reals, s.bits))}
        origin = signals[0].origin if len(largest) == 1 else ""
        return Signal(sum(s.reals for s in largest.values()), sum(s.bits for s in largest.values()), stage, origin)
