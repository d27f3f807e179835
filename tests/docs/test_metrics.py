"""The page on metrics is true of the code."""

import re
from pathlib import Path

import pytest

from genscore.gate.conditions import parse_conditions
from genscore.statistics.estimates import LOW, BoundedMean
from genscore.tasks import METRICS

ROOT = Path(__file__).parents[2]
METRICS_PAGE, GATING_PAGE, STATISTICS_PAGE = (
    (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8") for name in ("metrics", "gating", "statistics")
)


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_is_listed_with_its_direction(name):
    better = "Either" if METRICS[name].either_side else "Higher" if METRICS[name].higher_is_better else "Lower"
    assert re.search(rf"^\| [^|]*`{name}`[^|]*\|[^|]+\| {better} \|", METRICS_PAGE, re.MULTILINE)


def test_the_conditions_that_the_manual_shows_are_accepted():
    shown = re.findall(r"`([\w()]+(?:\[\w+\])?[<>]=[^`]+)`", METRICS_PAGE + GATING_PAGE + STATISTICS_PAGE)
    assert len(parse_conditions(shown)) >= 7


def test_the_quoted_width_of_the_bound_on_auc():
    hoeffding, exact = (0.95 - BoundedMean(0.95, 200).bound(LOW, 0.05, method) for method in ("hoeffding", "exact"))
    assert f"{hoeffding:.3f} below under `hoeffding` and {exact:.3f} below" in " ".join(STATISTICS_PAGE.split())
