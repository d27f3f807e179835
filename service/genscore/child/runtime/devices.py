"""Where a model runs: on the CPU, or on a GPU through CUDA. One never stands in for the other in silence."""

import re
from typing import Any

import onnxruntime

from genscore.errors import GenscoreError
from genscore_schemas.options import Device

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


def providers(device: Device) -> list[tuple[str, dict[str, Any]]]:
    if device == "cpu":
        return [(CPU, {})]
    if CUDA not in onnxruntime.get_available_providers():
        raise no_cuda("the installed onnxruntime is the build for the CPU")
    return [(CUDA, _CUDA_SETTINGS)]


def no_cuda(cause: str) -> GenscoreError:
    hint = "Set up the GPU build as docs/gpu.md describes, or set device to cpu."
    return GenscoreError("invalid_request", f"device is cuda, but {cause}.", hint)


def refuse_a_full_gpu(error: Exception) -> None:
    if _GPU_IS_FULL.search(str(error)):
        raise GenscoreError(
            "limit_exceeded",
            "The model and its batch do not fit in the GPU's free memory.",
            "Set a smaller batch_size, use a larger GPU, or set device to cpu.",
        ) from None
