import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from genscore.contract.measurement import Count
from genscore.errors import GenscoreError
from genscore.statistics.intervals import bounds, error_interval, sample_size

shares = st.floats(0, 1, exclude_min=True, exclude_max=True)


def counts(most_rows):
    return st.integers(1, most_rows).flatmap(lambda rows: st.tuples(st.just(rows), st.integers(0, rows)))


def test_reference_values():
    result = bounds(1000, 800, 0.95, 0.7)
    hoeffding, exact = result.error_interval.hoeffding, result.error_interval.exact
    assert result.error == 0.2
    assert dict(hoeffding) == pytest.approx({"low": 0.157053, "high": 0.242947, "epsilon": 0.042947}, abs=1e-6)
    assert (exact.low, exact.high) == pytest.approx((0.175621, 0.226159), abs=1e-6)
    assert result.chance_below == pytest.approx(2.061e-9, rel=1e-3)
    assert (sample_size(0.05, 0.95), sample_size(0.01, 0.95)) == (738, 18_445)


@pytest.mark.parametrize(("min_accuracy", "chance"), [(0.8, 1), (0.9, 1), (1, 1), (None, None)])
def test_a_score_that_is_not_above_min_accuracy_proves_nothing(min_accuracy, chance):
    assert bounds(1000, 800, 0.95, min_accuracy).chance_below == chance


@given(counts(10**6), st.floats(0.01, 0.9999))
@example((10, 0), 0.95)
@example((10, 10), 0.95)
def test_the_exact_interval_is_scipys(count, confidence):
    rows, correct = count
    expected = stats.binomtest(rows - correct, rows).proportion_ci(confidence)
    exact = bounds(rows, correct, confidence).error_interval.exact
    assert (exact.low, exact.high) == pytest.approx(tuple(expected), abs=1e-9)


@pytest.mark.parametrize("rows", [10_089, 50_000, 10**6])
@pytest.mark.parametrize("few", [999, 1000])
def test_the_counts_that_scipys_beta_quantiles_get_wrong(rows, few):
    for wrong in (few, rows - few):
        exact = bounds(rows, rows - wrong).error_interval.exact
        tails = stats.binom.sf(wrong - 1, rows, exact.low), stats.binom.cdf(wrong, rows, exact.high)
        assert tails == pytest.approx((0.025, 0.025))


@pytest.mark.parametrize("wrong", [1, 999, 1000, 10**6])
@pytest.mark.parametrize("rows", [10**9, 10**12])
def test_rare_errors_in_a_huge_holdout_follow_poisson(rows, wrong):
    exact = bounds(rows, rows - wrong).error_interval.exact
    expected = stats.gamma.ppf(0.025, wrong), stats.gamma.ppf(0.975, wrong + 1)
    assert (exact.low * rows, exact.high * rows) == pytest.approx(expected, rel=1e-4)


@given(counts(10**12), shares, st.floats(0, 1))
@example((10**12, 10**12 - 1), 1 - 2**-53, 0.0)
@example((1, 0), 5e-324, 1.0)
def test_exact_lies_within_hoeffding_and_both_hold_the_error(count, confidence, min_accuracy):
    result = bounds(*count, confidence, min_accuracy)
    hoeffding, exact = result.error_interval.hoeffding, result.error_interval.exact
    assert 0 <= hoeffding.low <= exact.low <= result.error <= exact.high <= hoeffding.high <= 1
    assert 0 <= result.chance_below <= 1


@given(counts(10**4), st.integers(2, 100))
def test_more_rows_narrow_and_more_confidence_widens(count, factor):
    rows, correct = count
    base = bounds(rows, correct, 0.9).error_interval
    larger, surer = bounds(rows * factor, correct * factor, 0.9), bounds(rows, correct, 0.99)
    for narrow, wide in ((larger.error_interval, base), (base, surer.error_interval)):
        assert narrow.hoeffding.epsilon < wide.hoeffding.epsilon
        assert wide.exact.low <= narrow.exact.low < narrow.exact.high <= wide.exact.high


