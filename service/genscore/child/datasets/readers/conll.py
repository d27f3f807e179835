"""CoNLL text: a word and its columns on each line, the last of them its label, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from genscore.child.datasets import limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, ready
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import label_names, loose
from genscore.child.datasets.readers.text import Text, end_of_lines
from genscore.errors import private, quoted

_DOCUMENT = b"-DOCSTART-"
_TAG = re.compile(rb"O|[BIESLU]-.+")
_WORD = re.compile(rb"[^\d.+,;|-][^,;|]*")
"""And not a number, nor a row of a table."""
_COMMENT = re.compile(rb"#+ ?[\w.]+ ?= |# id\s|##? \S+( \S+){4}")
"""As `# sent_id = 1` and `# id 7`. A # by itself is a word."""
_MOST_LINES_AGREE = 0.9
_FEWEST_SENTENCES = 3

_Line = tuple[int, list[bytes]]
"""Its number and its cells."""


@dataclass(frozen=True)
class _Layout:
    separator: bytes | None
    """None for any run of spaces and tabs."""
    columns: int
    word: int
    """The first column, or the second where the first numbers the words."""


def layout_of(text: Text) -> _Layout | None:
    """None for any other text, such as a table that has blank lines in it."""
    lines = [line.strip() for line in text.start.splitlines()[: -1 if len(text.start) >= 2**16 else None]]
    if b"" not in lines and not text.start.startswith(_DOCUMENT):  # which spares a table the rest
        return None
    lines = [line for line in lines if not line.startswith(_DOCUMENT) and not _COMMENT.match(line)]
    filled = list(filter(None, lines))
    has_tabs = sum(b"\t" in line for line in filled) >= _MOST_LINES_AGREE * len(filled)
    separator = b"\t" if has_tabs else None
    sentences = [[line.split(separator) for line in group] for is_filled, group in groupby(lines, bool) if is_filled]
    rows = [cells for sentence in sentences for cells in sentence]
    if not rows:
        return None
    if len(rows[0]) == 1:
        return _Layout(separator, columns=1, word=0) if _are_bare_words(text, sentences) else None
    if not (_has_entity_tags(rows) or _has_other_tags(text, sentences)):
        return None
    columns = Counter(map(len, rows)).most_common(1)[0][0]
    return _Layout(separator, columns, word=int(columns > 2 and all(map(_is_numbered, sentences))))


def _has_entity_tags(rows: list[list[bytes]]) -> bool:
    are_tags = [bool(_TAG.fullmatch(cells[-1].strip())) for cells in rows]
    return are_tags[0] and sum(are_tags) >= _MOST_LINES_AGREE * len(rows) and any(b"-" in cells[-1] for cells in rows)


def _has_other_tags(text: Text, sentences: list[list[list[bytes]]]) -> bool:
    """Such as parts of speech. As a table, the file would have no header to find its label by."""
    options, first = text.file.options, sentences[0][0]
    rows = [cells for sentence in sentences for cells in sentence]
    names = {loose(cell.decode(errors="replace")) for cell in first}
    if not options.header or options.label not in (None, "label") or options.labels or names & label_names(options):
        return False
    is_even = sum(len(cells) == len(first) for cells in rows) >= _MOST_LINES_AGREE * len(rows)
    is_a_tag = first[-1][:1].isalpha() and sum(cells[-1] == first[-1] for cells in rows) > 1
    return is_even and is_a_tag and _FEWEST_SENTENCES <= len(sentences) <= len(rows) / 2


def _are_bare_words(text: Text, sentences: list[list[list[bytes]]]) -> bool:
    """As a table, each word would be a row: without its sentence, and counted as independent of it."""
    rows = [cells for sentence in sentences for cells in sentence]
    is_even = sum(len(cells) == 1 for cells in rows) >= _MOST_LINES_AGREE * len(rows)
    are_words = 2 * sum(bool(_WORD.fullmatch(cells[0])) for cells in rows) > len(rows)
    has_sentences = _FEWEST_SENTENCES <= len(sentences) <= len(rows) / 2
    return bool(text.file.options.labels_from) and is_even and are_words and has_sentences


def _is_numbered(sentence: list[list[bytes]]) -> bool:
    numbers = [cells[0] for cells in sentence]
    return any(numbers == [b"%d" % (first + at) for at in range(len(numbers))] for first in (0, 1))


def read(text: Text, layout: _Layout) -> Contents:
    places = {"tokens": layout.word} | ({"label": -1} if layout.columns > 1 else {})

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        for sentences, share in _sentences(text, layout, text.piece_size(wanted, layout.columns)):
            lists = {
                name: [[cells[at].decode() for _, cells in each] for each in sentences] for name, at in places.items()
            }
            lines = np.array([each[0][0] for each in sentences], np.int64)
            yield ready(Block(pa.record_batch(lists), "the sentence at line", lines, share))

    first = next(_sentences(text, layout, 2**16))[0][0]
    as_labels = f", and column {layout.columns} as their labels" if "label" in places else ""
    text.file.notes.add(f"Column {layout.word + 1} was read as the words{as_labels}.")
    columns = [Column(name, (len(first),), "text", ragged=True) for name in places]
    return Contents(text.format("conll"), columns, chunks)


def _sentences(text: Text, layout: _Layout, size: int) -> Iterator[tuple[list[list[_Line]], float]]:
    """Some whole sentences at a time, with how much of the file is read."""
    sentence: list[_Line] = []
    unfinished_bytes = 0
    for piece in text.pieces(size, end_of_lines):
        finished = []
        for number, line in enumerate(text.decoded(piece).splitlines(), piece.first_line):
            # A piece of blank lines alone is passed over, and leaves a gap in the numbers.
            is_end = not line.strip() or line.startswith(_DOCUMENT)
            if sentence and (is_end or number > sentence[-1][0] + 1):
                finished.append(sentence)
                sentence, unfinished_bytes = [], 0
            if not is_end and (sentence or not _COMMENT.match(line)):
                sentence.append((number, _cells(text, layout, line, number)))
                unfinished_bytes += len(line)
        if unfinished_bytes > limits.MAX_ROW_BYTES:
            hint = "Put a blank line after each sentence."
            raise text.file.too_large(f"has a sentence at line {sentence[0][0]} of", limits.MAX_ROW_BYTES, hint)
        if finished:
            yield finished, piece.share
    if sentence:
        yield [sentence], 1.0


def _cells(text: Text, layout: _Layout, line: bytes, number: int) -> list[bytes]:
    cells = [cell.strip() for cell in line.rstrip().split(layout.separator)]
    if len(cells) != layout.columns:
        raise text.file.refusal(
            f"has {len(cells)} columns at line {number}, {private(quoted(line.decode()))}, "
            f"where its other lines have {layout.columns}",
            "Give each word a line with all its columns. If a word holds a space, separate the columns with tabs.",
        )
    return cells
