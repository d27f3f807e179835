"""A small run of the simulation behind the manual's table of a detector's false passes."""

import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.map_bound import RISK, Setting, simulate

PAGE = (Path(__file__).parents[2] / "docs" / "detection.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("setting", [Setting(1, 100), Setting(20, 100)], ids=str)
def test_false_passes_stay_within_the_risk_and_the_margin_is_the_manuals(setting):
    passes, margin = simulate(setting, 100, np.random.default_rng(0), population=10_000)
    (printed,) = re.findall(rf"^\| {setting.classes} \| {setting.pictures} \|.*\| ([\d.]+) \|$", PAGE, re.MULTILINE)
    assert passes.max() <= RISK
    assert margin == pytest.approx(float(printed), rel=0.2)
