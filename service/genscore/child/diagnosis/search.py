"""Propose the slices with the highest loss, over one or two columns.

A slice's score is the log of a likelihood ratio, one mean loss inside and another outside against one for all, less
the log of the number of slices like it. So a second column has to earn its place. The best slice's rows are taken
away before the next is sought, or all ten proposals would describe the same rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from genscore.child.diagnosis.bins import FEWEST_ROWS, Binned

_MOST_PAIRED_COLUMNS = 24
_TINY = 1e-12


@dataclass(frozen=True)
class Proposal:
    description: str
    columns: list[str]
    inside: NDArray[np.bool_]
    """For every sampled row, in either half."""


def propose(columns: Sequence[Binned], losses: NDArray[np.float64], searched: NDArray[np.bool_]) -> Iterator[Proposal]:
    """The best first. Only the losses of the `searched` rows are looked at; they are 0 or 1, or absolute errors."""
    left = searched.copy()
    rows = np.flatnonzero(left)
    is_share = bool(np.isin(losses[rows], (0, 1)).all())
    if not is_share:  # a few huge errors would otherwise decide the search alone
        losses = np.minimum(losses, np.quantile(losses[rows], 0.99) or np.inf)
    singles = [_Table([column], len(columns), rows, losses, is_share) for column in columns]
    promising = sorted(singles, key=lambda table: -table.best()[0])[:_MOST_PAIRED_COLUMNS]
    paired = [table.columns[0] for table in singles if table in promising]
    pairs = [_Table(pair, math.comb(len(paired), 2), rows, losses, is_share) for pair in combinations(paired, 2)]
    tables = [*singles, *pairs]
    while tables:
        (score, place), table = max(((table.best(), table) for table in tables), key=lambda found: found[0][0])
        if score == -math.inf:
            return
        proposal = table.proposal(place)
        yield proposal
        taken = np.flatnonzero(left & proposal.inside)
        left[taken] = False
        for table in tables:
            table.take_away(taken)


class _Table:
    """The rows and the sum of losses in each bin of one column, or in each pair of bins of two."""

    def __init__(
        self,
        columns: Sequence[Binned],
        rivals: int,
        rows: NDArray[np.intp],
        losses: NDArray[np.float64],
        is_share: bool,
    ) -> None:
        self.columns, self._losses, self._is_share = columns, losses, is_share
        self._ends = [column.ends if len(columns) == 1 else column.ends[:, : len(column.simple)] for column in columns]
        self._penalty = math.log(rivals * math.prod(ends.shape[1] for ends in self._ends))
        self._sums = self._counted(rows)

    def take_away(self, rows: NDArray[np.intp]) -> None:
        self._sums -= self._counted(rows)

    def best(self) -> tuple[float, tuple[int, ...]]:
        """The highest score, and for each column the index of the condition that gives it."""
        sums = self._sums
        for axis, (starts, stops) in enumerate(self._ends, start=1):
            running = np.cumulative_sum(sums, axis=axis, include_initial=True)
            sums = running.take(stops, axis) - running.take(starts, axis)
        rows, losses = sums.reshape(2, -1)
        all_rows, all_losses = self._sums.reshape(2, -1).sum(axis=1)
        large_enough = (rows >= FEWEST_ROWS) & (all_rows - rows >= FEWEST_ROWS)
        worse = np.flatnonzero(large_enough & (losses * all_rows > all_losses * rows))
        if not len(worse):
            return -math.inf, ()
        rows, losses = rows[worse], losses[worse]
        fits = self._fit(rows, losses) + self._fit(all_rows - rows, all_losses - losses)
        score = fits.max() - self._fit(all_rows, all_losses) - self._penalty
        return float(score), tuple(map(int, np.unravel_index(worse[fits.argmax()], sums.shape[1:])))

    def proposal(self, place: Sequence[int]) -> Proposal:
        chosen = [(column, column.condition(index)) for column, index in zip(self.columns, place, strict=True)]
        return Proposal(
            description=" and ".join(condition.words for _, condition in chosen),
            columns=[column.name for column in self.columns],
            inside=np.logical_and.reduce([column.holds(condition) for column, condition in chosen]),
        )

    def _counted(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        shape = [column.bins for column in self.columns]
        cells = np.zeros(len(rows), np.intp)
        for column in self.columns:
            cells *= column.bins
            cells += column.codes[rows]
        counts = [np.bincount(cells, weights, math.prod(shape)) for weights in (None, self._losses[rows])]
        return np.array(counts, np.float64).reshape(2, *shape)

    def _fit(self, rows: NDArray[np.float64], losses: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log-likelihood of rows under their own mean: as coin flips, or as exponentially distributed errors."""
        mean = np.maximum(losses / rows, _TINY)
        if self._is_share:
            return losses * np.log(mean) + (rows - losses) * np.log(np.maximum(1 - mean, _TINY))
        return -rows * np.log(mean)
