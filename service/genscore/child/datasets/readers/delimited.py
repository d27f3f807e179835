"""CSV and TSV. Arrow parses each piece; only a piece that it cannot take goes through Python."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from genscore.child.datasets import cells, limits, numerals, summaries
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, counted
from genscore.child.datasets.readers import header
from genscore.child.datasets.readers.dialect import Dialect, is_tsv_row, sniff
from genscore.child.datasets.readers.header import Row
from genscore.child.datasets.readers.text import Piece, Text, end_of_lines, filled_lines
from genscore.errors import private, quoted

_MARK_SAMPLE_BYTES = 2**14


def read(text: Text) -> Contents:
    dialect = sniff(text)
    columns, samples = header.sampled_columns(dialect.names, dialect.body)
    name = text.format("tsv" if dialect.syntax.separator == "\t" else "csv")
    return Contents(name, columns, partial(_chunks, text, dialect), samples=samples)


def _chunks(text: Text, dialect: Dialect, wanted: Wanted) -> Iterator[Chunk]:
    positions = {name: position for position, name in dialect.names.items()}
    parser = _Parser(text, dialect, wanted, {name: positions[name] for name in wanted.names})
    if wanted.stop != 0:  # or else rows are only counted
        parser = replace(parser, mark=parser.find_mark())
    for piece in parser.pieces(text.piece_size(wanted, dialect.width)):
        yield Chunk(partial(parser.block, piece), partial(parser.count, piece), piece.share)


@dataclass(frozen=True)
class _Parser:
    text: Text
    dialect: Dialect
    wanted: Wanted
    positions: dict[str, int]
    """Of the wanted columns."""
    mark: numerals.Mark | None = None

    def pieces(self, size: int) -> Iterator[Piece]:
        return self.text.pieces(size, self.dialect.syntax.end_of_rows, self.dialect.header.last_line)

    def find_mark(self) -> numerals.Mark | None:
        """Decimals may begin late. Between commas only a quoted cell can change what a point means."""
        start = list(islice(self.pieces(_MARK_SAMPLE_BYTES), 1))
        if mark := self._first_mark(start, b'.,"'):
            return mark
        if self.dialect.syntax.separator != ",":
            return self._first_mark(self.pieces(limits.BLOCK_BYTES), b'.,"')
        in_doubt = any(b"." in piece.data and self._has_points(piece) for piece in start)
        return self._first_mark(self.pieces(limits.BLOCK_BYTES), b'"') if in_doubt else None

    def _first_mark(self, pieces: Iterable[Piece], signs: bytes) -> numerals.Mark | None:
        """Only pieces that hold one of the `signs` are parsed."""
        signs = signs.replace(self.dialect.syntax.separator.encode(), b"")
        marks = (self._mark_in(piece) for piece in pieces if any(sign in piece.data for sign in signs))
        return next(filter(None, marks), None)

    def _mark_in(self, piece: Piece) -> numerals.Mark | None:
        table = self._sample(piece)
        features = numerals.settled_mark(table.select(self.wanted.numbers).columns)
        return features or numerals.settled_mark([table[self.wanted.label]])

    def _has_points(self, piece: Piece) -> bool:
        numbers = self._sample(piece).select(self.wanted.numbers).columns
        return any(pc.match_substring(column, ".").true_count for column in numbers)

    def _sample(self, piece: Piece) -> pa.RecordBatch:
        return self._as_text(replace(piece, data=self.text.decoded(piece)))

    def block(self, piece: Piece) -> Block | None:
        if not piece.data.lstrip(b" \t\r\n" + self.dialect.syntax.separator.encode()):
            self.text.file.notes.add(header.BLANKS_NOTE)
            return None
        piece = replace(piece, data=self.text.decoded(piece))
        as_text = cache(partial(self._as_text, piece))
        # Where semicolons separate, 1.234 is as likely to mean 1234, so Arrow must not decide it.
        points_may_group = self.dialect.syntax.separator == ";"
        in_doubt = points_may_group and self.mark is None and b"." in piece.data
        table = None if in_doubt else self._by_arrow(piece.data, set(self.wanted.numbers) - set(self.wanted.texts))
        if table is None:
            table = as_text()
        if not table.num_rows:
            return None
        lines = self._lines(piece, table.num_rows)
        last_row = self._last_row(piece) if piece.share >= 1 else ()
        return Block(table, "line", lines, piece.share, self.mark, points_may_group, as_text, last_row)

    def count(self, piece: Piece) -> int:
        may_repeat_header = self.dialect.header.cells and self.wanted.label.encode() in piece.data
        if may_repeat_header or self.dialect.syntax.has_quotes(piece.data) or not piece.data.isascii():
            label = self.wanted.label
            return int(replace(self, positions={label: self.positions[label]})._sample(piece).num_rows)
        return len(self._filled_lines(piece))

    def _lines(self, piece: Piece, rows: int) -> NDArray[np.int64]:
        """The line on which each row starts, found in the cheapest way that accounts for all of them."""
        if rows == piece.lines:
            return counted(piece.first_line, rows)
        if len(filled := self._filled_lines(piece)) == rows:
            return piece.first_line + filled
        if self.dialect.syntax.separator == "\t" and self.dialect.syntax.has_quotes(piece.data):
            self._check_no_rows_in_quotes(piece)
        return np.array([row.first_line for row in self._rows(piece)], np.int64)

    def _filled_lines(self, piece: Piece) -> NDArray[np.intp]:
        return filled_lines(piece.data.replace(self.dialect.syntax.separator.encode(), b" "))

    def _check_no_rows_in_quotes(self, piece: Piece) -> None:
        """In a TSV file that quotes only some texts, one that starts with a quote may swallow the next rows."""
        lines, label_at = piece.data.splitlines(), self.positions[self.wanted.label]
        for row in self._rows(piece):
            spanned = lines[row.first_line - piece.first_line : row.last_line - piece.first_line + 1]
            if len(spanned) > 1 and all(is_tsv_row(line, len(row.cells), label_at) for line in spanned):
                raise self.text.file.refusal(
                    f"has quotes around lines {row.first_line} to {row.last_line}, each of which could be a row",
                    "Quote each text that holds a quote and double that quote, or save the table as Parquet.",
                )

    def _last_row(self, piece: Piece) -> Sequence[str]:
        data = piece.data.rstrip(b" \r\n" + self.dialect.syntax.separator.encode())
        return next((row.cells for row in self.dialect.syntax.rows(data[end_of_lines(data) :].decode())), ())

    def _as_text(self, piece: Piece) -> pa.RecordBatch:
        if (table := self._by_arrow(piece.data, numbers=set())) is not None:
            return table
        rows = [self._checked(row).cells for row in self._rows(piece)]
        columns = [cells.arrow_text(row[position] for row in rows) for position in self.positions.values()]
        return pa.RecordBatch.from_arrays(columns, list(self.positions))

    def _by_arrow(self, data: bytes, numbers: set[str]) -> pa.RecordBatch | None:
        """None if the piece is not clean: a ragged or blank row, or a number that Arrow does not know."""
        syntax, width = self.dialect.syntax, self.dialect.width
        has_quotes = syntax.has_quotes(data)
        if width <= max(self.dialect.names) or (syntax.padded and has_quotes):
            return None
        if syntax.padded:
            data = re.sub(rb"(?:^|(?<=[%b\r\n])) +" % re.escape(syntax.separator).encode(), b"", data)
        types = {str(at): pa.float64() if name in numbers else pa.string() for name, at in self.positions.items()}
        types |= {str(at): pa.null() for at in range(width) if at not in self.dialect.names}
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=syntax.separator,
                    quote_char=has_quotes and '"',
                    newlines_in_values=has_quotes,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    include_columns=list(types),
                    null_values=numerals.MISSING,
                    decimal_point=self.mark or ".",
                ),
            )
            for batch in table.select(range(len(self.positions))).combine_chunks().to_batches():
                named = batch.rename_columns(list(self.positions))
                return None if self._has_odd_rows(named[self.wanted.label], data) else named
        return None

    def _has_odd_rows(self, labels: pa.Array, data: bytes) -> bool:
        """Only the whole row tells whether it is blank, lacks its label or repeats the header."""
        if labels.type != pa.string():
            return bool(labels.null_count)
        distinct = {header.bare(label.strip()) for label in pc.unique(labels).to_pylist()}
        may_repeat_header = bool(self.dialect.header.cells) and self.wanted.label in distinct
        return "" in distinct or (may_repeat_header and max(self.positions, key=len).encode() in data)

    def _rows(self, piece: Piece) -> Iterator[Row]:
        for row in self.dialect.syntax.rows(piece.data.decode(), piece.first_line):
            if row.repeats(self.dialect.header):
                self.text.file.notes.add(header.REPEATS_NOTE)
            elif row.span:
                yield row
            elif row.cells:
                self.text.file.notes.add(header.BLANKS_NOTE)

    def _checked(self, row: Row) -> Row:
        names = self.dialect.names
        needed = next(reversed(names)) + 1
        if len(row.cells) < needed or row.span > needed:
            if summaries.is_caption(row.filled[0]):
                raise summaries.refusal(self.text.file, f"line {row.first_line}", row.filled[0])
            raise self.text.file.refusal(
                f"has {len(row.cells)} cells at line {row.first_line}, "
                f"which starts with {private(quoted(row.cells[0]))}, "
                f"but its {'header has' if self.dialect.header.cells else 'first rows have'} {needed}",
                "Is the file cut off? Give each row a cell for each column, and quote any cell that holds a separator.",
            )
        if len(names) < needed and (stray := [at for at in range(needed) if at not in names and row.cell(at)]):
            raise self.text.file.refusal(
                f"has {private(quoted(row.cells[stray[0]]))} at line {row.first_line} in unnamed column {stray[0] + 1}",
                "Name the column in the header, or empty it.",
            )
        return row
