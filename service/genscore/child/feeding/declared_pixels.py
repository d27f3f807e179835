"""The options that ONNX's standard image metadata stands for."""

from typing import Any

from genscore.child.graph import metadata
from genscore.child.graph.signature import Input
from genscore.child.runtime.model import Model
from genscore_schemas.options import Options

_SCALINGS: dict[str, dict[str, Any]] = {
    "nominalrange_0_255": {"divide_by": 1},
    "normalized_0_1": {"divide_by": 255},
    "normalized_1_1": {"divide_by": 127.5, "mean": [1]},
}


def declared_scaling(model: Model, model_input: Input, options: Options) -> dict[str, Any]:
    """What takes pixels of 8 bits to the declared range. Empty if the options say anything of their scale."""
    if model_input.dtype.kind != "f" or options.divide_by or options.mean or options.std:
        return {}
    return _SCALINGS.get(metadata.pixel_range(model.proto), {})


def spelled_options(options: dict[str, Any]) -> str:
    return " and ".join(f"{name}={value}" for name, value in options.items())
