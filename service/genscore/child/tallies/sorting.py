"""Find the columns that a file is sorted by, and the stretches of rows within which none of them changes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def sorted_stretches(
    classes: NDArray[np.integer],
    order: NDArray[np.intp],
    starts: NDArray[np.bool_],
    own_columns: Sequence[NDArray[Any]],
    features: Iterable[Sequence[NDArray[Any]]],
) -> NDArray[np.bool_]:
    """Cut the stretches wherever a column that they are sorted by changes.

    `order` puts the rows of each class together, and in that order `starts` marks the first row of each stretch.
    `features` has the model's inputs, in batches.
    """
    tables = [*_feature_moves(features, classes), *(_own_moves(column, classes) for column in own_columns)]
    if not tables:
        return starts
    rises = np.hstack([table.rises & table.may_be_keys for table in tables])[order]
    falls = np.hstack([table.falls & table.may_be_keys for table in tables])[order]
    while True:  # within the stretches of one key, the rows may be sorted by a second
        rises[starts] = falls[starts] = 0
        rise_in, fall_in = (np.bitwise_or.reduceat(moves, np.flatnonzero(starts)) for moves in (rises, falls))
        keys = np.bitwise_or.reduce(rise_in | fall_in) & ~np.bitwise_or.reduce(rise_in & fall_in)
        if not keys.any():
            return starts
        starts = starts | ((rises | falls) & keys).any(axis=1)


class _Moves:
    """A bit for each cell of a table: whether it is above, or below, that of the last row of the same class."""

    def __init__(self, classes: NDArray[np.integer], width: int) -> None:
        self.rises, self.falls = np.zeros((2, len(classes), -(-width // 8)), np.uint8)
        self.may_be_keys = np.packbits(np.ones(width, bool))
        self._classes = classes
        self._rows_seen = 0
        self._last_rows = np.zeros(0, np.intp)
        self._last_cells: NDArray[Any] | None = None

    def add(self, table: NDArray[Any]) -> None:
        rows = np.append(self._last_rows, self._rows_seen + np.arange(len(table)))
        cells = table if self._last_cells is None else np.concatenate([self._last_cells, table])
        order = np.argsort(self._classes[rows], kind="stable")
        same_class = np.diff(self._classes[rows[order]]) == 0
        earlier, later = order[:-1][same_class], order[1:][same_class]
        self.rises[rows[later]] = np.packbits(np.greater(cells[later], cells[earlier]), axis=1)
        self.falls[rows[later]] = np.packbits(np.less(cells[later], cells[earlier]), axis=1)
        last = order[np.append(~same_class, True)]
        self._last_rows, self._last_cells = rows[last], cells[last]
        self._rows_seen += len(table)


def _own_moves(column: NDArray[Any], classes: NDArray[np.integer]) -> _Moves:
    table = column.reshape(len(column), -1)
    moves = _Moves(classes, table.shape[1])
    moves.add(table)
    return moves


def _feature_moves(features: Iterable[Sequence[NDArray[Any]]], classes: NDArray[np.integer]) -> list[_Moves]:
    all_moves: list[_Moves] = []
    for tensors in features:
        tables = [tensor.reshape(len(tensor), -1) for tensor in tensors if _is_table(tensor)]
        if not tables:
            break
        if not all_moves:
            all_moves = [_Moves(classes, table.shape[1]) for table in tables]
            for moves, table in zip(all_moves, tables, strict=True):
                moves.may_be_keys = np.packbits(~_are_clocks(table))
        for moves, table in zip(all_moves, tables, strict=True):
            moves.add(table)
    return all_moves


def _is_table(tensor: NDArray[Any]) -> bool:
    """Pictures and lists of tokens have no order."""
    return tensor.ndim <= 2 and not isinstance(tensor.flat[0], np.ndarray)


def _are_clocks(table: NDArray[Any]) -> NDArray[np.bool_]:
    """The columns that mostly take one step from row to row, as the hour does. No sorted sample is that regular."""
    if table.dtype.kind not in "fiu" or len(table) < 2:
        return np.zeros(table.shape[1], bool)
    with np.errstate(invalid="ignore"):
        steps = np.diff(table.astype(np.float64), axis=0)
        usual = np.median(steps, axis=0)
    return np.asarray((usual != 0) & (np.isclose(steps, usual, rtol=0.01, atol=0).mean(axis=0) > 0.6))
