"""The bounds on bounded means, groups and disparities, against SciPy and against every outcome of small samples."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from genscore.statistics.betting import GRID, histogram, mean_bound
from genscore.statistics.disparities import Difference, Ratio
from genscore.statistics.estimates import HIGH, LOW, BoundedMean, Rate
from genscore.statistics.grouped import Grouped


def best_bet(values, counts, risk):
    def bound(log_odds):
        bet = 1 / (1 + math.exp(-log_odds))
        return -math.expm1((counts @ np.log1p(-bet * values) + math.log(risk)) / counts.sum()) / bet

    found = optimize.minimize_scalar(bound, bounds=(-25, 28), method="bounded", options={"xatol": 1e-9})
    return min(1, found.fun, *map(bound, np.linspace(-25, 28, 200)))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.sampled_from([1, 3, 50, 2000]), st.sampled_from([1, 10**3, 10**9]), st.floats(-9, -0.1)
)
def test_the_search_finds_the_best_bet_and_is_never_wider_than_the_divergence(seed, rows, scale, log_risk):
    random, risk = np.random.default_rng(seed), 10**log_risk
    values = random.beta(*10 ** random.uniform(-2, 2, 2), rows)
    counts = histogram(values) * scale
    assert (counts.sum(), counts @ GRID / counts.sum()) == pytest.approx((rows * scale, values.mean()))
    high = mean_bound(GRID, counts, HIGH, risk)
    assert high == pytest.approx(best_bet(GRID, counts, risk), abs=1e-7)
    assert high <= BoundedMean(values.mean(), rows * scale).bound(HIGH, risk, "exact") + 1e-7
    assert mean_bound(GRID, counts, LOW, risk) == pytest.approx(1 - best_bet(1 - GRID, counts, risk), abs=1e-7)


@pytest.mark.parametrize("chances", [(0.7, 0.15, 0.15), (0.3, 0.6, 0.1), (0.02, 0.9, 0.08), (0.5, 0.0, 0.5)])
def test_no_truth_is_missed_more_often_than_the_risk(chances):
    values, rows = np.array([0, 0.25, 1]), 20
    outcomes = [np.array([a, b, rows - a - b]) for a in range(rows + 1) for b in range(rows + 1 - a)]
    missing = [each for each in outcomes if mean_bound(values, each * 1.0, HIGH, 0.2) < values @ chances]
    assert 0 < stats.multinomial.pmf(missing, rows, chances).sum() <= 0.2


def test_a_group_weighs_as_its_rows():
    sizes, wrong = np.array([1.0, 2, 5, 20]), np.array([0.0, 0, 1, 2])
    grouped = Grouped(sizes, wrong, np.full(4, 50.0), Rate(3 / 28, 91))
    high = grouped.bound(HIGH, 0.05, "exact")
    assert best_bet(high + (wrong - high * sizes) / 20, np.full(4, 50), 0.05) == pytest.approx(high, abs=1e-4)
    assert [grouped.clears(limit, HIGH, 0.05, "exact", 1) for limit in (0.144, 0.145)] == [False, True]
    assert grouped.bound(HIGH, 0.05, "hoeffding") == pytest.approx(3 / 28 + math.sqrt(math.log(20) / 182))


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_the_normal_bound_on_a_share_is_wilsons(hits):
    bounds = [Rate(hits / 40, 40).bound(side, 0.025, "normal") for side in (LOW, HIGH)]
    assert bounds == pytest.approx(list(stats.binomtest(hits, 40).proportion_ci(method="wilson")))
    assert Rate(0.5, 29).bound(HIGH, 0.025, "normal") == 1


@pytest.mark.parametrize(
    ("kind", "hits", "rows", "bounds"),
    [
        (Difference, [300, 270], [1000, 1000], [0, 0.072956]),
        (Ratio, [300, 270], [1000, 1000], [0.773319, 1]),
        (Difference, [300, 60, 20], [1000, 400, 80], [0.081186, 0.222010]),
        (Ratio, [300, 60, 20], [1000, 400, 80], [0.372040, 0.709073]),
        (Difference, [0, 0], [200, 200], [0, 0.019407]),
    ],
)
def test_disparities_by_their_reference_values(kind, hits, rows, bounds):
    spread = kind(np.divide(hits, rows), np.array(rows))
    assert [spread.bound(side, 0.05, "exact") for side in (LOW, HIGH)] == pytest.approx(bounds, abs=1e-6)


@pytest.mark.parametrize("kind", [Difference, Ratio])
def test_no_disparity_is_missed_more_often_than_the_risk(kind):
    rows = np.array([14, 9])
    outcomes = np.array(list(itertools.product(range(15), range(10)))[1:])
    bounds = np.array(
        [[kind(each / rows, rows).bound(side, 0.3, "exact") for side in (LOW, HIGH)] for each in outcomes]
    )
    for rates in map(np.array, itertools.product([0.05, 0.3, 0.6, 0.95], repeat=2)):
        truth, chances = kind(rates, rows).value, stats.binom.pmf(outcomes, rows, rates).prod(axis=1)
        assert max(chances[bounds[:, 0] > truth].sum(), chances[bounds[:, 1] < truth].sum()) <= 0.3
