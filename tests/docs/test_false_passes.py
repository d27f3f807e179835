"""How often a model that is exactly on its limit meets a condition: a small run of the manual's simulation."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks.false_passes import FAMILIES, RISK, chosen_thresholds, simulate

PAGE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
TRIALS, TRIALS_OF_THE_PAGE = 200, 2000
MOST_PASSES = stats.binom.isf(0.001, TRIALS, RISK)
# The page says why the bounds do not hold here.
PAST_THE_ASSUMPTION = {("0.1% of errors thirty times as large", name) for name in ("rmse", "r2")}


def on_the_page(start):
    (line,) = (line for line in PAGE.splitlines() if line.startswith(start))
    found = re.findall(r"`([\w()@]+)` ([\d.]+)/(\d+)", line)
    return {name: (float(wrongly) / 100, int(inside) / 100) for name, wrongly, inside in found}


def is_like(share, share_then, least_p_value=1e-5):
    passes, passes_then = round(share * TRIALS), round(share_then * TRIALS_OF_THE_PAGE)
    counts = [[passes, TRIALS - passes], [passes_then, TRIALS_OF_THE_PAGE - passes_then]]
    return stats.fisher_exact(counts).pvalue > least_p_value


@pytest.mark.parametrize("seed", range(len(FAMILIES)), ids=lambda seed: FAMILIES[seed].__name__)
def test_false_passes_stay_within_the_risk_and_are_as_the_manual_says(seed):
    random = np.random.default_rng(seed)
    for setting, method in [(each, method) for each in list(FAMILIES[seed](random)) for method in each.methods]:
        printed = on_the_page(f"| {setting.title} | {setting.rows:,} | {method} |")
        results = simulate(setting, method, TRIALS, random)
        assert results.keys() == printed.keys()
        for name, (wrongly, inside) in printed.items():
            found, case = results[name], (setting.title, name)
            assert method == "normal" or (found.on_the_limit * TRIALS <= MOST_PASSES) != (
                case in PAST_THE_ASSUMPTION
            ), case
            assert is_like(found.on_the_limit, wrongly), (case, method)
            # The room is itself measured, and under heavy tails 200 holdouts give it only roughly.
            assert found.guarantee != "strict" or found.well_inside == pytest.approx(inside, abs=0.3), (case, method)


def test_a_chosen_threshold_is_wrong_within_the_risk_and_as_the_manual_says():
    wrongly, found = chosen_thresholds(TRIALS, np.random.default_rng(len(FAMILIES)))
    assert wrongly * TRIALS <= MOST_PASSES
    assert all(map(is_like, (wrongly, found), on_the_page("| 20% positives, `choose_threshold")["precision"]))
