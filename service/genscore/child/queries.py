"""Scored candidates, gathered into the queries that a ranking counts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.feeding.fingerprints import Hashes, combined
from genscore.child.row_columns import NO_ANSWER, Columns, recoded, sliced, to_batch, to_numpy
from genscore.child.scored_rows import ScoredRows, slice_column
from genscore.errors import GenscoreError, blamed, private, quoted
from genscore.metrics.ranking import Ranked, places_of
from genscore.metrics.rows import starts_of

_OF_THE_WHOLE_QUERY = ("weight", "group")


def query_numbers(candidates: ScoredRows) -> tuple[NDArray[np.int32], pa.Array]:
    """Each candidate's query, numbered as they first occur, and each query's name."""
    encoded = pc.dictionary_encode(candidates.part("query", slice(None))).combine_chunks()
    return to_numpy(encoded.indices), encoded.dictionary


class Queries(ScoredRows):
    """One row for each query that has a relevant candidate. Its `source` is that of its top candidate."""

    def __init__(self, candidates: ScoredRows, scores: NDArray[np.floating]) -> None:
        super().__init__([])
        self.counts, self.notes = candidates.counts, candidates.notes
        self.candidates, self._scores = candidates, scores
        (queries, names), relevance = query_numbers(candidates), candidates.numbers("label").ravel()
        if not relevance.any():
            detail = "Every relevance is 0, so no query has a candidate to find."
            raise GenscoreError("label_missing", detail, f"Set {blamed('label')} to the column of relevances.")
        places = places_of(queries, scores)
        ranked = Ranked.placed(queries, relevance, scores, places)
        self._queries, self._order, self._starts = queries, places.order, starts_of(ranked.candidates)
        self._ranks = np.empty(len(scores), np.int32)
        self._ranks[places.order] = places.above + 1
        self.tops = places.order[self._starts]
        """The place in the file of each query's top candidate."""
        self.are_together = bool((np.diff(queries) >= 0).all())

        hashes = combined(candidates.numbers("input_hash"), (relevance.astype(np.float32) + 0).view(np.uint32))
        columns: Columns = {
            "input_hash": self._summed(hashes),
            "source": candidates.part("source", slice(None)).take(self.tops).combine_chunks(),
            "id": names,
        }
        if "id_hash" in candidates:
            _, first, alike = np.unique(
                self._summed(candidates.numbers("candidate_hash")), return_index=True, return_inverse=True
            )
            columns["id_hash"] = self._summed(candidates.numbers("id_hash"))[first][alike]
        for name in candidates.names:
            if name in _OF_THE_WHOLE_QUERY or name in candidates.slice_names:
                columns[name] = self._shared(name, names)
        lines = np.arange(len(scores), dtype=np.uint64)
        self.ranked = replace(ranked, leaders=self._summed(combined(lines, lines + 1) * (self._ranks == 1)))

        has_relevant = ranked.labels > 0
        self.left_out = int(np.count_nonzero(~has_relevant))
        self._batches = [to_batch(columns).filter(has_relevant)]
        self._keep(has_relevant)

    def only(self, kept: NDArray[np.bool_]) -> "Queries":
        queries = super().only(kept)
        queries._keep(kept)
        return queries

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        """The candidates of the other queries are then of none."""
        self.ranked, self.tops = self.ranked.take(np.flatnonzero(kept)), self.tops[kept]
        self._queries = recoded(self._queries, np.where(kept, kept.cumsum() - 1, NO_ANSWER))

    def mean_of(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """For each query, from a value for each candidate."""
        return np.asarray(np.bincount(self._queries + 1, values)[1:] / self.ranked.candidates)

    def lines(self, place: slice, correct: NDArray[np.bool_]) -> Columns:
        """For the predictions file: some candidates, each with whether its query is `correct`, if that counts."""
        queries = self._queries[place]
        kept = ("query", "source", "id", *self.candidates.slice_names)
        return {
            "label": self.candidates.block("label", place).ravel(),
            "score": self._scores[place],
            "rank": self._ranks[place],
            "correct": pa.array(correct[queries], mask=queries == NO_ANSWER),
            **{name: self.candidates.part(name, place) for name in kept if name in self.candidates},
        }

    def _summed(self, hashes: Hashes) -> Hashes:
        return np.add.reduceat(hashes[self._order], self._starts)

    def _shared(self, name: str, names: pa.Array) -> Any:
        """The value that all of a query's candidates have in a column."""
        column = self.candidates.numbers(name) if name == "weight" else self.candidates.categories(name)
        values = column.codes if isinstance(column, Categories) else column
        for row in np.flatnonzero(values != values[self.tops][self._queries])[:1]:
            option = name if name in _OF_THE_WHOLE_QUERY else "slice_by"
            which = f"the column of {blamed(option)}"
            if option != name:
                which = f"{quoted(name.removeprefix(slice_column('')))}, which {blamed(option)} names"
            raise GenscoreError(
                "invalid_request",
                f"The candidates of the query {private(quoted(names[self._queries[row]]))} differ in {which}.",
                "A ranking counts whole queries, so name a column that has one value for each query.",
            )
        return sliced(column, self.tops)
