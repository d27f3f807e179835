"""What a rule sees of one node: its inputs, each a signal that depends on the example or a constant."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from genscore.child.graph.plain import Graph, Node
from genscore.child.graph.shapes import ELEMENTWISE, Shapes
from genscore.child.graph.stored import Stored
from genscore.child.mec.layers import Use

_MASKED_OUT = -1e4


class Stage(IntEnum):
    INPUT = 0
    """No learned layer has touched it yet."""
    HIDDEN = 1
    CHOICE = 2
    """It says which class or which stored rows won."""


@dataclass(frozen=True)
class Signal:
    """What a tensor carries for one example. A count that is not known is infinite."""

    reals: float
    bits: float = 0
    stage: Stage = Stage.HIDDEN
    origin: str = ""
    """The tensor that this one is an element-wise function of, so that `x * sigmoid(x)` carries no more than `x`."""
    layer: Use | None = None
    """The layer whose weighted sums these still are. A shift here is that layer's bias."""
    scale: "Constant | None" = None
    """The vector that has just multiplied it. A sum now would make that vector a unit's weights."""

    def clipped(self, size: float) -> "Signal":
        reals = min(self.reals, size)
        return replace(self, reals=reals, bits=min(self.bits, size - reals) if reals < size else 0)


@dataclass(frozen=True)
class Constant:
    """A tensor that is the same for every example, and the stored tensors that its values come from."""

    stored: tuple[Stored, ...] = ()

    @property
    def size(self) -> int:
        return sum(tensor.size for tensor in self.stored)

    @property
    def is_vector(self) -> bool:
        return all(len(tensor.long_axes) <= 1 for tensor in self.stored)

    def learned(self) -> "Constant":
        """Without settings, shapes, indices and masks."""
        return Constant(tuple(tensor for tensor in self.stored if tensor.may_be_learned and not _is_mask(tensor)))


def merged(constants: Iterable[Constant]) -> Constant:
    return Constant(tuple(dict.fromkeys(tensor for constant in constants for tensor in constant.stored)))


def _is_mask(tensor: Stored) -> bool:
    """Whether it only switches values on and off. Learned values give themselves away within the first few."""
    values = tensor.values()
    if values is None:
        return False
    flat = values.reshape(-1)
    if flat.dtype.kind in "iu":
        return all(len(np.unique(part)) <= 2 for part in (flat[:256], flat)) and tensor.size > 8
    return all(((part == 0) | (part == 1) | (part <= _MASKED_OUT)).all() for part in (flat[:256], flat))


REAL_VALUES = Signal(reals=math.inf)
"""As many as the output has room for: the walk clips every result to its size."""


@dataclass(frozen=True)
class Step:
    node: Node
    inputs: list[Signal | Constant]
    graph: Graph
    shapes: Shapes
    uses: list[Use]
    uses_by_kind: defaultdict[str, list[Use]]
    """So that no rule searches all uses at every node."""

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
        return self.shapes.complete(self.node.input(index))

    def record(self, use: Use) -> Use:
        self.uses.append(use)
        self.uses_by_kind[use.kind].append(use)
        return use

    def passed_on(self) -> Signal:
        """The rule for an operation without parameters: the sum of what comes in."""
        signals = self.signals
        stage = max((signal.stage for signal in signals), default=Stage.HIDDEN)
        origin = ""
        if self.node.op in ELEMENTWISE or self.node.op.startswith("Reduce"):
            by_size = sorted(signals, key=lambda signal: (signal.reals, signal.bits))
            signals = list({signal.origin: signal for signal in by_size}.values())  # the largest of each origin
            origin = signals[0].origin if len(signals) == 1 else ""
        return Signal(sum(signal.reals for signal in signals), sum(signal.bits for signal in signals), stage, origin)
