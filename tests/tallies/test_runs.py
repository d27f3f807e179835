"""Wrong rows that follow each other."""

import numpy as np
import pytest
from scipy import stats

from genscore.child.outcomes import Outcomes
from genscore.child.tallies.runs import find_runs
from tests.support.samples import sign_of
from tests.support.scoring import codes, csv, score

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 2000)).round(5)
IN_RUNS = np.arange(2000) // 50 % 5 == 0


def runs_of(wrong):
    labels = np.zeros(len(wrong), np.int32)
    return find_runs(Outcomes(labels, labels, ~wrong, np.ones(len(wrong), bool), ["only"]))


def test_the_test_is_exact():
    """With w wrong rows of n in r runs there are w - r pairs, and r is hypergeometric (Wald and Wolfowitz, 1940)."""
    rows, wrong_rows = 200, 20
    for pairs in range(wrong_rows):
        wrong = np.zeros(rows, bool)
        wrong[: pairs + 1] = True
        wrong[100 : 100 + 2 * (wrong_rows - pairs - 1) : 2] = True
        chance = stats.hypergeom.cdf(wrong_rows - pairs, rows, rows - wrong_rows + 1, wrong_rows)
        assert (runs_of(wrong) is not None) == (chance <= 1e-4), pairs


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
        ({"b": np.arange(2000) // 700}, IN_RUNS, {}, False),
    ],
    ids=["runs", "in the order of an unused column", "shuffled", "grouped", "sorted", "sorted by a category"],
)
def test_the_warning(columns, wrong, options, warns):
    holdout = csv(**{"a": A, "b": B} | columns, label=((A > 0) ^ wrong) * 1)
    assert ("errors_in_runs" in codes(score(sign_of(0), holdout, **options))) == warns


def test_a_hard_class_in_a_file_that_is_sorted_by_label_makes_no_runs():
    labels = np.arange(2000) // 1000
    predicted = np.where(RANDOM.random(2000) < 0.6 * labels, 0, labels)
    assert "errors_in_runs" not in codes(score(sign_of(0), csv(a=(predicted - 0.5) * abs(A), b=B, label=labels)))
