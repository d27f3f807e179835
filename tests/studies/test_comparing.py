import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genscore.statistics.intervals import bounds
from genscore.studies.cross_validation import cross_validation
from genscore.studies.ranking import occam_ranking
from genscore_schemas.studies import RankingEntry


def entry(evaluation, model, mec_bits, wrong):
    return RankingEntry(
        evaluation=evaluation,
        model=f"sha256:{model:064x}",
        name=None,
        mec_bits=mec_bits,
        basis="published",
        train_error=None,
        g=None,
        **bounds(1000, 1000 - wrong).model_dump(exclude={"chance_below"}),
    )


def ranked(entries, confidence=0.95):
    """Every row that the better model gets wrong, the worse one does too."""

    def clearly_worse(entry, best):
        lead = round((entry.error - best.error) * 1000)
        return lead > 0 and stats.binomtest(lead, lead).pvalue < 1 - confidence

    return occam_ranking(entries, clearly_worse, higher_is_better=False)


def test_occams_choice_is_the_smallest_model_that_is_as_good():
    entries = [entry("best", 1, 33, 20), entry("poor", 2, 3, 300), entry("huge", 3, 121, 21), entry("near", 4, 9, 25)]
    result = ranked(entries)
    assert [(each.mec_bits, each.pareto) for each in result.entries] == [(3, True), (9, True), (33, True), (121, False)]
    # Five rows to none has a p-value of 2 / 32.
    assert (result.recommended, ranked(entries, confidence=0.9).recommended) == ("near", "best")


def test_the_first_entry_of_a_model_stands_for_it():
    result = ranked([entry("new", 1, 9, 20), entry("old", 1, 9, 20)])
    assert ([each.evaluation for each in result.entries], result.recommended) == (["new"], "new")


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), min_size=1, max_size=12))
def test_the_front_and_the_choice_follow_their_definitions(models):
    result = ranked([entry(str(index), index, *model) for index, model in enumerate(models)])
    for each in result.entries:
        own = bits, wrong = models[int(each.evaluation)]
        assert each.pareto != any(other != own and other[0] <= bits and other[1] <= wrong for other in models)
    fewest = min(wrong for _, wrong in models)
    assert models[int(result.recommended)] == min(model for model in models if model[1] - fewest <= 5)


@pytest.mark.parametrize(("test_share", "test_per_train"), [(None, 1 / 4), (0.2, 1 / 4), (0.1, 1 / 9)])
def test_cross_validation_uses_the_corrected_t_interval(test_share, test_per_train):
    errors = [0.08, 0.12, 0.10, 0.15, 0.05]
    result = cross_validation(errors, 0.9, test_share)
    spread = np.std(errors, ddof=1) * np.sqrt(1 / 5 + test_per_train)
    assert (result.folds, result.mean_error, result.std_error) == pytest.approx((5, 0.1, spread))
    assert (result.interval.low, result.interval.high) == pytest.approx(stats.t.interval(0.9, 4, 0.1, spread))


@given(st.lists(st.floats(0, 1), min_size=2, max_size=20), st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_the_cross_validation_interval_holds_the_mean_and_stays_a_share(errors, confidence):
    result = cross_validation(errors, confidence)
    assert 0 <= result.interval.low <= result.mean_error <= result.interval.high <= 1
