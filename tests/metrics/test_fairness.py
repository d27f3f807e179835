"""Differences and ratios between slices, and which slices a check is about."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from genscore import render
from genscore.errors import GenscoreError
from genscore.options import parse_options
from tests.metrics.making import binary, check_of
from tests.support.samples import sign_of, table
from tests.support.scoring import score

RATES = {
    "selection_rate": lambda labels, called: called.mean(),
    "recall": sk.recall_score,
    "recall[0]": lambda labels, called: sk.recall_score(labels, called, pos_label=0),
    "false_positive_rate": lambda labels, called: 1 - sk.recall_score(labels, called, pos_label=0),
    "precision": sk.precision_score,
    "accuracy": sk.accuracy_score,
}


def between(condition, *slices, **options):
    """Each slice is (rows called positive, rows), and the model is always right."""
    called = np.concatenate([np.arange(rows) < hits for hits, rows in slices])
    sites = np.repeat(np.arange(len(slices)), [rows for _, rows in slices])
    return check_of(condition, binary(called, called), sites=sites, slice_by=["site"], **options)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 5))
def test_the_values_are_scikit_learns(seed, slices):
    random, sites = np.random.default_rng(seed), np.arange(600) % slices
    labels = random.integers(2, size=600)
    model = binary(labels, random.normal(labels - 0.5 + sites / 9), "logit")
    for name, rate in RATES.items():
        rates = [rate(labels[sites == site], model.predictions[sites == site]) for site in range(slices)]
        forms = f"difference({name})<=0.1 by site", f"ratio({name})>=0.8 by site"
        values = [check_of(form, model, sites=sites, slice_by=["site"]).value for form in forms]
        assert values == pytest.approx([np.ptp(rates), min(rates) / max(rates)])


@pytest.mark.parametrize("method", ["hoeffding", "exact", "normal"])
def test_the_bound_is_strict_under_any_method_and_names_both_ends(method):
    check = between("difference(selection_rate)<=0.08 by site", (300, 1000), (270, 1000), method=method)
    assert (check.verdict, check.guarantee, check.slice_column, check.slice_value) == ("pass", "strict", "site", None)
    assert "from 27% in 'site 1' to 30% in 'site 0', is 3% and at worst 7.3%" in check.reason


def test_the_rows_needed_would_pass():
    condition = "ratio(selection_rate)>=0.8 by site"
    check = between(condition, (300, 1000), (135, 500))
    assert "among the 500 rows that it rests on in 'site 1'" in check.reason
    enough = -(-check.rows_needed // 300)
    verdicts = [between(condition, (60 * n, 200 * n), (27 * n, 100 * n)).verdict for n in (enough - 1, enough)]
    assert verdicts == ["inconclusive", "pass"]


@pytest.mark.parametrize(
    ("condition", "slices", "options", "verdict", "words"),
    [
        ("difference(selection_rate)<=0.9", [(300, 1000)], {}, "inconclusive", "needs two slices, and has 1"),
        ("ratio(selection_rate)>=0.1", [(0, 900), (0, 900)], {}, "inconclusive", "is 0 in every slice"),
        ("difference(recall)<=0.5", [(300, 900), (300, 900), (0, 50)], {}, "inconclusive", "(50 rows) has no value"),
        ("ratio(selection_rate)>=0.8", [(300, 1000), (60, 400), (20, 80)], {}, "fail", "at best 0.7091"),
        ("difference(selection_rate)<=0.1", [(300, 1000), (290, 1000), (3, 10)], {}, "inconclusive", "in 'site 2'"),
        (
            "difference(recall)<=0.1",
            [(99, 999), (99, 100), (0, 99)],
            {"min_slice_rows": 100},
            "pass",
            "leaves out 'site 2' of",
        ),
        ("difference(recall)<=0.1", [(300, 900), (30, 90)], {"min_slice_rows": 100}, "inconclusive", "two slices"),
        ("difference(recall)<=0.1", [(30, 90), (30, 90)], {"min_slice_rows": 100}, "inconclusive", "no slice is large"),
    ],
)
def test_slices_that_are_few_small_or_empty(condition, slices, options, verdict, words):
    check = between(f"{condition} by site", *slices, **options)
    assert check.verdict == verdict
    assert words in check.reason


def test_a_row_without_an_answer_is_not_selected():
    scores, sites = np.where(np.arange(2000) % 4 == 0, 1.0, 0), np.arange(2000) // 1000
    scores[(sites == 1) & (scores == 1)] = np.nan
    check = check_of("ratio(selection_rate)>=0.8 by site", binary(np.zeros(2000), scores), sites=sites)
    assert (check.value, check.verdict) == (0, "fail")


def test_a_check_takes_only_its_own_column_and_the_page_shows_each_slice():
    columns = {"Sex": lambda row: "fm"[row // 2 % 2], "age band": lambda row: "<b>" if row < 20 else "old"}
    require = [
        "difference(recall)<=0.1 by sex",
        "accuracy>=0.9 in each slice of Sex",
        "f1>=0.9 in each slice of age band",
    ]
    holdout, options = table(2000, range(20), **columns), {"slice_by": ["sex", "age band"], "require": require}
    report = score(sign_of(0), holdout, max_slice_error=0.1, accept="errors_in_runs", **options)
    assert [check.verdict for check in report.gate.checks] == ["fail", "pass", "pass", "fail"]
    assert "| Sex = m | 1,000 | 1% | 0.99 | 99% | 99% |" in render.markdown(report)
    assert "<b>" not in render.html(report)
    lenient = score(sign_of(0), holdout, max_slice_error=0.1, accept="errors_in_runs", min_slice_rows=21, **options)
    assert lenient.gate.verdict == "pass"
    assert ["leaves out '<b>' of 'age band'" in check.reason for check in lenient.gate.checks] == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("condition", "options", "words"),
    [
        ("difference(recall)<=0.1", {}, "'difference(recall)<=0.1 by sex'"),
        ("difference(recall)", {}, "require=difference(recall)<=0.1 by sex"),
        ("difference(recall)>=0.1 by sex", {}, "Write difference(recall)<=0.1 by sex"),
        ("ratio(recall)<=1.25 by sex", {}, "Write ratio(recall)>=0.9 by sex"),
        ("ratio(recall)>=80 by sex", {}, "above 0 and below 1"),
        ("difference(recall)<=baseline by sex", {}, "cannot be read"),
        ("difference(recall)<=0.1 in each slice", {}, "cannot be read"),
        ("difference(roc_auc)<=0.1 by sex", {}, "The rates are selection_rate, recall"),
        ("gap(recall)<=0.1 by sex", {}, "'difference(recall)<=0.05 by sex'"),
        ("difference<=0.1 by sex", {}, "'difference(recall)<=0.05 by sex'"),
        ("difference(accuracy[a])<=0.1 by sex", {}, "cannot name a class"),
        ("recall>=0.5 by sex", {}, "'difference(recall)<=0.1 by sex'"),
        ("difference(recall)<=0.1 by age", {}, "as in 'difference(recall)<=0.1 by sex'"),
        ("recall>=0.5 in each slice of age", {}, "as in 'recall>=0.5 in each slice of sex'"),
        ("difference(recall)<=0.1 by sex", {"weight": "w"}, "which weight rules out"),
        ("difference(recall)<=0.1 by sex", {"group": "g"}, "which group rules out"),
        ("difference(recall)<=0.1 by sex", {"task": "regression"}, "does not fit regression"),
        ("recall>=0.5", {"min_slice_rows": 9, "slice_by": []}, "min_slice_rows needs slice_by"),
    ],
)
def test_a_mistaken_condition_is_refused_with_a_right_one(condition, options, words):
    with pytest.raises(GenscoreError) as raised:
        parse_options({"require": condition, "slice_by": "sex", **options})
    assert words in str(raised.value)
