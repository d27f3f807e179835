"""Wrong rows that follow each other."""

import numpy as np
import pytest
from scipy import signal, stats

from genscore.child.tallies.runs import runs_within
from tests.support.samples import model, sign_of
from tests.support.scoring import codes, csv, node, score

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 2000)).round(5)
SEASON = np.arange(2000) // 700
SORTED_IN_SEASON = A[np.lexsort([A, SEASON])]
IN_RUNS = np.arange(2000) // 50 % 5 == 0


def runs_of(wrong, stretch_rows=None):
    return runs_within(np.arange(len(wrong)) % (stretch_rows or len(wrong)) == 0, wrong)


def test_the_test_is_exact():
    """With w wrong rows of n in r runs there are w - r pairs, and r is hypergeometric (Wald and Wolfowitz, 1940)."""
    rows, wrong_rows = 200, 20
    for pairs in range(wrong_rows):
        wrong = np.zeros(rows, bool)
        wrong[: pairs + 1] = True
        wrong[100 : 100 + 2 * (wrong_rows - pairs - 1) : 2] = True
        chance = stats.hypergeom.cdf(wrong_rows - pairs, rows, rows - wrong_rows + 1, wrong_rows)
        assert (runs_of(wrong) is not None) == (chance <= 1e-4), pairs


def test_many_short_stretches_are_tested_together():
    wrong = RANDOM.random(200_000) < 0.3
    assert runs_of(wrong, stretch_rows=20) is None
    assert runs_of(wrong[:100_000].repeat(2), stretch_rows=20).neighbours >= wrong[:100_000].sum()


def test_a_slight_dependence_on_a_large_holdout_is_let_pass():
    wrong = RANDOM.random(10**6) < 0.1
    wrong[1:] |= wrong[:-1] & (RANDOM.random(10**6 - 1) < 0.02)
    assert runs_of(wrong) is None


@pytest.mark.parametrize(
    ("columns", "wrong", "options", "warns"),
    [
        ({}, IN_RUNS, {}, True),
        ({"time": range(2000)}, IN_RUNS, {"ignore": "time"}, True),
        ({}, RANDOM.permutation(IN_RUNS), {}, False),
        ({"window": np.arange(2000) // 50}, IN_RUNS, {"group": "window"}, False),
        ({"b": np.sort(B)[::-1]}, IN_RUNS, {}, False),
        ({"b": SEASON}, IN_RUNS, {}, True),
        ({"b": SEASON}, RANDOM.random(2000) < 0.05 + 0.3 * SEASON, {}, False),
        ({"a": SORTED_IN_SEASON, "b": SEASON}, abs(SORTED_IN_SEASON) < 0.3, {}, False),
        ({"b": np.where((A > 0) ^ IN_RUNS, 1, -1) * np.sort(abs(B))}, IN_RUNS, {}, False),
        ({"b": np.arange(2000)}, IN_RUNS, {}, True),
    ],
    ids=[
        "runs",
        "in the order of an unused column",
        "shuffled",
        "grouped",
        "sorted",
        "in seasons",
        "sorted by a category",
        "sorted by two",
        "each class its own way",
        "with a clock",
    ],
)
def test_the_warning(columns, wrong, options, warns):
    columns = {"a": A, "b": B} | columns
    holdout = csv(**columns, label=((columns["a"] > 0) ^ wrong) * 1)
    assert ("errors_in_runs" in codes(score(sign_of(0), holdout, **options))) == warns


def test_a_hard_class_in_a_file_that_is_sorted_by_label_makes_no_runs():
    labels = np.arange(2000) // 1000
    predicted = np.where(RANDOM.random(2000) < 0.6 * labels, 0, labels)
    assert "errors_in_runs" not in codes(score(sign_of(0), csv(a=(predicted - 0.5) * abs(A), b=B, label=labels)))


@pytest.mark.parametrize("correlation", [0, 0.64])
@pytest.mark.parametrize("size", [0.01, 30], ids=["nearly all right", "nearly all wrong"])
def test_hourly_errors_of_a_regressor_in_a_file_that_is_sorted_by_the_day(correlation, size):
    errors = size * signal.lfilter([1], [1, -correlation], RANDOM.normal(size=2000))
    day, hour = np.divmod(np.arange(2000), 24)
    first_column = model([node("MatMul", ["x", "w"], ["y"])], 4, {"w": np.float32([[1], [0], [0], [0]])})
    holdout = csv(a=30 * A + errors, season=SEASON, day=day, hour=hour, label=30 * A)
    assert ("errors_in_runs" in codes(score(first_column, holdout, task="regression"))) == (correlation > 0)
