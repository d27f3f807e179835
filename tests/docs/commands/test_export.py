"""The how-to on proving an export works as printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "how-to" / "prove-an-export.md").read_text()
ADD_COLUMN, QUANTISE, LIST_CHANGES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
HOLD_EXPORT, HOLD_QUANTISED = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


class Original:
    """The example's network in NumPy. It differs from its export on the first `changed` rows."""

    def __init__(self, changed=0):
        graph = onnx.load(ROOT / "examples" / "model.onnx").graph
        self.weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.changed = changed

    def predict(self, features):
        weights = self.weights
        scaled = features * weights["Mu_Mulcst"] + weights["Ad_Addcst"]
        hidden = np.maximum(scaled @ weights["coefficient"] + weights["intercepts"], 0)
        digits = (hidden @ weights["coefficient1"] + weights["intercepts1"]).argmax(axis=1)
        return (digits + (np.arange(len(digits)) < self.changed)) % 10


@pytest.fixture(autouse=True)
def in_a_copy_of_the_examples(tmp_path, monkeypatch):
    for name in ("model.onnx", "holdout.csv"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def shell(command):
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("changed", "status"), [(0, 0), (30, 1)])
def test_a_faithful_export_passes_and_another_fails(changed, status):
    exec(ADD_COLUMN, {"original": Original(changed)})
    run = shell(HOLD_EXPORT)
    assert run.returncode == status, run.stderr
    assert re.search(rf"Answers changed +{changed} ", run.stdout)


def test_a_quantised_model_passes_and_its_changed_rows_are_listed(capsys):
    subprocess.run([sys.executable, "-c", QUANTISE], env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}, check=True)
    run = shell(HOLD_QUANTISED)
    assert run.returncode == 0, run.stderr
    exec(LIST_CHANGES, {})
    listed = capsys.readouterr().out.splitlines()
    assert listed
    assert re.search(rf"Agreement +[\d.]+% +{899 - len(listed)} of 899", run.stdout)
