"""The commands of the how-tos on gating work as printed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from tests.docs.test_report import quotes
from tests.support import samples
from tests.support.scoring import csv

ROOT = Path(__file__).parents[3]
RARE_CLASS, REGRESSOR, FAIR = (
    (ROOT / "docs" / "how-to" / f"{name}.md").read_text(encoding="utf-8")
    for name in ("classifier", "regressor", "fair-gate")
)


def reports(page, folder):
    """Each command's exit status and report."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command in re.findall(r"```sh\n(.*?)\n```", page, re.DOTALL):
        run = subprocess.run(
            ["sh", "-c", f"{command} --json"], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert run.stdout, run.stderr
        yield run.returncode, json.loads(run.stdout)


def test_gating_a_rare_class(tmp_path):
    shutil.copytree(ROOT / "tests" / "cases" / "metrics" / "lightgbm_rare", tmp_path, dirs_exist_ok=True)
    (_, first), (passed, gated), (stopped, strict) = reports(RARE_CLASS, tmp_path)
    auc, recall = (first["metrics"][name]["value"] for name in ("roc_auc", "recall"))
    said = f"ROC AUC of {auc:.3f}, but at its own threshold of 0.5 it finds only {recall:.1%}"
    assert said in " ".join(RARE_CLASS.split())
    assert (passed, stopped) == (0, 1)
    assert quotes(RARE_CLASS) == f"{gated['gate']['checks'][1]['message']} {strict['gate']['checks'][0]['message']}"


def test_gating_a_regressor_that_is_better_overall_but_worse_in_one_region(tmp_path):
    random, region = np.random.default_rng(0), np.where(np.arange(3000) % 10 == 0, "south", "north")
    label = random.normal(50, 10, 3000)
    new, old = label + random.normal(size=(2, 3000)) * [np.where(region == "south", 3, 1.5), np.full(3000, 2)]
    rows = (f"{a},{b},{place},{value}\n" for a, b, place, value in zip(new, old, region, label, strict=True))
    (tmp_path / "holdout.csv").write_text("a,b,region,label\n" + "".join(rows))
    for column, name in enumerate(("model.onnx", "production.onnx")):
        weights = {"w": np.eye(2, dtype=np.float32)[:, [column]]}
        (tmp_path / name).write_bytes(samples.model([helper.make_node("MatMul", ["x", "w"], ["y"])], 2, weights))

    (passed, overall), (stopped, by_region) = reports(REGRESSOR, tmp_path)
    assert (passed, stopped) == (0, 1)
    assert overall["metrics"]["mae"]["baseline"]["value"] == pytest.approx(abs(old - label).mean(), rel=1e-4)
    assert [finding["code"] for finding in overall["findings"] if finding["severity"] == "warning"] == []
    (check,) = by_region["gate"]["checks"]
    assert (check["verdict"], check["slice_value"]) == ("fail", "south")


def test_a_fair_gate(tmp_path):
    random = np.random.default_rng(0)
    label, age = (
        random.integers(2, size=6000),
        np.where(np.arange(6000) % 200, random.choice(["young", "old"], 6000), "90+"),
    )
    columns = {"a": random.normal(2 * label - 1), "b": random.normal(size=6000), "sex": random.choice(["f", "m"], 6000)}
    (tmp_path / "holdout.csv").write_bytes(csv(**columns, age_band=age, label=label))
    (tmp_path / "model.onnx").write_bytes(samples.logistic(0))
    (stopped, first), (passed, second) = reports(FAIR, tmp_path)
    assert (stopped, passed, [check["verdict"] for check in first["gate"]["checks"][:2]]) == (1, 0, ["pass", "pass"])
    assert first["gate"]["checks"][-1]["verdict"] == "inconclusive"
    assert "'90+'" in first["gate"]["checks"][-1]["message"]
    assert quotes(FAIR) == second["gate"]["checks"][-1]["message"]
