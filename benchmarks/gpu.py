"""Pictures a second on a GPU, against bare CUDA and against the CPU: python -m benchmarks.gpu [PICTURES]

It needs the GPU build that docs/gpu.md describes. The model is ResNet-50 with random weights.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

import genscore
from benchmarks import workloads

BATCH = 64


def bare_cuda(model, pixels):
    """The predictions, and the seconds that a warm session took for them."""
    onnxruntime.preload_dlls()
    session = onnxruntime.InferenceSession(model, providers=[("CUDAExecutionProvider", {"use_tf32": "0"})])
    if "CUDAExecutionProvider" not in session.get_providers():
        sys.exit("CUDA does not start. docs/gpu.md says how to set it up.")
    session.run(None, {"x": pixels[:BATCH]})
    started = time.perf_counter()
    scores = [session.run(None, {"x": pixels[at : at + BATCH]})[0] for at in range(0, len(pixels), BATCH)]
    return np.concatenate(scores).argmax(axis=1), time.perf_counter() - started


def main(count=8192):
    files, pixels = workloads.jpegs(count)
    with tempfile.TemporaryDirectory() as scratch:
        model, arrays, pictures = (Path(scratch) / name for name in ("model.onnx", "holdout.npz", "holdout.zip"))
        model.write_bytes(workloads.resnet(50))
        labels, seconds = bare_cuda(model, pixels)
        print(f"Bare CUDA: {count / seconds:,.0f} pictures a second")
        np.savez(arrays, x=pixels, y=labels)
        workloads.write_class_folders(pictures, files, labels)
        for holdout, device in ((arrays, "cuda"), (pictures, "cuda"), (pictures, "cpu")):
            started = time.perf_counter()
            report = genscore.evaluate(model, holdout, device=device, divide_by=255 if holdout == pictures else 1)
            rate, differing = count / (time.perf_counter() - started), count - report.holdout.correct
            print(f"genscore on {device}, from {holdout.name}: {rate:,.0f} a second; {differing:,} answers differ")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