@given(st.floats(1e-4, 0.3), st.floats(0.5, 0.999))
def test_the_sample_size_is_the_smallest_that_is_enough(epsilon, confidence):
    rows = sample_size(epsilon, confidence)
    enough, fewer = (bounds(n, 0, confidence).error_interval.hoeffding.epsilon for n in (rows, rows - 1))
    assert enough <= epsilon < fewer


def test_a_tiny_epsilon_does_not_overflow():
    assert math.log10(sample_size(1e-300, 0.95)) == pytest.approx(600 + math.log10(math.log(40) / 2))


@pytest.mark.parametrize(
    ("function", "arguments", "culprit"),
    [
        (bounds, (0, 0), "rows"),
        (bounds, (10**5000, 1), "rows"),
        (bounds, (10, 11), "correct"),
        (bounds, (10, -1), "correct"),
    ],
)
def test_impossible_input_is_refused_by_name(function, arguments, culprit):
    with pytest.raises(GenscoreError) as refusal:
        function(*arguments)
    assert (refusal.value.problem.code, refusal.value.problem.detail.split()[0]) == ("invalid_request", culprit)


@pytest.mark.parametrize(
    ("query", "culprit"),
    [
        *((f"bounds?rows=10&correct=5&confidence={value}", "confidence") for value in (95, "nan")),
        *((f"bounds?rows=10&correct=5&min_accuracy={value}", "min_accuracy") for value in (70, "nan")),
        *((f"sample-size?epsilon={value}", "epsilon") for value in (0, -0.1, 5, "inf", "nan")),
        ("sample-size?epsilon=0.1&confidence=1", "confidence"),
    ],
)
def test_an_impossible_share_is_refused_by_name(service, query, culprit):
    problem = service.http.get(f"/v1/{query}").json()
    assert problem["code"] == "invalid_request"
    assert culprit in problem["detail"]


def test_grouped_rows_widen_hoeffding_and_have_no_exact_interval():
    intervals = error_interval(Count(rows=1000, correct=800, effective_rows=100), 0.95)
    assert (intervals.hoeffding.epsilon, intervals.exact) == (pytest.approx(0.135810, abs=1e-6), None)


def coverage(wrong_counts, truth, interval_of):
    values, times = np.unique(wrong_counts, return_counts=True)
    intervals = [interval_of(int(wrong)) for wrong in values]
    return np.average([interval.low <= truth <= interval.high for interval in intervals], weights=times)


@pytest.mark.parametrize("method", ["hoeffding", "exact"])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
@pytest.mark.parametrize(("rows", "truth"), [(5, 0.3), (30, 0.02), (200, 0.5), (1000, 0.2), (1000, 0.997)])
def test_each_interval_covers_the_true_error_as_often_as_it_claims(rows, truth, confidence, method):
    def interval_of(wrong):
        return getattr(bounds(rows, rows - wrong, confidence).error_interval, method)

    assert coverage(np.random.RandomState(0).binomial(rows, truth, 100_000), truth, interval_of) >= confidence


@pytest.mark.parametrize("sizes", [[20] * 50, [300, 100, 100] + [5] * 100], ids=["even", "uneven"])
def test_grouped_rows_are_covered_only_when_the_groups_are_known(sizes):
    """The worst case: the rows of a group are all right or all wrong."""
    rows, truth = sum(sizes), 0.3
    wrong_counts = (np.random.RandomState(0).rand(20_000, len(sizes)) < truth) @ sizes

    def covered(effective_rows):
        def interval_of(wrong):
            return error_interval(Count(rows=rows, correct=rows - wrong, effective_rows=effective_rows), 0.95).hoeffding

        return coverage(wrong_counts, truth, interval_of)

    assert covered(None) < 0.6
    assert covered(rows**2 / sum(size**2 for size in sizes)) >= 0.95
