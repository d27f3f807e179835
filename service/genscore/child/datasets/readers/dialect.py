"""How a delimited text file is written: decided once, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from genscore.child.datasets import limits, numerals
from genscore.child.datasets.readers import header
from genscore.child.datasets.readers.header import Row
from genscore.child.datasets.readers.text import Piece, Text, end_of_lines
from genscore.child.datasets.roles import label_names

# The comma is last because it loses ties: it also occurs in numbers and in prose.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)

csv.field_size_limit(2 * limits.MAX_ROW_BYTES)


@dataclass(frozen=True)
class Syntax:
    separator: str
    padded: bool = False
    """A space follows each separator, and is no part of the cell."""

    def rows(self, text: str, first_line: int = 1) -> Iterator[Row]:
        """Python's reader takes quotes as Arrow's does, but puts up with ragged rows and counts lines."""
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.separator, skipinitialspace=self.padded)
        line = first_line
        for cells in reader:
            yield Row(line, first_line + reader.line_num - 1, cells)
            line = first_line + reader.line_num

    def end_of_rows(self, data: bytes) -> int:
        """The length of the whole rows at the start. A line break inside quotes ends no row."""
        end = end_of_lines(data)
        if b'"' not in data:
            return end
        codes = np.frombuffer(data, np.uint8, end)
        quotes = np.flatnonzero(codes == ord('"'))
        opening, closing = quotes[::2], quotes[1::2]
        is_edge = np.zeros(256, bool)
        is_edge[list(f'{self.separator}"\r\n'.encode())] = True
        # Before a quote at position 0 stands position -1, the line end at `end`, which is an edge as it should be.
        if not (is_edge[codes[opening - 1]].all() and is_edge[codes[closing + 1]].all()):
            return self._end_despite_stray_quotes(data, end)
        while (before := int(np.searchsorted(quotes, end))) % 2:
            end = end_of_lines(data[: quotes[before - 1] + 1])
        return end

    def _end_despite_stray_quotes(self, data: bytes, end: int) -> int:
        """Stops before a row in which a stray quote would swallow the next lines, or a backslash escapes a quote."""
        edge = re.escape(self.separator) + r"\r\n"
        quoted = rf'"(?:[^"]++|"")*+" *(?=[{edge}])'
        quoted_in_part = rf'"(?:[^"\r\n]++|"")*+(?<!\\)"[^{edge}]*+'
        cell = rf'{" *+" if self.padded else ""}(?>{quoted}|{quoted_in_part}|(?!")[^{edge}]*+)'
        rows = re.compile(rf"(?:{cell}(?:{re.escape(self.separator)}{cell})*+(?:\r\n|\n|\r))*+".encode())
        match = rows.match(data, 0, end)
        return match.end() if match else 0


@dataclass(frozen=True)
class Dialect:
    syntax: Syntax
    header: Row
    names: dict[int, str]
    """By position; the positions between and after them must be empty."""
    width: int
    """The number of cells in most rows."""


def sniff(text: Text) -> Dialect:
    file = text.file
    if len(text.head) > limits.MAX_ROW_BYTES and not end_of_lines(text.head):
        raise file.too_large("has a first line that takes", limits.MAX_ROW_BYTES, "Check its line ends.")
    content = text.decoded(Piece(text.head, 1, 0)).decode()
    separators = [separator for separator in _SEPARATORS if separator in content] or [","]
    if declared := _SEPARATOR_LINE.match(content):
        separators, content = [declared[1]], content[declared.end() :]
    samples = {separator: _sample(Syntax(separator), content) for separator in separators}
    syntax = Syntax(max(samples, key=lambda separator: _plausibility(samples[separator], label_names(file.options))))
    rows = samples[syntax.separator]
    if _is_padded(rows[header.find_header(file, rows, "line")]):
        syntax = replace(syntax, padded=True)
        rows = _sample(syntax, content)
    return _dialect(text, syntax, rows, content)


def _dialect(text: Text, syntax: Syntax, rows: Sequence[Row], content: str) -> Dialect:
    file = text.file
    index = header.find_header(file, rows, "line")
    names = rows[index]
    body = [row for row in rows[index + 1 :] if not row.repeats(names)]
    if not body:
        raise file.empty()
    if syntax.separator not in ",\t":
        file.notes.add(f"Cells are separated by {syntax.separator!r}.")
    if syntax.padded:
        file.notes.add("Spaces after separators were removed.")
    if _has_row_names(names, body) and (syntax.separator != "," or content.startswith('"')):
        names = replace(names, cells=["", *names.cells])
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    return Dialect(syntax, rows[index], header.column_names(file, names, body), width)


def _sample(syntax: Syntax, content: str) -> list[Row]:
    return list(islice((row for row in syntax.rows(content) if row.span), header.SAMPLE_ROWS))


def _plausibility(rows: Sequence[Row], labels: set[str]) -> tuple[bool, float]:
    """The right separator sets the label's name apart, and gives most rows the same number of cells."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return False, 0
    index = header.labelled_header(rows, labels)
    return index is not None and len(rows[index].cells) > 1, max(widths.values()) / len(rows)


def _is_padded(names: Row) -> bool:
    return names.span > 1 and all(cell.startswith(" ") for cell in names.cells[1 : names.span])


def _has_row_names(names: Row, body: Sequence[Row]) -> bool:
    """R's write.table gives its row names no place in the header. In a CSV it also quotes the names."""
    one_more = all(len(row.cells) == len(names.cells) + 1 for row in body[:-1] or body)
    filled = any(row.span > len(names.cells) for row in body)
    # Decimals are a feature, and then it is the last column that lacks a name.
    decimals = any(numerals.is_numeral(row.cell(0)) and not row.cell(0).isdigit() for row in body)
    return one_more and filled and not decimals and len({row.cells[0] for row in body}) == len(body) > 1
