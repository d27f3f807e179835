"""onnxruntime, set up to give the same numbers on every machine, with its errors translated.

It runs on the CPU, or on a GPU through CUDA. One never stands in for the other in silence.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime
from numpy.typing import NDArray

from genscore.errors import GenscoreError, InferenceFailedError, InvalidRequestError, blamed, private
from genscore.sandbox import is_out_of_memory
from genscore_schemas.options import Device
from genscore_schemas.problem import Code

_SETTINGS = {
    # Without it, int8 products saturate on processors that lack VNNI.
    "session.x64quantprecision": "1",
    "optimization.constant_folding_max_output_size_in_bytes": str(256 * 2**20),
}
_CALLS_ON_THE_GPU = 2
"""One computes while the other copies. Each further one would only take the GPU's memory."""
_TINY_NETWORK = """
<ir_version: 9, opset_import: ["": 17]>
tiny (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) <float[1, 1, 1, 1] w = {2}> { z = Conv(x, w)  y = MatMul(z, x) }
"""
_RUNTIME_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|\S+\.(?:cc|cpp|h):\d+ (?:[^()]*\((?:[^()]|\([^()]*\))*\)(?: const)?(?: \[with .*?\])?|\w+) "
)
_FILE_PATH = re.compile(r"""(?<=["'\s\[])/?(?:[\w.-]+/)+[0-9a-f]{32,}\S*""")
CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"

_CUDA_SETTINGS = {
    # TF32, the default, rounds products to 10 bits, which changes some answers.
    "use_tf32": "0",
    # The default times each way to convolve, so the last digits would depend on what else the GPU is doing.
    "cudnn_conv_algo_search": "HEURISTIC",
    # Several processes share a GPU, so each takes only what it needs.
    "arena_extend_strategy": "kSameAsRequested",
}
_GPU_IS_FULL = re.compile(
    r"CUDA failure 2\b|cudaErrorMemoryAllocation|CU(BLAS|DNN)_STATUS_\w*ALLOC|Failed to allocate memory for requested"
)


class UnknownCategoryError(InferenceFailedError):
    """The model's encoder was exported to fail on a category that it does not know."""


class Session:
    """One thread per call: callers run batches side by side, so that no result depends on the number of cores."""

    def __init__(self, model: onnx.ModelProto, weights_folder: Path, device: Device = "cpu") -> None:
        self.device = device
        providers = _providers(device)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
        options.add_session_config_entry("session.record_ep_graph_assignment_info", str(int(device == "cuda")))
        for name, value in _SETTINGS.items():
            options.add_session_config_entry(name, value)
        with self._translated(
            "model_unsupported",
            f"onnxruntime {onnxruntime.__version__} cannot load the model",
            "Export it again with standard operators and an opset that this runtime has, such as 17.",
        ):
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=providers, enable_fallback=False
            )
        if device == "cuda" and CUDA not in self._session.get_providers():
            raise _no_cuda("onnxruntime could not load the CUDA and cuDNN libraries")
        self._turn = Semaphore(_CALLS_ON_THE_GPU) if device == "cuda" else nullcontext()
        self.output_types: dict[str, str] = {output.name: output.type for output in self._session.get_outputs()}

    @property
    def left_to_the_cpu(self) -> set[str]:
        """The operators that do not run on the GPU that was asked for."""
        if self.device == "cpu":
            return set()
        parts = self._session.get_provider_graph_assignment_info()
        return {node.op_type for part in parts if part.ep_name == CPU for node in part.get_nodes()}

    def run(self, outputs: Sequence[str], feed: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        hint = "Check that the data is prepared as in training: its shape, and the range of any ids or categories."
        with self._turn, self._translated("inference_failed", "The model failed on this data", hint):
            return list(self._session.run(outputs, feed))

    @contextmanager
    def _translated(self, code: Code, what: str, hint: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors share no other base class
            if self.device == "cuda":
                refuse_a_full_gpu(error)
            if is_out_of_memory(error):
                raise
            reason = _FILE_PATH.sub("<file>", _RUNTIME_NOISE.sub("", str(error)))
            reason = " ".join(reason.split())[:600].rstrip(".")
            kind = UnknownCategoryError if "Unknown Category" in reason else GenscoreError
            raise kind(code, f"{what}: {private(reason) if code == 'inference_failed' else reason}.", hint) from None


def start_cuda() -> None:
    """Run a tiny model on the GPU, so that the driver, cuDNN and cuBLAS have all started before a sandbox closes."""
    _providers("cuda")  # refuses a build for the CPU
    onnxruntime.preload_dlls()
    try:
        session = Session(onnx.parser.parse_model(_TINY_NETWORK), Path(), "cuda")
        session.run(["y"], {"x": np.ones((1, 1, 2, 2), np.float32)})
    except InvalidRequestError:
        raise
    except GenscoreError as error:
        raise _no_cuda(f"CUDA does not start. {error.problem.detail.rstrip('.')}") from None


def _providers(device: Device) -> list[tuple[str, dict[str, Any]]]:
    if device == "cpu":
        return [(CPU, {})]
    if CUDA not in onnxruntime.get_available_providers():
        raise _no_cuda("the installed onnxruntime is the build for the CPU")
    return [(CUDA, _CUDA_SETTINGS)]


def _no_cuda(cause: str) -> GenscoreError:
    hint = f"Set up the GPU build as docs/gpu.md describes, or set {blamed('device')} to cpu."
    return GenscoreError("invalid_request", f"device is cuda, but {cause}.", hint)


def refuse_a_full_gpu(error: Exception) -> None:
    if _GPU_IS_FULL.search(str(error)):
        raise GenscoreError(
            "limit_exceeded",
            "The model and its batch do not fit in the GPU's free memory.",
            f"Set a smaller {blamed('batch_size')}, use a larger GPU, or set {blamed('device')} to cpu.",
        ) from None
