"""`(x / divide_by - mean) / std`, and only when asked for: the scale of pixels cannot be guessed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.shapes import spelled
from genscore.child.graph.signature import Input
from genscore.contract.feeds import Scaling, Sizes
from genscore.errors import GenscoreError, blamed, quoted
from genscore_schemas.options import Options


def scaled(rows: NDArray[Any], scaling: Scaling) -> NDArray[Any]:
    by_channel = [-1 if axis == scaling.channel_axis else 1 for axis in range(rows.ndim - 1)]
    mean, std = (np.array(values, rows.dtype).reshape(by_channel) for values in (scaling.mean, scaling.std))
    result: NDArray[Any] = rows / rows.dtype.type(scaling.divide_by)
    if mean.any():
        result -= mean
    if (std != 1).any():
        result /= std
    return result


def choose_scaling(options: Options, model_input: Input, shape: Sizes, image_files: bool) -> Scaling | None:
    name, takes_floats = quoted(model_input.name), model_input.dtype.kind == "f"
    if image_files and takes_floats and options.divide_by is None:
        raise GenscoreError(
            "invalid_request",
            f"The model's input {name} takes floating-point pixels, and their scale cannot be guessed.",
            f"Set {blamed('divide_by')} as in training: 255 for pixels from 0 to 1, or 1 for raw ones. "
            f"Add {blamed('mean')} and {blamed('std')} if used.",
        )
    if options.divide_by in (None, 1) and options.mean is None and options.std is None:
        return None
    if not takes_floats:
        raise GenscoreError(
            "invalid_request",
            f"divide_by, mean and std give fractions, but the model's input {name} is not floating-point.",
            "Leave them out.",
        )
    mean, std = options.mean or [0], options.std or [1]
    axis = max(_channel_axis("mean", mean, shape), _channel_axis("std", std, shape))
    return Scaling(divide_by=options.divide_by or 1, mean=mean, std=std, channel_axis=axis)


def _channel_axis(option: str, values: list[float], shape: Sizes) -> int:
    """The first or the last axis, whichever has as many values. A single value fits any."""
    if len(values) == 1:
        return 0
    axes = {axis for axis in (0, len(shape) - 1) if shape and shape[axis] == len(values)}
    if len(axes) != 1:
        raise GenscoreError(
            "invalid_request",
            f"{option} has {len(values)} values, which do not single out a channel axis of the shape {spelled(shape)}.",
            f"Give {blamed(option)} one value, or one for each channel.",
        )
    return axes.pop()
