import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genscore.contract.measurement import ClassCount, Count
from genscore.report.generalization import above_chance, generalization
from genscore.statistics.significance import agreement_greater, fisher_greater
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


@pytest.mark.parametrize(("common", "rare"), [(60, 40), (990, 10)])
def test_above_chance_is_the_binomial_test_or_fishers(common, rare):
    seen = set()
    for false_alarms, misses in itertools.product(range(0, 40, 3), range(0, rare + 1, 2)):
        table = [[rare - misses, misses], [false_alarms, common - false_alarms]]
        rows, right = common + rare, common + rare - false_alarms - misses
        binomial = stats.binom.sf(right - 1, rows, common / rows) < 0.05
        fisher = stats.hypergeom.sf(table[0][0] - 1, rows, rare, table[0][0] + false_alarms) < 0.05
        holdout = classified({"common": (common, false_alarms), "rare": (rare, misses)})
        assert g_of(holdout).above_chance == (binomial or fisher), table
        seen.add((binomial, fisher))
    assert {(False, False), (False, True), (True, True)} <= seen


@given(st.lists(st.integers(0, 3000), min_size=4, max_size=4))
def test_fishers_p_value_is_scipys(cells):
    both, first_only, second_only, neither = cells
    expected = stats.fisher_exact([[both, first_only], [second_only, neither]], alternative="greater").pvalue
    found = fisher_greater(both, both + first_only, both + second_only, sum(cells))
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-200)


def is_above_chance(labels, predictions):
    classes = [
        ClassCount(
            label=str(each),
            rows=(labels == each).sum(),
            predicted=(predictions == each).sum(),
            correct=((labels == each) & (predictions == each)).sum(),
        )
        for each in range(max(*labels, *predictions) + 1)
    ]
    counts = scored().classes.model_copy(update={"classes": classes})
    return above_chance(Count(rows=len(labels), correct=(labels == predictions).sum()), counts, 0.95)


def test_guessing_among_many_classes_is_seldom_above_chance():
    random = np.random.default_rng(0)
    assert np.mean([is_above_chance(*random.integers(20, size=(2, 1000))) for _ in range(200)]) <= 0.05


def test_one_class_that_is_right_by_luck_does_not_make_a_model_above_chance():
    labels = np.arange(1000) % 10
    assert not is_above_chance(labels, np.array([0, 2, 3, 4, 5, 6, 7, 8, 9, 1])[labels])


def test_two_rare_classes_that_are_found_at_a_price_in_accuracy_are_above_chance():
    labels = np.repeat([0, 1, 2], [2900, 50, 50])
    predictions = np.repeat([0, 1, 2, 1, 0, 2, 0], [2700, 100, 100, 30, 20, 30, 20])
    assert is_above_chance(labels, predictions)


def test_the_agreement_test_has_the_mean_and_variance_of_every_shuffle():
    labels, predictions = [0, 0, 0, 0, 1, 1, 2], [0, 0, 1, 1, 1, 2, 2]
    agreeing = (np.array(list(itertools.permutations(predictions))) == labels).sum(axis=1)
    expected = stats.norm.sf(5, agreeing.mean(), agreeing.std())
    assert agreement_greater(5, [4, 2, 1], [2, 3, 2]) == pytest.approx(expected)


def test_groups_can_take_a_lead_over_chance_away():
    assert [g_of(scored(1000, 400, group_size=size)).above_chance for size in (None, 2, 20)] == [True, True, False]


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
