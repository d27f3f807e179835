"""Spearman's correlation against SciPy, with ties."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from genscore.metrics.similarity import Similar, spearman

pairs = st.lists(st.tuples(st.integers(0, 5), st.integers(-4, 4), st.integers(1, 3)), min_size=2, max_size=30)


@pytest.mark.filterwarnings("ignore::scipy.stats.ConstantInputWarning")
@given(pairs)
def test_it_is_scipys_and_a_weight_counts_like_copies(drawn):
    labels, cosines, weights = np.array(drawn).T
    found = spearman(replace(Similar.of(labels, cosines / 4), weights=weights.astype(float)))
    expected = stats.spearmanr(labels.repeat(weights), cosines.repeat(weights)).statistic
    assert (found.value if found else np.nan) == pytest.approx(expected, nan_ok=True, abs=1e-12)


def test_a_value_that_equals_its_median_is_below_it():
    assert Similar.of([1, 2, 2, 3, 4], [0.5, 0.1, 0.9, 0.7, 0.3]).correct.tolist() == [True, True, False, True, False]


def test_a_nan_is_wrong_and_leaves_no_value():
    rows = Similar.of([1, 2, 3], [np.nan, 0.1, 0.9])
    assert (rows.correct.tolist(), spearman(rows)) == ([False, True, True], None)
