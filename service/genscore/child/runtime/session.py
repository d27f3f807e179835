"""onnxruntime, set up to give the same numbers on every machine, with its errors translated."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray

from genscore.errors import GenscoreError
from genscore.sandbox import is_out_of_memory
from genscore_schemas.problem import Code

_SETTINGS = {
    # Without it, int8 products saturate on processors that lack VNNI.
    "session.x64quantprecision": "1",
    "optimization.constant_folding_max_output_size_in_bytes": str(256 * 2**20),
}
_RUNTIME_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|\S+\.(?:cc|cpp|h):\d+ (?:[^()]*\((?:[^()]|\([^()]*\))*\)(?: const)?(?: \[with .*?\])?|\w+) "
)
_FILE_PATH = re.compile(r"""(?<=["'\s\[])/?(?:[\w.-]+/)+[0-9a-f]{32,}\S*""")


class Session:
    """One thread per call: callers run batches side by side, so that no result depends on the number of cores."""

    def __init__(self, model: onnx.ModelProto, weights_folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
        for name, value in _SETTINGS.items():
            options.add_session_config_entry(name, value)
        with _translated(
            "model_unsupported",
            f"onnxruntime {onnxruntime.__version__} cannot load the model",
            "Export it again with standard operators and an opset that this runtime has, such as 17.",
        ):
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        self.output_types: dict[str, str] = {output.name: output.type for output in self._session.get_outputs()}

    def run(self, outputs: Sequence[str], feed: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        with _translated(
            "inference_failed",
            "The model failed on this data",
            "Check that the data is prepared as in training: its shape, and the range of any ids or categories.",
        ):
            return list(self._session.run(outputs, feed))


@contextmanager
def _translated(code: Code, what: str, hint: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no other base class
        if is_out_of_memory(error):
            raise
        reason = _FILE_PATH.sub("<file>", _RUNTIME_NOISE.sub("", str(error)))
        raise GenscoreError(code, f"{what}: {' '.join(reason.split())[:600].rstrip('.')}.", hint) from None
