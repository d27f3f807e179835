"""Entities against seqeval's default mode, on tags in any order, however ill-formed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval

from genscore.metrics.entities import entity_f1, entity_precision, entity_recall
from tests.metrics.making import entity_tagger

TAGS = ["O", *(f"{mark}-{kind}" for kind in ("PER", "WORK-OF-ART") for mark in "BIES")]
word = st.tuples(st.integers(-1, len(TAGS) - 1), st.none() | st.integers(-1, len(TAGS) - 1))
"""A label, where -1 is not scored; and a prediction, where -1 is none and None is the label."""


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@given(st.lists(st.lists(word, min_size=6, max_size=6), min_size=1, max_size=5))
def test_the_values_are_seqevals(sentences):
    words = np.array([[(label, label if said is None else said) for label, said in each] for each in sentences])
    rows = entity_tagger(words[..., 0], words[..., 1], TAGS)
    true, predicted = (
        [[TAGS[max(0, each[at])] for each in sentence if each[0] >= 0] for sentence in words] for at in (0, 1)
    )
    pairs = {
        entity_precision: seqeval.precision_score,
        entity_recall: seqeval.recall_score,
        entity_f1: seqeval.f1_score,
    }
    types = sorted({tag[2:] for sentence in (*true, *predicted) for tag in sentence} - {""})
    for ours, theirs in pairs.items():
        found = [ours(rows, each) for each in (None, *types)]
        expected = [theirs(true, predicted), *theirs(true, predicted, average=None)]
        assert [each.value if each else 0 for each in found] == pytest.approx(expected)
