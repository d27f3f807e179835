"""The how-to on detectors works as printed."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import onnx

from tests.support.cases import CASES

PAGE = (Path(__file__).parents[3] / "docs" / "how-to" / "detector.md").read_text()
CASE = CASES / "detection" / "yolov8_coco"


def test_every_command_passes(tmp_path):
    for folder in ("coco-val/images", "traffic"):
        zipfile.ZipFile(CASE / "images.zip").extractall(tmp_path / folder)
    shutil.copy(CASE / "holdout.json", tmp_path / "coco-val")
    shutil.copy(CASE / "model.onnx", tmp_path / "yolo.onnx")
    copy = onnx.load(CASE / "model.onnx")
    copy.graph.node.append(onnx.helper.make_node("Mul", ["output0", "nearly_1"], ["rounded"]))
    copy.graph.initializer.append(onnx.helper.make_tensor("nearly_1", onnx.TensorProto.FLOAT, [], [0.99999]))
    copy.graph.output[0].name = "rounded"
    onnx.save(copy, tmp_path / "int8.onnx")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL):
        run = subprocess.run(["sh", "-c", command], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
    assert "weakest first" in (tmp_path / "report.html").read_text()
    assert "misses,false_alarms" in (tmp_path / "pictures.csv").read_text()
