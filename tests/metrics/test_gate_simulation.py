"""How often a model that is just past the limit gets through. docs/statistics.md quotes these rates."""

from pathlib import Path

import numpy as np
import pytest

from genscore.statistics.estimates import HIGH
from genscore.statistics.paired import Increase
from genscore_schemas.options import Options
from tests.support.measurements import classified, decide, measured, scored, sliced

PAGE = Path(__file__).parents[2] / "docs" / "statistics.md"
TRIALS = 100_000


def overall(random):
    return random.binomial(1000, 0.201, (TRIALS, 1))


def one_part(random):
    """The other 800 rows are all right, which is the case that passes most often."""
    return random.binomial(200, 0.201, (TRIALS, 1))


def plain(wrong):
    return measured(scored(1000, wrong), train=scored(1000, 50))


def by_class(wrong):
    return measured(classified({"rare": (200, wrong), "common": (800, 0)}))


def by_slice(wrong):
    return measured(scored(1000, wrong), slices=sliced("site", {"north": (200, wrong), "south": (800, 0)}))


def outcomes(draws, measure):
    """Each distinct draw as a measurement, and how often it came up."""
    distinct, times = np.unique(draws, axis=0, return_counts=True)
    return [measure(*draw) for draw in distinct.tolist()], times


def share_with(verdict, measurements, times, **options):
    options = Options(slice_by=["site"], **options)
    return np.average([decide(each, options).verdict == verdict for each in measurements], weights=times)


@pytest.mark.parametrize(
    ("name", "limit", "truth", "draw", "measure"),
    [
        ("max_error", 0.2, "Error 20.1%", overall, plain),
        ("min_accuracy", 0.8, "Accuracy 79.9%", overall, plain),
        ("min_recall", 0.8, "Recall 79.9% in a class of 200 rows", one_part, by_class),
        ("max_slice_error", 0.2, "Error 20.1% in a slice of 200 rows", one_part, by_slice),
        ("max_gap", 0.15, "Error 20.1%, training error 5%", overall, plain),
    ],
)
def test_a_model_just_past_the_limit_passes_within_the_risk(name, limit, truth, draw, measure):
    measurements, times = outcomes(draw(np.random.RandomState(0)), measure)
    hoeffding, exact = (
        share_with("pass", measurements, times, method=method, **{name: limit}) for method in ("hoeffding", "exact")
    )
    assert hoeffding <= exact <= 0.05

    options = Options(slice_by=["site"], **{name: limit})
    values = np.array([decide(each, options).checks[0].value for each in measurements]).round(9)
    point = np.average(values >= limit if name.startswith("min") else values <= limit, weights=times)
    assert f"| `{name}={limit}` | {truth} | {point:.1%} | {hoeffding:.2%} | {exact:.2%} |" in PAGE.read_text()


def test_a_model_just_worse_than_its_baseline_allows_passes_within_the_risk():
    """An exact paired bound takes too long to find for each draw. For each number gained, find the most lost."""
    lost, gained, _ = np.random.RandomState(0).multinomial(1000, [0.041, 0.02, 0.939], TRIALS).T

    def share_that_passes(method):
        def is_stopped(lost, gained):
            return Increase(lost / 1000, gained / 1000, 1000).bound(HIGH, 0.05, method) > 0.02

        first_stopped, count = [], 0
        for each in range(gained.max() + 1):
            while not is_stopped(count, each):
                count += 1
            first_stopped.append(count)
        return np.mean(lost < np.take(first_stopped, gained))

    hoeffding, exact = share_that_passes("hoeffding"), share_that_passes("exact")
    assert hoeffding <= exact <= 0.05
    rates = f"{np.mean(lost - gained <= 20):.1%} | {hoeffding:.2%} | {exact:.2%}"
    assert f"| `max_error_increase=0.02` | Loses 4.1% of rows, gains 2% | {rates} |" in PAGE.read_text()


def test_planned_uses_holds_the_risk_over_twenty_tries():
    measurements, times = outcomes(overall(np.random.RandomState(0)), plain)
    unplanned, planned = (
        1 - (1 - share_with("pass", measurements, times, max_error=0.2, method="exact", planned_uses=uses)) ** 20
        for uses in (None, 20)
    )
    assert planned <= 0.05
    assert f"from {unplanned:.0%} to {planned:.1%}" in " ".join(PAGE.with_name("gating.md").read_text().split())


@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_a_model_just_inside_the_limit_on_ten_slices_fails_within_the_risk(method):
    def measure(*wrong):
        return measured(slices=sliced("site", {str(index): (100, each) for index, each in enumerate(wrong)}))

    measurements, times = outcomes(np.random.RandomState(0).binomial(100, 0.199, (1000, 10)), measure)
    assert share_with("fail", measurements, times, max_slice_error=0.2, method=method) <= 0.05
