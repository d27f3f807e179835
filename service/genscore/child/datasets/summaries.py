"""Rows that are no examples, though they have a cell for each column: totals, averages and units.

A caption such as Total may also be a name or a category, so it only raises the question. The numbers answer it, which
takes a pass over the table that an ordinary one is spared.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import cells, numerals
from genscore.child.datasets.blocks import Block, Cells, Chunk, Contents, Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Categories, Column
from genscore.child.datasets.names import loose
from genscore.errors import GenscoreError, private, quoted

_CAPTION = re.compile(
    r"\W*(\w+ ){0,2}((sub-?)?totals?|totale|totaal|totaux|sum|summe|gesamt\w*|suma|somme|всего|итого|合计|总计|合計"
    r"|all|overall|mean|average|avg|durchschnitt|mittelwert|moyenne|promedio)( \(?\w+\)?){0,2}\W*"
)
_LONGEST_CAPTION = 40
_MOST_COLUMNS = 24
"""Of a wide table, the first ones tell as much as all."""
_MOST_CAPTIONED_ROWS = 1000
_NEIGHBOURS = 32
_MOST_COMPARED = 5
_FEWEST_ROWS_TO_SUM = 5
_ROUNDING = 1e-3
_BY_CHANCE = 1e-3
"""A few small whole numbers equal their columns' rounded means more often than this."""
_PLAIN_TYPES = cells.MATRIX_TYPES.union(cells.TEXT_TYPES)
_UNUSABLE = (cells.CellError, pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def is_caption(cell: object) -> bool:
    return isinstance(cell, str) and len(cell) <= _LONGEST_CAPTION and bool(_CAPTION.fullmatch(loose(cell)))


def refusal(file: DatasetFile, place: str, caption: str | None) -> GenscoreError:
    evidence = f"starts with {private(quoted(caption))}" if caption else "holds the sums of the other rows"
    return file.refusal(f"has a total row, which is no example: {place} {evidence}", "Remove that row.")


def kind_of_row(block: Block, row: int) -> str | None:
    """For a row that is refused anyway: what it seems to be, if not an example."""
    table = block.as_written() if block.as_written else block.cells
    names = list(table) if isinstance(table, dict) else table.schema.names
    own, following = ([_cell(table[name], at) for name in names] for at in (row, min(row + 1, len(block) - 1)))
    if any(map(is_caption, own)) and any(map(_is_number, own)):
        return "a total row"
    over_numbers = [cell for cell, below in zip(own, following, strict=True) if _is_number(below)]
    has_words = any(isinstance(cell, str) and not numerals.all_numbers([cell]) for cell in over_numbers)
    return "a row of units or names" if row == 0 and has_words and not any(map(_is_number, own)) else None


def without_totals(file: DatasetFile, contents: Contents) -> Contents:
    """Reading it refuses a table that starts or ends with a row of sums or means."""
    files = {
        name for name, sample in contents.samples.items() if any(isinstance(cell, bytes | dict) for cell in sample)
    }
    plain = [column for column in contents.columns if not column.shape and column.name not in files]
    is_first_captioned = any(_stands_alone(sample, 0) for sample in contents.samples.values() if sample)
    check = cache(lambda label: _refuse_totals(file, contents, plain, label))

    def checked(decode: Callable[[], Block | None], wanted: Wanted) -> Block | None:
        block = decode()
        if block and block.share >= 1 and (is_first_captioned or _may_end_with_totals(block, plain, wanted)):
            check(wanted.label)
        return block

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        return (replace(chunk, decode=partial(checked, chunk.decode, wanted)) for chunk in contents.chunks(wanted))

    return replace(contents, chunks=chunks)


def _cell(column: Cells, row: int) -> object:
    if isinstance(column, np.ndarray):
        return column[row]
    return column[row].as_py() if column.type in _PLAIN_TYPES or pa.types.is_dictionary(column.type) else None


def _is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return numerals.is_numeral(numerals.without_currency(cell))
    return isinstance(cell, int | float) and cell == cell


def _stands_alone(values: Sequence[object], at: int) -> bool:
    """Whether that value is a caption, and not a category that its neighbours have too."""
    return is_caption(values[at]) and sum(isinstance(value, str) and value == values[at] for value in values) == 1


def _chosen(plain: Sequence[Column], label: str) -> list[Column]:
    return [*plain[:_MOST_COLUMNS], *(column for column in plain[_MOST_COLUMNS:] if column.name == label)]


def _may_end_with_totals(block: Block, plain: Sequence[Column], wanted: Wanted) -> bool:
    """Whether the last row has a caption, or towers over its neighbours in most columns."""
    if any(map(is_caption, block.last_row[:_MOST_COLUMNS])):
        return True
    names = set(wanted.names)
    towers: list[bool] = []
    for column in (column for column in _chosen(plain, wanted.label) if column.name in names):
        tail = block.cells[column.name][-_NEIGHBOURS:]
        if is_caption(_cell(tail, -1)) and _stands_alone([_cell(tail, row) for row in range(len(tail))], -1):
            return True
        is_compared = len(towers) < _MOST_COMPARED and column.name in wanted.numbers
        if is_compared and (sizes := np.abs(_numbers(tail, block)))[-1] > 0:
            towers.append(sizes[-1] > 2 * np.fmax.reduce(sizes[:-1], initial=0))
    return 2 * sum(towers) > len(towers)


def _numbers(column: Cells, block: Block) -> NDArray[np.float64]:
    """NaN where a cell is no finite number."""
    try:
        values = cells.numbers(column, block.mark, block.points_may_group).astype(np.float64)
    except _UNUSABLE:
        text = _text(column)
        distinct = np.full(len(text.values), np.nan)
        for code, value in enumerate(text.values):
            with suppress(ValueError):
                distinct[code] = numerals.parse(numerals.without_currency(value), block.mark or ".", False)
        values = distinct[text.codes]
    return np.where(np.isfinite(values), values, np.nan)


def _text(column: Cells) -> Categories:
    """A column that holds lists or records here and there counts as empty."""
    try:
        return cells.categories(column)
    except _UNUSABLE:
        return Categories(np.zeros(len(column), int), [""])


@dataclass(frozen=True)
class _Candidate:
    place: str
    caption: str | None
    values: NDArray[np.float64]


@dataclass
class _Sums:
    """For each column, over the rows without a caption."""

    total: NDArray[np.float64]
    largest: NDArray[np.float64]
    count: NDArray[np.float64]
    rows: int = 0
    captioned: list[_Candidate] = field(default_factory=list)

    def add(self, values: NDArray[np.float64]) -> None:
        self.total += np.nansum(values, axis=0)
        self.largest = np.fmax(self.largest, np.fmax.reduce(np.abs(values), axis=0, initial=0))
        self.count += np.isfinite(values).sum(axis=0)
        self.rows += len(values)


def _refuse_totals(file: DatasetFile, contents: Contents, plain: Sequence[Column], label: str) -> None:
    columns = _chosen(plain, label)
    sums, last = _Sums(*np.zeros((3, len(columns)))), None
    times: Counter[str] = Counter()
    wanted = Wanted(label, [], list(dict.fromkeys([label, *(column.name for column in columns)])))
    for block in filter(None, (chunk.decode() for chunk in contents.chunks(wanted))):
        values = np.column_stack([_numbers(block.cells[column.name], block) for column in columns])
        captions = _captions(block, columns)
        times.update(captions.values())
        room = _MOST_CAPTIONED_ROWS - len(sums.captioned)
        rows = list(captions) if len(captions) <= room else list(captions)[-1:]
        sums.captioned += [_Candidate(block.locate(row), captions[row], values[row]) for row in rows]
        last = None if len(block) - 1 in captions else _Candidate(block.locate(len(block) - 1), None, values[-1])
        sums.add(np.delete(values, list(captions), axis=0))
    for row in sums.captioned:
        if times[row.caption or ""] == 1 and _sums_up(row.values, sums):
            raise refusal(file, row.place, row.caption)
    if last and _is_the_sum_of_the_others(last.values, sums):
        raise refusal(file, last.place, None)


def _captions(block: Block, columns: Sequence[Column]) -> Mapping[int, str]:
    """By row, in order."""
    found: dict[int, str] = {}
    for column in columns:
        if cells.written_text(block.cells[column.name]) is not None:
            text = _text(block.cells[column.name])
            codes = [code for code, value in enumerate(text.values) if is_caption(value)]
            rows = np.flatnonzero(np.isin(text.codes, codes)).tolist()
            found = {row: text.values[text.codes[row]] for row in rows} | found
    return dict(sorted(found.items()))


def _sums_up(values: NDArray[np.float64], sums: _Sums) -> bool:
    """Whether a captioned row holds some column's sum or every column's mean, or dwarfs the others as a stale sum."""
    filled = np.isfinite(values) & (sums.count > 1)
    values, total, largest, count = values[filled], sums.total[filled], sums.largest[filled], sums.count[filled]
    # In a column of zeros and a single one, any row may equal the sum.
    are_sums = np.isclose(values, total, rtol=_ROUNDING, atol=0) & (np.abs(total) != largest) & (total != 0)
    rounding = np.array(list(map(_rounding_of, values)))
    chance = np.prod(rounding / np.maximum(largest, rounding))
    is_mean = (np.abs(values - total / count) <= rounding).all() and chance < _BY_CHANCE
    return bool(len(values) and (are_sums.any() or is_mean or (np.abs(values) > 2 * largest).all()))


def _rounding_of(value: float) -> float:
    """Half of its last decimal place, which is taken to be the sixth at most."""
    return 0.5 * 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])


def _is_the_sum_of_the_others(values: NDArray[np.float64], sums: _Sums) -> bool:
    """`sums` include the row itself. Without a caption, each of its numbers must be a sum."""
    filled = np.isfinite(values) & (values != 0)
    are_sums = np.isclose(values[filled], sums.total[filled] - values[filled], rtol=_ROUNDING, atol=0)
    return bool(sums.rows > _FEWEST_ROWS_TO_SUM and are_sums.sum() > 1 and are_sums.all())
