"""How a delimited text file is written: decided once, from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np

from genscore.child.datasets import limits, numerals
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import label_names, loose
from genscore.child.datasets.readers import header
from genscore.child.datasets.readers.header import Row
from genscore.child.datasets.readers.text import Piece, Text, count_lines, end_of_lines

# The comma is last because it loses ties: it also occurs in numbers and in prose.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_EVEN_ENOUGH = 0.5
_QUOTE_SCAN_BYTES = 2 * limits.MB
_WELL_QUOTED_LINES = re.compile(rb'(?:(?: *+"(?:[^"\r\n]++|"")*+" *+|(?!")[^\t\r\n]*+)[\t\r\n])*+')

csv.field_size_limit(2 * limits.MAX_ROW_BYTES)


@dataclass(frozen=True)
class Syntax:
    separator: str
    padded: bool = False
    """A space follows each separator, and is no part of the cell."""
    quoted: bool = True
    """A cell may stand in quotes. Otherwise a quote is a character like any other."""

    def rows(self, text: str, first_line: int = 1) -> Iterator[Row]:
        """Python's reader takes quotes as Arrow's does, but puts up with ragged rows and counts lines.

        Of several blank rows in a run, it may give only the first.
        """
        stream = io.StringIO(text, newline="")
        reader = csv.reader(
            stream,
            delimiter=self.separator,
            skipinitialspace=self.padded,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
        )
        blank_rows = re.compile(rf"[ \t\r\n{re.escape(self.separator)}]*[\r\n]")
        line = first_line
        for cells in reader:
            row = Row(line, first_line + reader.line_num - 1, cells)
            yield row
            if not row.span and (run := blank_rows.match(text, stream.tell())):
                stream.seek(run.end())
                first_line += count_lines(run[0].encode())
            line = first_line + reader.line_num

    def has_quotes(self, data: bytes) -> bool:
        return self.quoted and b'"' in data

    def end_of_rows(self, data: bytes) -> int:
        """The length of the whole rows at the start. A line break inside quotes ends no row."""
        end = end_of_lines(data)
        if not self.has_quotes(data):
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
    body: Sequence[Row]
    """The first rows of data."""


def sniff(text: Text) -> Dialect:
    file = text.file
    content = text.decoded(Piece(text.head, 1, 0)).decode()
    labels = label_names(file.options) if file.options.header else set()
    if declared := _SEPARATOR_LINE.match(content):
        syntax, content = Syntax(declared[1]), content[declared.end() :]
    else:
        syntax = _likeliest(content, labels)
    rows = _sample(syntax, content)
    if not rows:
        raise file.empty()
    file.check_columns(max(row.span for row in rows))
    first = rows[header.find_header(file, rows, "line") if file.options.header else 0]
    if _is_padded(first):
        syntax = replace(syntax, padded=True)
    if syntax.separator == "\t" and _has_bare_quotes(text, first, rows, labels):
        file.notes.add("Quotes were read as part of the text, because some are never closed.")
        syntax = replace(syntax, quoted=False)
    if syntax.padded or not syntax.quoted:
        rows = _sample(syntax, content)
    if syntax.separator not in ",\t":
        file.notes.add(f"Cells are separated by {syntax.separator!r}.")
    if syntax.padded:
        file.notes.add("Spaces after separators were removed.")
    if not file.options.header:
        no_header = replace(header.NO_HEADER, last_line=1) if declared else header.NO_HEADER
        return Dialect(syntax, no_header, header.numbered_names(rows), _usual_width(rows), rows)
    return _with_header(file, syntax, rows, quotes_names=content.startswith('"'))


def _likeliest(content: str, labels: set[str]) -> Syntax:
    """Any text has spaces, so they only separate where no other sign does, or where they alone set the label apart."""
    signs = [Syntax(separator) for separator in _SEPARATORS if separator in content] or [Syntax(",")]
    signs += [replace(syntax, padded=True) for syntax in signs if re.match(f'"[^"]*"[{syntax.separator}] +"', content)]
    scores = {syntax: _plausibility(_sample(syntax, content), labels) for syntax in signs}
    best = max(scores, key=scores.__getitem__)
    has_label, evenness = scores[best]
    if has_label or " " not in content:
        return best
    # Runs of spaces align the columns, or else they enclose empty cells. Only the right syntax gives even rows.
    spaces = [Syntax(" ", padded=True), Syntax(" ")] if "  " in content else [Syntax(" ")]
    space_scores = {syntax: _plausibility(_sample(syntax, content), labels) for syntax in spaces}
    space = max(space_scores, key=space_scores.__getitem__)
    space_has_label, space_evenness = space_scores[space]
    return space if space_evenness > _EVEN_ENOUGH and (space_has_label or evenness <= _EVEN_ENOUGH) else best


def _has_bare_quotes(text: Text, first: Row, rows: Sequence[Row], labels: set[str]) -> bool:
    """Whether a TSV file quotes nothing, as many do not.

    The first cell that starts with a quote but does not end with one tells, and it may come anywhere in the file. If
    all lines around it are whole rows, it is no quoted text that runs over several lines.
    """
    label_at = next((at for at, cell in enumerate(first.cells) if loose(cell) in labels), None)
    body = [row for row in rows if row.first_line > first.first_line] or rows
    if numerals.all_numbers(cell for row in body for at, cell in enumerate(row.cells) if at != label_at):
        return False  # which spares a table of numbers the pass
    for piece in text.pieces(_QUOTE_SCAN_BYTES, end_of_lines, skip_lines=first.first_line - 1):
        if b'"' in piece.data and not _WELL_QUOTED_LINES.fullmatch(piece.data):
            lines = filter(bytes.strip, piece.data.splitlines())
            return all(is_tsv_row(line, len(first.cells), label_at) for line in lines)
    return False


def is_tsv_row(line: bytes, width: int, label_at: int | None) -> bool:
    """Whether the line could be a row of a file that quotes nothing."""
    parts = line.split(b"\t")
    if label_at is None:
        return len(parts) == width
    return len(parts) == width > label_at and bool(parts[label_at].strip()) and b'"' not in parts[label_at]


def _with_header(file: DatasetFile, syntax: Syntax, rows: Sequence[Row], quotes_names: bool) -> Dialect:
    index = header.find_header(file, rows, "line")
    names = rows[index]
    body = [row for row in rows[index + 1 :] if not row.repeats(names)]
    if not body:
        raise file.empty()
    width = _usual_width(body)
    if _has_row_names(names, body) and (syntax.separator != "," or quotes_names):
        names = replace(names, cells=["", *names.cells])
    elif names.cells[0] == "#" and len(names.cells) == width + 1:  # as numpy.savetxt writes its header
        names = replace(names, cells=names.cells[1:])
    elif names.cells[0].startswith("# ") and loose(names.cells[0][2:]) in label_names(file.options):
        names = replace(names, cells=[names.cells[0][2:], *names.cells[1:]])
    return Dialect(syntax, rows[index], header.column_names(file, names, body), width, body)


def _usual_width(rows: Sequence[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


@lru_cache(maxsize=1)
def _sample(syntax: Syntax, content: str) -> Sequence[Row]:
    """The syntax that is tried last is usually the one that is chosen."""
    return tuple(islice((row for row in syntax.rows(content) if row.span), header.SAMPLE_ROWS))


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
