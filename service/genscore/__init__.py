"""Say how well an ONNX model generalizes."""

import os

# onnxruntime reports to Microsoft unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["GenscoreError", "capacity", "evaluate"]

if TYPE_CHECKING:
    from genscore.errors import GenscoreError
    from genscore.local.calls import capacity, evaluate
else:
    # Every process that uses any part of genscore runs this file, so the public names load on first use.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("genscore.errors" if name == "GenscoreError" else "genscore.local.calls"), name)

    def __dir__() -> list[str]:
        return __all__
