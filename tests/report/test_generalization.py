import math

import pytest
from scipy import stats

from genscore.report.generalization import generalization
from tests.support.measurements import classified, measured, regressed, scored


def g_of(holdout, **details):
    measurement = measured(holdout, **details)
    return generalization(holdout, measurement.points, measurement.capacity.mec_bits, 0.95)


def test_reference_values():
    result = g_of(scored(1000, 200))
    assert (result.g, result.low, result.high) == pytest.approx((800 / 3, 757.053 / 3, 842.947 / 3), abs=1e-3)
    assert result.g_information == pytest.approx(1000 * (1 - 0.721928) / 3, abs=1e-3)
    assert result.above_chance is True


@pytest.mark.parametrize(("wrong", "reading"), [(2, "needs_more_data"), (1, "memorizing"), (0, "generalizing")])
def test_readings(wrong, reading):
    assert g_of(scored(4, wrong)).reading == reading


def test_no_capacity_gives_no_g():
    result = g_of(scored(), mec_bits=0)
    assert (result.g, result.low, result.high, result.g_information) == (None,) * 4
    assert (result.reading, result.above_chance) == ("unknown", True)


def test_repeating_rows_changes_neither_g_nor_its_interval():
    once, repeated = g_of(scored(30, 6)), g_of(scored(300, 60), points=(30, 24))
    assert (repeated.g, repeated.low, repeated.high, repeated.points) == (8, once.low, once.high, 30)
    assert repeated.g_information == pytest.approx(once.g_information)


def test_groups_widen_the_interval_of_g():
    assert g_of(scored(1000, 200, group_size=10)).low == pytest.approx((0.8 - 0.135810) * 1000 / 3, abs=1e-3)


def test_above_chance_is_the_one_sided_binomial_test():
    for wrong in range(30, 50):
        holdout = classified({"common": (60, wrong // 2), "rare": (40, wrong - wrong // 2)})
        expected = stats.binomtest(100 - wrong, 100, 0.6, alternative="greater").pvalue < 0.05
        assert g_of(holdout).above_chance == expected
    assert g_of(classified({"common": (60, 15), "rare": (40, 16)})).above_chance


def test_groups_can_take_a_lead_over_chance_away():
    assert [g_of(scored(1000, 400, group_size=size)).above_chance for size in (None, 2, 10)] == [True, True, False]


def test_information_equals_g_for_a_perfect_model_on_two_balanced_classes():
    result = g_of(scored(1000, 0))
    assert result.g_information == pytest.approx(result.g)


@pytest.mark.parametrize("holdout", [scored(1000, 500), scored(1000, 1000), classified({"a": (9, 0), "b": (0, 0)})])
def test_a_model_that_does_not_beat_the_majority_explains_nothing(holdout):
    assert g_of(holdout).g_information == 0


def test_information_follows_fano_over_the_classes_that_occur():
    holdout = classified({"absent": (0, 0), "a": (500, 50), "b": (300, 50), "c": (200, 0)})
    bits = stats.entropy([5, 3, 2], base=2) - stats.entropy([1, 9], base=2) - 0.1 * math.log2(2)
    assert g_of(holdout, mec_bits=10).g_information == pytest.approx(100 * bits)


def test_regression_has_g_alone():
    result = g_of(regressed(1000, 100))
    assert (result.g, result.above_chance, result.g_information) == (300, None, None)
