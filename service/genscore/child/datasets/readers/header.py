"""Find the row of column names among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

from genscore.child.datasets import limits, numerals
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import DEFAULT_LABELS, label_names, loose
from genscore.errors import blamed

SAMPLE_ROWS = 100
BLANKS_NOTE = "Blank rows were skipped."
REPEATS_NOTE = "Rows that repeat the header were skipped."
_MOST_TITLE_ROWS = 50
_MOST_GROUP_ROWS = 2
_LONGEST_NAME = 1000
_WORDS_OF_A_SENTENCE = 3


@dataclass
class Row:
    first_line: int
    last_line: int
    cells: Sequence[str]
    span: int = field(init=False)
    """The number of cells up to the last one that is filled; 0 for a blank row."""

    def __post_init__(self) -> None:
        self.span = len(self.cells)
        while self.span and not self.cells[self.span - 1].strip():
            self.span -= 1

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @cached_property
    def numbers(self) -> list[str]:
        return list(filter(numerals.is_numeral, self.filled))

    def cell(self, position: int) -> str:
        return self.cells[position].strip() if position < len(self.cells) else ""

    def repeats(self, names: "Row") -> bool:
        """Whether this is the header again, as in files that were joined. A header of numbers could also be data."""
        if self.span and bare(self.cell(0)) != bare(names.cell(0)):
            return False
        same = all(bare(self.cell(at)) == bare(names.cell(at)) for at in range(max(self.span, names.span)))
        return same and len(names.numbers) < len(names.filled)


NO_HEADER = Row(0, 0, [])


def bare(cell: str) -> str:
    """Each of several joined files may bring a byte order mark, which also hides the quotes after it."""
    return cell.strip('\ufeff" \t')


def usual_span(rows: Sequence[Row]) -> int:
    """The commonest; of several, the widest."""
    return max((count, span) for span, count in Counter(row.span for row in rows).items())[1]


def labelled_header(rows: Sequence[Row], labels: Collection[str]) -> int | None:
    """The index of the row that names the label column, if no data stands above it. `rows` has no blank row."""
    width = usual_span(rows)
    best = None
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if best is not None and rows[best].span >= min(width, row.span):
            continue
        named = [at for at, cell in enumerate(row.cells) if _names_the_label(cell, labels)]
        if named and _only_titles_above(rows, index, named[0], width):
            best = index
    return best


def _names_the_label(cell: str, labels: Collection[str]) -> bool:
    return len(cell) <= _LONGEST_NAME and loose(cell) in labels


def _only_titles_above(rows: Sequence[Row], index: int, label_at: int, width: int) -> bool:
    """Rows as wide as the table could be data: a shuffled file has its header in the middle, and y can be a class."""
    if all(row.span < width for row in rows[:index]):
        return True
    header, below = rows[index], rows[index + 1 :]
    wide = [row for row in rows[:index] if row.span >= width]
    if header.numbers or any(row.cell(label_at) == header.cell(label_at) for row in below):
        return False
    set_apart = rows[index - 1].last_line + 1 < header.first_line
    return set_apart or (len(wide) <= _MOST_GROUP_ROWS and all(_is_unlike(row, below) for row in wide))


def _is_unlike(row: Row, below: Sequence[Row]) -> bool:
    """Whether it lacks the numbers that the rows below have, altogether or in a column that holds nothing else."""
    if not row.numbers:
        return any(other.numbers for other in below)
    not_words = {*numerals.MISSING, *row.numbers}
    words = (at for at in range(row.span) if row.cell(at) not in not_words)
    return bool(below) and any(all(numerals.is_numeral(other.cell(at)) for other in below) for at in words)


def find_header(file: DatasetFile, rows: Sequence[Row], noun: str) -> int:
    """The header's index in `rows`, which has no blank row. `noun` is what the user calls a row."""
    if not rows:
        raise file.empty()
    labels = label_names(file.options)
    index = labelled_header(rows, labels)
    if index is None:
        width = usual_span(rows)
        index = next(index for index, row in enumerate(rows) if row.span >= width - (width > 2))
        is_data = _is_like_data(rows[index], rows[index + 1 :])
    else:
        is_data = _label_is_a_class(rows[index], rows[index + 1 :], labels)
    if is_data and not _counts_columns(rows[index]):
        hint = f"Add a first row that names the columns, with the label's as {blamed('label')}."
        if file.role != "dataset":
            hint += (
                f" Or set {blamed('header')}=false, and {blamed('label')} to the number of its column, counted from 1."
            )
        raise file.refusal(f"has no header: {noun} {rows[index].first_line} holds data where the names belong", hint)
    if index == len(rows) - 1:
        raise file.empty()
    if index:
        file.notes.add(f"The header is at {noun} {rows[index].first_line}; the text above it was skipped.")
    return index


