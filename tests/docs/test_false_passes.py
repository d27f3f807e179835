"""How often a model that is exactly on its limit meets a condition: a small run of the manual's simulation."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.false_passes import FAMILIES, RISK, simulate

PAGE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
TRIALS, TRIALS_OF_THE_PAGE = 200, 2000
MOST_PASSES = stats.binom.isf(0.001, TRIALS, RISK)
# The page says why the bounds do not hold here.
PAST_THE_ASSUMPTION = {("0.1% of errors thirty times as large", name) for name in ("rmse", "r2")}


@pytest.mark.parametrize("seed", range(len(FAMILIES)), ids=lambda seed: FAMILIES[seed].__name__)
def test_false_passes_stay_within_the_risk_and_are_as_the_manual_says(seed):
    random = np.random.default_rng(seed)
    for setting in list(FAMILIES[seed](random)):
        (line,) = (line for line in PAGE.splitlines() if line.startswith(f"| {setting.title} | {setting.rows:,} |"))
        on_the_page = {name: float(rate) / 100 for name, rate in re.findall(r"`(\w+)` ([\d.]+)%", line)}
        rates, _ = simulate(setting, TRIALS, random)
        assert rates.keys() == on_the_page.keys()
        for name, rate in on_the_page.items():
            passes, passes_then = round(rates[name][RISK] * TRIALS), round(rate * TRIALS_OF_THE_PAGE)
            assert (passes <= MOST_PASSES) != ((setting.title, name) in PAST_THE_ASSUMPTION), (setting.title, name)
            counts = [[passes, TRIALS - passes], [passes_then, TRIALS_OF_THE_PAGE - passes_then]]
            assert stats.fisher_exact(counts).pvalue > 1e-4, (setting.title, name)
