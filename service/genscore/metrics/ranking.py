"""The metrics of a ranker. Where scores tie, each is its mean over all orders of the tied candidates."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genscore.metrics.metric import SHARE_RIGHT, USUAL_K, AlwaysTight, Metric, Statistic, mean
from genscore.metrics.rows import Entries, Floats, Rows, Selection, starts_of

Counts = NDArray[np.int32]


class Places(NamedTuple):
    """Where candidates stand within their queries. Its arrays are in `order`."""

    order: NDArray[np.intp]
    """The candidates by query, and in each from the highest score down."""
    above: Counts
    """How many of its query score higher."""
    tied: Counts
    """How many score the same, itself among them."""


def places_of(queries: NDArray[np.integer], scores: NDArray[np.floating]) -> Places:
    """
    >>> places_of(np.array([0, 1, 0, 0]), np.array([0.2, 0.9, 0.2, 0.5]))[1:]
    (array([0, 1, 1, 0], dtype=int32), array([1, 2, 2, 1], dtype=int32))
    """
    by_score = np.argsort(-scores)
    # Sorting one number for each is several times as fast as np.lexsort.
    keys = queries[by_score].astype(np.int64) << 32 | np.arange(len(scores))
    keys.sort()
    order = by_score[keys & 0xFFFFFFFF]
    starts_query = np.diff(keys >> 32, prepend=-1) > 0
    scores = scores[order]
    starts_tie = starts_query | np.append(True, scores[1:] != scores[:-1])
    ties = np.flatnonzero(starts_tie).astype(np.int32)
    above = ties - np.maximum.accumulate(np.where(starts_query[ties], ties, 0))
    sizes = np.diff(ties, append=len(order)).astype(np.int32)
    return Places(order, np.repeat(above, sizes), np.repeat(sizes, sizes))


@dataclass(frozen=True)
class Relevant(Entries):
    """An entry for each relevant candidate of a query, from the highest score down."""

    above: Counts
    tied: Counts
    gains: Floats
    """Its relevance, over the highest of its query."""
    ideal_gains: Floats
    """The same gains, from the highest down."""

    def __getitem__(self, which: Selection) -> "Relevant":
        entries = self.of_rows(which)
        arrays = (self.above, self.tied, self.gains, self.ideal_gains)
        return Relevant(self.per_row[which], *(each[entries] for each in arrays))  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class Ranked(Rows):
    """A row is a query that has a relevant candidate. Its label is its highest relevance.

    Its prediction is the lowest relevance among the candidates that have the highest score.
    """

    candidates: Counts
    leaders: NDArray[np.uint64] | None = None
    """A hash of which candidates have the highest score."""
    relevant: Relevant
    has_nan: NDArray[np.bool_]
    """Such a query has no order, and gets the worst value of each metric."""

    @classmethod
    def of(cls, queries: ArrayLike, relevance: ArrayLike, scores: ArrayLike) -> Self:
        """From each candidate's query, numbered from 0 without gaps, its relevance and its score."""
        queries, scores = np.asarray(queries), np.asarray(scores, float)
        return cls.placed(queries, np.asarray(relevance, float), scores, places_of(queries, scores))

    @classmethod
    def placed(
        cls, queries: NDArray[np.integer], relevance: Floats, scores: NDArray[np.floating], places: Places
    ) -> Self:
        candidates = np.bincount(queries).astype(np.int32)
        starts, relevance = starts_of(candidates), relevance[places.order]
        highest = np.maximum.reduceat(relevance, starts)
        entries = np.flatnonzero(relevance)
        of_entries = queries[places.order[entries]]
        gains = relevance[entries] / highest[of_entries]
        relevant = Relevant(
            per_row=np.bincount(of_entries, minlength=len(candidates)),
            above=places.above[entries],
            tied=places.tied[entries],
            gains=gains,
            ideal_gains=gains[places_of(of_entries, gains).order],
        )
        has_nan = np.bincount(queries[np.isnan(scores)], minlength=len(candidates)) > 0
        at_the_top = np.minimum.reduceat(relevance[places.above == 0], starts_of(places.tied[starts]))
        return cls(
            labels=highest,
            predictions=at_the_top,
            correct=(at_the_top == highest) & ~has_nan,
            candidates=candidates,
            relevant=relevant,
            has_nan=has_nan,
        )

    @property
    def answered(self) -> NDArray[np.bool_]:
        return ~self.has_nan

    def by_chance(self) -> Self:
        """As a constant model has them. But `correct` is then the chance that a best candidate is drawn first."""
        relevant = self.relevant
        tied = replace(relevant, above=np.zeros_like(relevant.above), tied=self.candidates[relevant.rows()])
        chance = relevant.by_row(relevant.gains == 1) / self.candidates
        return replace(self, relevant=tied, correct=chance, has_nan=np.zeros_like(self.has_nan))  # type: ignore[arg-type]


