"""`(x / divide_by - mean) / std`, and only when asked for: the scale of pixels cannot be guessed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.shapes import Sizes, spelled
from genscore.child.graph.signature import Input
from genscore.errors import GenscoreError, quoted
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Scaling:
    divide_by: float
    mean: NDArray[np.float64]
    std: NDArray[np.float64]

    @property
    def step(self) -> str:
        return f"scaled as (x / {self.divide_by:g} - {self.mean.ravel().tolist()}) / {self.std.ravel().tolist()}"

    def apply(self, rows: NDArray[Any]) -> NDArray[Any]:
        scaled: NDArray[Any] = rows / rows.dtype.type(self.divide_by)
        if self.mean.any():
            scaled -= self.mean.astype(rows.dtype)
        if (self.std != 1).any():
            scaled /= self.std.astype(rows.dtype)
        return scaled


def choose_scaling(options: Options, model_input: Input, shape: Sizes, image_files: bool) -> Scaling | None:
    name, takes_floats = quoted(model_input.name), model_input.dtype.kind == "f"
    if image_files and takes_floats and options.divide_by is None:
        raise GenscoreError(
            "invalid_request",
            f"The model's input {name} takes floating-point pixels, and their scale cannot be guessed.",
            "Set divide_by as in training: 255 for pixels from 0 to 1, or 1 for raw ones. Add mean and std if used.",
        )
    if options.divide_by in (None, 1) and options.mean is None and options.std is None:
        return None
    if not takes_floats:
        raise GenscoreError(
            "invalid_request",
            f"divide_by, mean and std give fractions, but the model's input {name} is not floating-point.",
            "Leave them out.",
        )
    mean, std = _per_channel("mean", options.mean or [0], shape), _per_channel("std", options.std or [1], shape)
    return Scaling(options.divide_by or 1, mean, std)


def _per_channel(option: str, values: list[float], shape: Sizes) -> NDArray[np.float64]:
    """The values, shaped to broadcast along the first or the last axis, whichever has as many."""
    if len(values) == 1:
        return np.array(values, np.float64)
    axes = {axis for axis in (0, len(shape) - 1) if shape and shape[axis] == len(values)}
    if len(axes) != 1:
        raise GenscoreError(
            "invalid_request",
            f"{option} has {len(values)} values, which do not single out a channel axis of the shape {spelled(shape)}.",
            f"Give {option} one value, or one for each channel.",
        )
    return np.array(values, np.float64).reshape([len(values) if axis in axes else 1 for axis in range(len(shape))])
