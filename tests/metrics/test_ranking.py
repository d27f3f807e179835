"""A ranker's metrics against scikit-learn, and against every order of the candidates that tie."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from genscore.metrics.ranking import Ranked, mrr, ndcg, recall_at
from tests.metrics.making import check_of

candidate = st.tuples(st.sampled_from([0, 0, 1, 2, 3.5]), st.sampled_from([-np.inf, -1, -0.0, 0, 0.5, 0.5, 2]))
queries = st.lists(
    st.lists(candidate, min_size=1, max_size=6).filter(lambda each: any(r for r, _ in each)), min_size=1, max_size=4
)


def ranked(drawn, seed=0):
    """With the candidates of all queries shuffled together."""
    lines = np.array([(number, *each) for number, query in enumerate(drawn) for each in query])
    numbers, relevance, scores = np.random.default_rng(seed).permutation(lines).T
    return Ranked.of(numbers.astype(int), relevance, scores)


def orders(query):
    """The relevances in each order that the scores allow."""
    allowed = (each for each in permutations(query) if list(each) == sorted(each, key=lambda pair: -pair[1]))
    return np.array([[relevance for relevance, _ in each] for each in allowed])


@given(queries, st.integers(1, 8), st.integers(0, 99))
def test_ndcg_is_scikit_learns(drawn, k, seed):
    # It takes neither infinity nor a single candidate. One more at the end, of no relevance, changes nothing.
    padded = [np.array([*query, (0, -99)]).T for query in drawn]
    expected = [ndcg_score([relevance], [np.nan_to_num(scores, neginf=-9)], k=k) for relevance, scores in padded]
    assert ndcg(ranked(drawn, seed), k).value == pytest.approx(np.mean(expected))


@given(queries, st.integers(1, 8), st.integers(0, 99))
def test_mrr_recall_and_the_top_follow_from_all_orders_of_the_ties(drawn, k, seed):
    rows, each_query = ranked(drawn, seed), list(map(orders, drawn))
    assert mrr(rows).value == pytest.approx(np.mean([np.mean(1 / (1 + (each > 0).argmax(1))) for each in each_query]))
    recalls = [np.mean((each[:, :k] > 0).sum(1) / (each > 0).sum(1)) for each in each_query]
    assert recall_at(rows, k).value == pytest.approx(np.mean(recalls))
    assert rows.correct.tolist() == [bool((each[:, 0] == each.max()).all()) for each in each_query]


@given(queries)
def test_chance_is_what_a_constant_model_gets(drawn):
    chance, constant = ranked(drawn).by_chance(), ranked([[(relevance, 0) for relevance, _ in each] for each in drawn])
    for metric in (ndcg, mrr, recall_at):
        assert metric(chance).value == pytest.approx(metric(constant).value)


def test_a_tie_of_a_million_keeps_its_digits():
    count = 10**6
    rows = Ranked.of(np.zeros(count, int), np.arange(count) == 7, np.zeros(count))
    assert mrr(rows).value == pytest.approx((1 / np.arange(1, count + 1)).mean(), rel=1e-5)


def test_a_query_with_a_nan_gets_the_worst():
    rows = Ranked.of([0, 0, 1, 1], [1, 0, 1, 0], [2, np.nan, 2, 1])
    assert [each(rows).value for each in (ndcg, mrr, recall_at)] == [0.5] * 3
    assert rows.correct.tolist() == [False, True]


@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_no_change_on_500_queries_is_bounded_by_the_share_that_could_hide(method):
    rows = ranked([[(1, 0), (0, number % 3)] for number in range(500)])
    check = check_of("ndcg@3>=baseline-0.01", rows, rows, method=method)
    assert (check.verdict, check.guarantee) == ("pass", "strict")
    assert check.bound == pytest.approx(0.05 ** (1 / 500) - 1)