def _is_like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether at least half of its cells are numbers, or come again further down in their column."""
    others = [other for other in below if not other.repeats(row)]
    cells = [(at, row.cell(at)) for at in range(row.span) if row.cell(at)]
    alike = [numerals.is_numeral(cell) or any(other.cell(at) == cell for other in others) for at, cell in cells]
    return 2 * sum(alike) >= len(alike)


def _label_is_a_class(names: Row, below: Sequence[Row], labels: Collection[str]) -> bool:
    """Among the classes y and n, or where `label` is set to a class, a first row of data seems to name the label.

    A column spam may well hold the class spam, so the row's other cells must look like data too.
    """
    label_at = next(at for at, cell in enumerate(names.cells) if _names_the_label(cell, labels))
    filled = [at for at in range(names.span) if at != label_at and names.cell(at)]

    def recurs(at: int) -> bool:
        return any(row.cell(at) == names.cell(at) and not row.repeats(names) for row in below)

    if not recurs(label_at):
        return loose(names.cell(label_at)) not in DEFAULT_LABELS and len(filled) > 1 and all(map(recurs, filled))
    if names.numbers:
        return True
    others = [row for row in below if not row.repeats(names)]
    if any(_heads_numbers(names.cell(at), [row.cell(at) for row in others]) for at in filled):
        return False
    return any(recurs(at) or len(names.cell(at).split()) >= _WORDS_OF_A_SENTENCE for at in filled)


def _heads_numbers(name: str, below: Sequence[str]) -> bool:
    return not numerals.all_numbers([name]) and any(map(numerals.is_numeral, below)) and numerals.all_numbers(below)


def _counts_columns(row: Row) -> bool:
    """pandas numbers the columns that have no names, from 0."""
    return len(row.numbers) > 2 and row.numbers == [str(position) for position in range(len(row.numbers))]


def column_names(file: DatasetFile, header: Row, body: Sequence[Row]) -> dict[int, str]:
    """By position. A column without a name gets the one that pandas gives it, or is left out if it is empty too."""
    if any(cell != cell.strip() for cell in header.cells):
        file.notes.add("Spaces around column names were removed.")
    names: dict[int, str] = {}
    for position in range(len(header.cells)):
        if header.cell(position):
            names[position] = header.cell(position)
        elif any(row.cell(position) for row in body):
            names[position] = f"Unnamed: {position if names else 0}"
        else:
            file.notes.add("Columns with neither a name nor values were skipped.")
    return names


def numbered_names(body: Sequence[Row]) -> dict[int, str]:
    """By position, for a table without a header. An empty last column is taken for a separator that ends each row."""
    return {position: str(position + 1) for position in range(max(row.span for row in body))}


def sampled_columns(names: dict[int, str], body: Sequence[Row]) -> tuple[list[Column], dict[str, list[str]]]:
    """The columns, which hold text if any of these first rows has no number there, and the first cells of those."""
    by_position = dict(enumerate(zip_longest(*(row.cells for row in body), fillvalue="")))
    columns, samples = [], {}
    for position, name in names.items():
        cells = by_position.get(position, ())
        is_text = not numerals.all_numbers(cells)
        columns.append(Column(name, holds="text" if is_text else "numbers"))
        if is_text:
            samples[name] = [cell.strip() for cell in cells[: limits.SAMPLE_ROWS]]
    return columns, samples
