"""Copy a table as CSV, with all its columns in their order.

A cell that looks like a formula is not defused, as it is in predictions.csv: that would change the training data.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import Column, cells, numerals
from genscore.child.randomization import draws
from genscore.child.randomization.passes import Passes, Verbatim
from genscore_schemas.randomization import Randomization

_NewCells = Callable[[Verbatim], dict[Column, pa.Array]]
"""Gives the next rows of the columns that change."""

_NEEDS_QUOTES = r'[",\r\n]|^\s|\s$'


def write_copy(passes: Passes, randomization: Randomization, out: BinaryIO) -> int:
    """Gives the number of rows."""
    table, columns = _Table(passes), passes.dataset.columns
    new_cells = _KINDS[randomization.kind](table, randomization)
    out.write(_lines([cells.arrow_text([column.name]) for column in columns]))
    rows = 0
    for block in passes.over(columns):
        block.labels()  # a row without a label is refused now, and not after the training
        new = new_cells(block)
        out.write(_lines([new[column] if column in new else table.text(block, column) for column in columns]))
        rows += block.rows
    return rows


class _Table:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.dataset = passes, passes.dataset

    @cached_property
    def numeric(self) -> set[Column]:
        """The columns that hold nothing but numbers and missing values. Finding out takes a pass."""
        found = set(self.dataset.columns)
        for block in self.passes.over(self.dataset.columns):
            found = {column for column in found if numerals.are_numbers(block.text(column))}
        return found

    def text(self, block: Verbatim, column: Column) -> pa.Array:
        """The column's cells. A decimal comma becomes a point, since commas now separate."""
        text = block.text(column)
        if block.mark != "," or column not in self.numeric:
            return text
        return cells.arrow_text(numerals.respelled(cell, ",") or cell for cell in text.to_pylist())


def _random_labels(table: _Table, randomization: Randomization) -> _NewCells:
    label = table.dataset.label

    def labels(block: Verbatim) -> NDArray[Any]:
        return cells.objects(table.text(block, label).to_pylist())

    relabel = draws.relabelling(draws.classes(table.passes, labels), randomization)
    return lambda block: {label: cells.arrow_text(relabel(labels(block)))}


def _shuffled_features(table: _Table, randomization: Randomization) -> _NewCells:
    features = table.dataset.features
    groups = [[column for column in features if (column in table.numeric) == numeric] for numeric in (True, False)]
    orders = draws.permutations([len(group) for group in groups], randomization.seed)
    sources = {group[to]: group[at] for group, order in zip(groups, orders, strict=True) for to, at in enumerate(order)}
    return lambda block: {column: table.text(block, source) for column, source in sources.items()}


def _random_features(table: _Table, randomization: Randomization) -> _NewCells:
    noises = {column: draws.noise(each, randomization.seed) for column, each in draws.moments(table.passes).items()}
    return lambda block: {
        column: pa.array(noise(block.rows).ravel()).cast(pa.string()) for column, noise in noises.items()
    }


_KINDS = {"labels": _random_labels, "shuffled_features": _shuffled_features, "random_features": _random_features}


def _lines(columns: Sequence[pa.Array]) -> bytes:
    """Arrow's own writer would put every cell in quotes, which `numpy.loadtxt` and the like refuse."""
    rows = pc.binary_join_element_wise(*map(_quoted, columns), ",")
    return "\n".join([*rows.to_pylist(), ""]).encode()


def _quoted(text: pa.Array) -> pa.Array:
    needed = pc.match_substring_regex(text, _NEEDS_QUOTES)
    if not needed.true_count:
        return text
    doubled = pc.replace_substring(text, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', doubled, '"', ""), text)
