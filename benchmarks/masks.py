"""Peak memory for 200 and 2,000 masks of 256 by 256: `python -m benchmarks.masks`."""

import io
import os
import tempfile
import zipfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
from PIL import Image

from benchmarks import sides
from tests.support.scoring import graph, node
from tests.support.service import Service

SIDE, CLASSES = 256, 8
WEIGHTS = np.random.default_rng(0).standard_normal((CLASSES, 3, 1, 1), "f4")


def segmenter():
    inputs, outputs = {"x": ("f4", ["N", 3, SIDE, SIDE])}, {"y": ("f4", ["N", CLASSES, SIDE, SIDE])}
    return graph([node("Conv", ["x", "w"], ["y"])], inputs, outputs, {"w": WEIGHTS})


def png(blocks):
    content = io.BytesIO()
    Image.fromarray(blocks).resize((SIDE, SIDE), Image.Resampling.NEAREST).save(content, "PNG", compress_level=1)
    return content.getvalue()


def write_holdout(path, rows):
    """Pictures of coloured squares. A mask is the model's own answer, but for its first square."""
    random = np.random.default_rng(0)
    with zipfile.ZipFile(path, "w") as archive:
        for row in range(rows):
            squares = random.integers(0, 256, (8, 8, 3), "u1")
            mask = (squares @ WEIGHTS[:, :, 0, 0].T).argmax(axis=2).astype("u1")
            mask[0, 0] = (mask[0, 0] + 1) % CLASSES
            archive.writestr(f"images/{row}.png", png(squares))
            archive.writestr(f"masks/{row}.png", png(mask))


def peak_for(service, folder, rows):
    write_holdout(folder / "masks.zip", rows)
    files = folder / "model.onnx", folder / "masks.zip"
    (_, report), peak = sides.with_peak_memory(service, lambda: sides.post(service, *files, "divide_by=255"))
    np.testing.assert_allclose(report["metrics"]["answer_accuracy"]["value"], 63 / 64, atol=1e-4)
    print(f"{rows:,} masks: {peak / 1e6:.0f} MB at the peak, {report['runtime']['seconds']:.1f} s")
    return peak


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as running:
        Path(scratch, "model.onnx").write_bytes(segmenter())
        few, many = (peak_for(running, Path(scratch), rows) for rows in (200, 2000))
        print(f"{many / few:.2f} times the memory")
