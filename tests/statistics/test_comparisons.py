import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genscore.statistics.estimates import Rate
from genscore.statistics.significance import exceeds, mcnemar


def test_mcnemar_reference_values():
    assert mcnemar(40, 20) == mcnemar(20, 40) == pytest.approx(0.013489, abs=1e-6)
    assert (mcnemar(0, 0), mcnemar(7, 7), mcnemar(0, 6)) == (1, 1, pytest.approx(2 / 64))


@given(st.integers(0, 500), st.integers(1, 500))
def test_mcnemar_is_the_two_sided_binomial_test(first, second):
    assert mcnemar(first, second) == pytest.approx(stats.binomtest(first, first + second).pvalue)


@pytest.mark.parametrize(("rows", "other_rows", "other_wrong"), [(40, 60, 6), (100, 1000, 100)])
def test_exceeds_is_the_chi_squared_test_with_yates_correction(rows, other_rows, other_wrong):
    other = Rate(other_wrong / other_rows, other_rows)
    for wrong in range(rows + 1):
        p_value = stats.chi2_contingency([[wrong, rows - wrong], [other_wrong, other_rows - other_wrong]]).pvalue
        assert exceeds(Rate(wrong / rows, rows), other, 0.95) == (p_value < 0.05 and wrong / rows > other.share)


@pytest.mark.parametrize("share", [0, 1])
def test_equal_extremes_do_not_differ(share):
    assert not exceeds(Rate(share, 100), Rate(share, 100), 0.95)
