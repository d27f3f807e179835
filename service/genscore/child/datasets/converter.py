"""Turn the raw cells of a block into numbers or text, and say where a cell is that cannot be used."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import cells, lists, numerals, summaries
from genscore.child.datasets.blocks import Block, Cells, Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Categories, Column, Values
from genscore.child.datasets.media import paths
from genscore.child.datasets.pictures import Pictures
from genscore.errors import GenscoreError, blamed, private, quoted


def with_decimal_mark(file: DatasetFile, block: Block, columns: Wanted) -> Block:
    """The block with its decimal mark settled by its own numbers, unless the reader has settled it."""
    written = _written_numbers(block, columns)
    mark = block.mark or numerals.settled_mark(written)
    if mark == ",":
        file.notes.add("Numbers were read with a decimal comma.")
    if separator := numerals.thousands_separator(written, mark):
        file.notes.add(f"Numbers were read with {separator!r} as a thousands separator.")
    return replace(block, mark=mark)


def _written_numbers(block: Block, columns: Wanted) -> list[pa.Array]:
    """The numeric columns that hold text."""
    names = columns.numbers
    if not isinstance(block.cells, dict):
        schema = block.cells.schema
        texts = {name for name, kind in zip(schema.names, schema.types, strict=True) if kind not in cells.MATRIX_TYPES}
        names = [name for name in names if name in texts]
    written = (cells.written_text(block.cells[name]) for name in names)
    return [text for text in written if text is not None]


@dataclass(frozen=True)
class Converter:
    file: DatasetFile
    block: Block
    pictures: Pictures

    def numbers(self, flat: Cells, column: Column) -> NDArray[Any]:
        """Flat cells as numbers. A program wrote those in a list, so the file's decimal mark does not apply there."""
        if column.ragged:
            return cells.numbers(flat, mark=None, points_may_group=False)
        if column.notation:
            read_as = "as 1 and 0" if column.notation == numerals.TRUTH_LETTERS else "without their currency sign"
            self.file.notes.add(f"The cells of {quoted(column.name)} were read {read_as}.")
        return cells.numbers(flat, self.block.mark, self.block.points_may_group, column.notation)

    def categories(self, flat: Cells) -> Categories:
        """Flat cells as text, in which a decimal comma has become a point."""
        text = cells.categories(flat)
        if self.block.mark != ",":
            return text
        return cells.merged(text.codes, [numerals.respelled(value, ",") or value for value in text.values])

    def typed(self, columns: Sequence[Column]) -> dict[str, Values]:
        """No cell is refused. A column that is neither numbers nor text, such as one of records, is left out."""
        found: dict[str, Values] = {}
        for column in columns:
            with suppress(GenscoreError), self.flat_cells(column) as flat:
                try:
                    found[column.name] = self.numbers(flat, column).astype(np.float64, copy=False)
                except cells.CellError:
                    found[column.name] = self.categories(flat)
        return found

    @contextmanager
    def flat_cells(self, column: Column, as_written: bool = False) -> Iterator[Cells]:
        """All values of a column whose rows have one shape, for use within `located`. Files give their paths."""
        if column.is_media:
            with self.located(column):
                yield paths(self.block, column)
            return
        table = self.block.as_written() if as_written and self.block.as_written else self.block.cells
        with self.located(column):
            unpacked = lists.unpacked(table[column.name], column)
        with self.located(column, lambda index: index // max(math.prod(column.shape), 1)):
            yield lists.flattened(unpacked, column.shape)

    @contextmanager
    def ragged_cells(self, column: Column) -> Iterator[tuple[Cells, NDArray[np.int64]]]:
        """All values of a column of lists, and how many each row has, for use within `located`."""
        with self.located(column):
            unpacked = lists.unpacked(self.block.cells[column.name], column)
            lengths = lists.lengths(unpacked)
            if (row := cells.first(lengths < 0)) is not None:
                raise cells.CellError(row, "it holds no list", "Give the row its list, or remove the row.")
        with self.located(column, lambda index: int(np.searchsorted(np.cumsum(lengths), index, "right"))):
            yield lists.joined(unpacked), lengths

    @contextmanager
    def located(self, column: Column, row_of: Callable[[int], int] = int) -> Iterator[None]:
        """Turn a complaint about one of the column's values into a refusal that says where it is."""
        try:
            yield
        except cells.CellError as error:
            row = row_of(error.index)
            place = f"{self.block.locate(row)}, column {quoted(column.name)}"
            predicate = f"cannot be used at {place}: {private(error.reason)}"
            if kind := summaries.kind_of_row(self.block, row):
                predicate += f". It looks like {kind}"
                error.hint = f"If it is no example, remove it. {error.hint}"
            raise self.file.refusal(predicate, error.hint, error.code) from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
            raise self.file.refusal(
                f"has values of a kind that cannot be used in column {quoted(column.name)}",
                f"Save the column as numbers or text, or leave it out with {blamed('ignore')}.",
                "input_mismatch",
            ) from None
