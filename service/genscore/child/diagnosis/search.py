"""Propose the slices with the highest loss, over one or two columns.

A slice's score is the log of a likelihood ratio, one mean loss inside and another outside against one for all, less
the log of the number of slices like it. So a second column has to earn its place. A slice that stands out clearly has
its rows taken away before the next is sought, or all ten proposals would describe the same rows. A doubtful one keeps
them, since a better description of those rows may follow.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from genscore.child.diagnosis.bins import FEWEST_ROWS, Binned, Condition

_MOST_PAIRED_COLUMNS = 24
_TINY = 1e-12
_CLEAR_SCORE = 3


@dataclass(frozen=True)
class Proposal:
    parts: list[tuple[Binned, Condition]]

    @property
    def description(self) -> str:
        return " and ".join(condition.words for _, condition in self.parts)

    @property
    def columns(self) -> list[str]:
        return [column.name for column, _ in self.parts]

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """For every sampled row, in either half."""
        return np.asarray(np.logical_and.reduce([column.holds(condition) for column, condition in self.parts]))


def propose(columns: Sequence[Binned], losses: NDArray[np.float64], searched: NDArray[np.bool_]) -> Iterator[Proposal]:
    """The best first. Only the losses of the `searched` rows are looked at; they are 0 or 1, or absolute errors."""
    half = _Half(columns, losses, searched)
    singles = [_Table([column], half, comparisons=len(columns)) for column in columns]
    promising = sorted(singles, key=attrgetter("score"), reverse=True)[:_MOST_PAIRED_COLUMNS]
    paired = [table.columns[0] for table in singles if table in promising]
    pairs = [_Table(pair, half, comparisons=math.comb(len(paired), 2)) for pair in combinations(paired, 2)]
    tables = [*singles, *pairs]
    while tables:
        # Scoring all pairs anew would take ten times as long, so a pair keeps its old score until that one leads.
        table = max(tables, key=attrgetter("score"))
        if table.is_outdated:
            table.update()
            continue
        if table.score == -math.inf:
            return
        proposal = table.proposal()
        yield proposal
        if table.score < _CLEAR_SCORE:
            tables.remove(table)
            continue
        half.take_away(proposal.inside[searched])
        for single in singles:
            single.update()


class _Half:
    """The rows that are searched."""

    def __init__(self, columns: Sequence[Binned], losses: NDArray[np.float64], searched: NDArray[np.bool_]) -> None:
        self.codes = {column.name: column.codes[searched] for column in columns}
        self.losses = losses[searched]
        self.is_share = bool(np.isin(self.losses, (0, 1)).all())
        if not self.is_share:  # a few huge errors would otherwise decide the search alone
            self.losses = np.minimum(self.losses, np.quantile(self.losses, 0.99) or np.inf)
        self.taken = np.empty(0, np.intp)
        """The rows of the slices so far, in the order in which they were taken away."""
        self._left = np.ones(len(self.losses), bool)

    def take_away(self, inside: NDArray[np.bool_]) -> None:
        self.taken = np.append(self.taken, np.flatnonzero(self._left & inside))
        self._left &= ~inside


class _Table:
    """The rows and the sum of losses in each bin of one column, or in each pair of bins of two; and its best slice."""

    def __init__(self, columns: Sequence[Binned], half: _Half, comparisons: int) -> None:
        self.columns, self._half = columns, half
        self._ends = [column.ends if len(columns) == 1 else column.ends[:, : column.simple] for column in columns]
        self._penalty = math.log(comparisons * math.prod(ends.shape[1] for ends in self._ends))
        self._sums = self._counted(slice(None))
        self._rows_taken = 0
        self.score, self._place = self._best()

    @property
    def is_outdated(self) -> bool:
        return self._rows_taken < len(self._half.taken)

    def update(self) -> None:
        self._sums -= self._counted(self._half.taken[self._rows_taken :])
        self._rows_taken = len(self._half.taken)
        self.score, self._place = self._best()

    def proposal(self) -> Proposal:
        chosen = [(column, column.conditions[index]) for column, index in zip(self.columns, self._place, strict=True)]
        return Proposal(chosen)

    def _best(self) -> tuple[float, tuple[int, ...]]:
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

    def _counted(self, rows: NDArray[np.intp] | slice) -> NDArray[np.float64]:
        shape = [column.bins for column in self.columns]
        losses = self._half.losses[rows]
        cells = np.zeros(len(losses), np.intp)
        for column in self.columns:
            cells *= column.bins
            cells += self._half.codes[column.name][rows]
        counts = [np.bincount(cells, weights, math.prod(shape)) for weights in (None, losses)]
        return np.array(counts, np.float64).reshape(2, *shape)

    def _fit(self, rows: NDArray[np.float64], losses: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log-likelihood of rows under their own mean: as coin flips, or as exponentially distributed errors."""
        mean = np.maximum(losses / rows, _TINY)
        if self._half.is_share:
            return np.asarray(losses * np.log(mean) + (rows - losses) * np.log(np.maximum(1 - mean, _TINY)))
        return -rows * np.log(mean)
