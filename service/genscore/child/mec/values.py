"""What the walk knows about each tensor: either it depends on the example, or it is a constant."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from genscore.child.graph.stored import Stored
from genscore.child.mec.ledger import Use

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
