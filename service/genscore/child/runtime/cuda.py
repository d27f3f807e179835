"""What a GPU needs beyond a session: its settings, and the refusals when it is missing or full."""

import re
from pathlib import Path

from genscore.errors import GenscoreError, blamed

PROVIDER = "CUDAExecutionProvider"
SETTINGS = {
    # TF32, the default, rounds products to 10 bits, which changes some answers.
    "use_tf32": "0",
    # The default times each way to convolve, so the last digits would depend on what else the GPU is doing.
    "cudnn_conv_algo_search": "HEURISTIC",
    # Several processes share a GPU, so each takes only what it needs.
    "arena_extend_strategy": "kSameAsRequested",
}
_IS_FULL = re.compile(
    r"CUDA failure 2\b|cudaErrorMemoryAllocation|CU(BLAS|DNN)_STATUS_\w*ALLOC|Failed to allocate memory for requested"
)
_DRIVER = Path("/proc/driver/nvidia")
_UNIFIED_MEMORY = Path("/dev/nvidia-uvm")


def refuse_a_full_gpu(error: Exception) -> None:
    if _IS_FULL.search(str(error)):
        raise GenscoreError(
            "limit_exceeded",
            "The model and its batch do not fit in the GPU's free memory.",
            f"Set a smaller {blamed('batch_size')}, use a larger GPU, or set {blamed('device')} to cpu.",
        ) from None


def why_it_did_not_start(error: GenscoreError) -> GenscoreError:
    """`error` is what genscore's own tiny model met, so it is not the fault of the request's."""
    if error.problem.code == "limit_exceeded":
        return GenscoreError("unavailable", "Other work has filled the GPU's memory.", "Try again when it has ended.")
    if _DRIVER.exists() and not _UNIFIED_MEMORY.exists():
        return GenscoreError(
            "invalid_request",
            f"device is cuda, but {_UNIFIED_MEMORY} does not exist yet, and a guarded process may not create it.",
            "Run `nvidia-modprobe -u -c 0` once after each boot, before genscore starts.",
        )
    if error.problem.code == "invalid_request":
        return error
    return missing(f"CUDA does not start. {error.problem.detail.rstrip('.')}")


def missing(cause: str) -> GenscoreError:
    hint = f"Set up the GPU build as docs/gpu.md describes, or set {blamed('device')} to cpu."
    return GenscoreError("invalid_request", f"device is cuda, but {cause}.", hint)
