"""onnxruntime, set up to give the same numbers on every machine, with its errors translated.

It runs on the CPU, or on a GPU through CUDA. One never stands in for the other in silence.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from threading import Semaphore
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime
from numpy.typing import NDArray

from genscore.child.graph.lookups import Lookup, computing, find_lookups
from genscore.child.runtime import cuda
from genscore.errors import GenscoreError, InferenceFailedError, listed, private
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
_INDEX_OUT_OF_RANGE = re.compile("out of (data bounds|range)", re.IGNORECASE)
CPU = "CPUExecutionProvider"


class UnknownCategoryError(InferenceFailedError):
    """The model's encoder was exported to fail on a category that it does not know."""


class Session:
    """One thread per call: callers run batches side by side, so that no result depends on the number of cores."""

    def __init__(self, model: onnx.ModelProto, weights_folder: Path, device: Device = "cpu") -> None:
        self.device, self._model, self._weights_folder = device, model, weights_folder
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
        if device == "cuda" and cuda.PROVIDER not in self._session.get_providers():
            raise cuda.missing("onnxruntime could not load the CUDA and cuDNN libraries")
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
        if self.device == "cuda":
            self._check_indices(feed)
        try:
            with self._turn, self._translated("inference_failed", "The model failed on this data", hint):
                return list(self._session.run(outputs, feed))
        except InferenceFailedError as error:
            if _INDEX_OUT_OF_RANGE.search(error.problem.detail):
                self._check_indices(feed)
            raise

    def _check_indices(self, feed: Mapping[str, NDArray[Any]]) -> None:
        """Where an index is out of its table's range, the CPU fails, but CUDA looks up zeros and carries on."""
        if not self._lookups:
            return
        made = self._index_maker.run([lookup.indices for lookup in self._lookups], feed)
        for lookup, indices in zip(self._lookups, made, strict=True):
            for index in indices[(indices < lookup.lowest) | (indices >= lookup.rows)][:1]:
                raise _past_the_table(lookup, index)

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return find_lookups(self._model.graph)

    @cached_property
    def _index_maker(self) -> "Session":
        names = list(dict.fromkeys(lookup.indices for lookup in self._lookups))
        return Session(computing(self._model, names), self._weights_folder)

    @contextmanager
    def _translated(self, code: Code, what: str, hint: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors share no other base class
            if self.device == "cuda":
                cuda.refuse_a_full_gpu(error)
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
    except GenscoreError as error:
        raise cuda.why_it_did_not_start(error) from None


def _providers(device: Device) -> list[tuple[str, dict[str, Any]]]:
    if device == "cpu":
        return [(CPU, {})]
    if cuda.PROVIDER not in onnxruntime.get_available_providers():
        raise cuda.missing("the installed onnxruntime is the build for the CPU")
    return [(cuda.PROVIDER, cuda.SETTINGS)]


def _past_the_table(lookup: Lookup, index: int) -> GenscoreError:
    return GenscoreError(
        "inference_failed",
        f"The model looks up its input {listed(sorted(lookup.inputs))} in a table of {lookup.rows:,} rows, "
        f"and the data gives it the index {private(index)}.",
        "Number the ids or categories as in training, and give those that were not seen there the index kept for them.",
    )