def ndcg(rows: Ranked, k: int = USUAL_K) -> Statistic | None:
    """The mean of: Σ relevance / log2(1 + rank) over the first k, divided by that of the best order

    >>> round(ndcg(Ranked.of([0] * 10, [1] + [0] * 9, [0] * 10), k=5).value, 6)
    0.294846
    """

    def of_queries(block: Ranked) -> Floats:
        relevant, ranks = block.relevant, min(k, int(block.candidates.max()))
        discounts = np.append(0, np.cumsum(1 / np.log2(np.arange(2, ranks + 2))))
        ideal_above = np.arange(len(relevant.gains)) - relevant.starts[relevant.rows()]
        found = relevant.gains * _mean_weight(discounts, relevant.above, relevant.tied)
        ideal = relevant.ideal_gains * _mean_weight(discounts, ideal_above, 1)
        return np.asarray((relevant.by_row(found) / relevant.by_row(ideal)).clip(max=1) * block.answered)

    return mean(rows, of_queries)


def recall_at(rows: Ranked, k: int = USUAL_K) -> Statistic | None:
    """The mean of: relevant candidates among the first k / relevant candidates

    >>> recall_at(Ranked.of([0] * 10, [1] + [0] * 9, [0] * 10), k=5).value
    0.5
    """

    def of_queries(block: Ranked) -> Floats:
        relevant, ranks = block.relevant, min(k, int(block.candidates.max()))
        found = relevant.by_row(_mean_weight(np.arange(ranks + 1.0), relevant.above, relevant.tied))
        return np.asarray((found / relevant.per_row).clip(max=1) * block.answered)

    return mean(rows, of_queries)


def _mean_weight(summed: Floats, above: NDArray[np.integer], tied: NDArray[np.integer] | int) -> Floats:
    """Over the ranks that a tie takes up. `summed[r]` is the weight of the first r ranks, and later ones have none."""
    return np.asarray((summed.take(above + tied, mode="clip") - summed.take(above, mode="clip")) / tied)


def mrr(rows: Ranked) -> Statistic | None:
    """The mean of: 1 / the rank of the first relevant candidate

    >>> round(mrr(Ranked.of([0] * 10, [1] + [0] * 9, [0] * 10)).value, 6)
    0.292897
    """
    return mean(rows, reciprocal_ranks)


def reciprocal_ranks(rows: Ranked) -> Floats:
    """In a tie of n with m relevant, the first of those has j others before it with chance C(n-j-1, m-1) / C(n, m)."""
    relevant = rows.relevant
    above, n = relevant.above[relevant.starts], relevant.tied[relevant.starts]
    m = relevant.by_row(relevant.above == above[relevant.rows()]).astype(np.intp)
    query = np.repeat(np.arange(len(rows)), n - m + 1)
    j = np.arange(len(query)) - starts_of(n - m + 1)[query]
    log_factorials = np.append(0, np.log(np.arange(1, n.max(initial=0) + 1)).cumsum())

    def log_choose(among: NDArray[np.integer], chosen: NDArray[np.integer]) -> Floats:
        return np.asarray(log_factorials[among] - log_factorials[chosen] - log_factorials[among - chosen])

    chances = np.exp(log_choose(n[query] - j - 1, m[query] - 1) - log_choose(n, m)[query])
    return np.asarray(np.bincount(query, chances / (above[query] + j + 1)).clip(max=1) * rows.answered)


# A guess can make any of them look good, as it does where queries have few candidates.
_NO_SHARE = replace(SHARE_RIGHT, is_share=False)
MRR = Metric("mrr", "MRR", _NO_SHARE, higher_is_better=True, compute=mrr, from_count=AlwaysTight())
NDCG = replace(MRR, name=f"ndcg@{USUAL_K}", title=f"NDCG@{USUAL_K}", compute=ndcg, parameter="k")
RECALL_AT = replace(NDCG, name=f"recall@{USUAL_K}", title=f"recall@{USUAL_K}", range=SHARE_RIGHT, compute=recall_at)
OF_QUERIES = (NDCG, MRR, RECALL_AT)
