"""A text file as UTF-8 in whole rows, whatever its compression and encoding."""

import codecs
import gzip
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO

import chardet
import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import limits
from genscore.child.datasets.blocks import Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.errors import GenscoreError

_HEAD_BYTES = 2**16
_HEAD_LINES = 60
_CACHED_BYTES = 2**18
_LOOK_AHEAD_BYTES = 2**14
_LONG_HEAD_BYTES = 8 * limits.MB
_SEPARATORS_AS_SPACES = bytes.maketrans(b",;|", b"   ")
_GZIP_SIGNATURE = b"\x1f\x8b"
_WIDE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Western languages put accented letters among plain ones; Cyrillic, Greek and East Asian encodings do not.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_AMONG_PLAIN_LETTERS = re.compile(rb"[A-Za-z][\xc0-\xff]|[\xc0-\xff][A-Za-z]")
_SHORT_CYRILLIC_WORD = re.compile(rb"[\xb3\xb8\xc0-\xff]{2}|[\xcc\xec]")
"""In Windows-1251: any two letters, or the one that stands for male."""


@dataclass(frozen=True)
class Piece:
    """Whole rows."""

    data: bytes
    first_line: int
    share: float
    lines: int = 0


class Text:
    def __init__(self, file: DatasetFile) -> None:
        self.file = file
        with file.parsing("text"), file.open() as stored:
            self._gzipped = stored.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE
        with closing(self._unpacked(_HEAD_BYTES)) as parts:
            self.signature = next(parts, (b"", 1))[0]
        self._encoding = _encoding_of(self.signature)
        if self._encoding != "utf-8":
            file.notes.add(f"The text was read as {self._encoding[:6].upper()}.")

    def piece_size(self, wanted: Wanted, columns: int) -> int:
        """A small piece is enough to estimate the number of rows, unless gzip's read-ahead blurs its share."""
        return _HEAD_BYTES if wanted.stop == 0 and not self._gzipped else limits.block_bytes(columns)

    def format(self, name: str) -> str:
        """The format's name, with its packing."""
        return f"{name}.gz" if self._gzipped else name

    @cached_property
    def start(self) -> bytes:
        """The first few kilobytes, cut anywhere."""
        with closing(self.parts(_HEAD_BYTES)) as parts:
            return next(parts, (b"", 1))[0]

    @cached_property
    def head(self) -> bytes:
        """Enough lines to tell the dialect by. It ends within a line only if the file does."""
        head = bytearray()
        lines = filled = whole = 0
        with closing(self.parts(_HEAD_BYTES)) as parts:
            for data, _ in parts:
                if filled > 1 and (lines >= _HEAD_LINES or whole > _LONG_HEAD_BYTES):
                    return bytes(head[:whole])
                if whole > limits.MAX_ROW_BYTES:
                    raise self.file.too_large("starts with blank lines that take", limits.MAX_ROW_BYTES, "Remove them.")
                head += data
                if end := end_of_lines(data):
                    ended = bytes(head[whole : len(head) - len(data) + end])
                    lines, whole = lines + count_lines(ended), whole + len(ended)
                    filled += len(filled_lines(ended.translate(_SEPARATORS_AS_SPACES)))
                if len(head) - whole > limits.MAX_ROW_BYTES:
                    raise self._too_long(lines + 1)
        return bytes(head)

    def pieces(self, size: int, end_of_rows: Callable[[bytes], int], skip_lines: int = 0) -> Iterator[Piece]:
        """`end_of_rows` says how many bytes at the start of its argument are whole rows."""
        rest, line = b"", 1
        waiting: list[bytes] = []
        waiting_bytes = 0
        for data, share, is_last in self._terminated(size):
            waiting.append(data)
            waiting_bytes += len(data)
            # Looking for the end of a long row only when it has doubled keeps the time linear.
            if not is_last and waiting_bytes < min(len(rest), limits.MAX_ROW_BYTES - len(rest)):
                continue
            rest = b"".join([rest, *waiting]) if rest or len(waiting) > 1 else data
            waiting, waiting_bytes = [], 0
            if line <= skip_lines:
                rest, skipped = _without_lines(rest, skip_lines - line + 1)
                line += skipped
            if line > skip_lines and (length := end_of_rows(rest)):
                rows, rest = rest[:length], rest[length:]
                piece = Piece(rows, line, share, count_lines(rows))
                line += piece.lines
                if not rows.isspace():
                    yield piece
            if len(rest) > limits.MAX_ROW_BYTES:
                raise self._too_long(line)
        if rest:
            raise self.file.refusal(
                f"has a quote in the row at line {line} that is not closed properly",
                'Is the file cut off? A quote inside quoted text must be doubled: "5"" disk". '
                "Spark does so if its option escape is a quote, and R's write.table if qmethod is double.",
            )

    def _too_long(self, line: int) -> GenscoreError:
        hint = "Check that line for a quote that is not closed, and the file for its line ends."
        return self.file.too_large(f"has a row at line {line} that takes", limits.MAX_ROW_BYTES, hint)

    def _terminated(self, size: int) -> Iterator[tuple[bytes, float, bool]]:
        """The `parts`, each with whether it is the last. That one ends its line."""
        parts = self.parts(size)
        last = next(parts, (b"", 1.0))
        for part in parts:
            yield *last, False
            last = part
        yield (last[0] if last[0].endswith(b"\n") else last[0] + b"\n"), 1.0, True

    def parts(self, size: int) -> Generator[tuple[bytes, float], None, None]:
        """Cut anywhere, each with the share of the file that is read. Windows-1252 is left to `decoded`."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        byte_order_mark = codecs.BOM_UTF8
        with self.file.parsing(f"{self._encoding.upper()} text"):
            for data, share in self._unpacked(size):
                as_utf8 = data if self._encoding == "utf-8" else decoder.decode(data).encode()
                yield as_utf8.removeprefix(byte_order_mark), share
                byte_order_mark = b""
            decoder.decode(b"", final=True)

    def _unpacked(self, size: int) -> Generator[tuple[bytes, float], None, None]:
        file = self.file
        stored_bytes = max(file.part.member.file_size if file.part else file.bytes, 1)
        # The gzipped parts of a zip share its limit, each by its size.
        weight = file.bytes / max(file.part.member.compress_size, 1) if file.part else 1
        with file.parsing("gzip" if self._gzipped else "text"), file.open() as stored:
            stream = gzip.GzipFile(fileobj=stored) if self._gzipped else stored
            while data := stream.read(size if self._gzipped or file.part else _up_to_a_line_end(stored, size)):
                if self._gzipped:
                    file.check_unpacked(round(stream.tell() * weight))
                yield data, min(stored.tell() / stored_bytes, 1)

    def decoded(self, piece: Piece) -> bytes:
        """Valid UTF-8. The first byte that is not may come anywhere in a file, so this is decided line by line."""
        if _is_utf8(piece.data):
            return piece.data
        self.file.notes.add("Text that is not UTF-8 was read as Windows-1252.")
        lines = piece.data.splitlines(keepends=True)
        others = {index: line for index, line in enumerate(lines) if not _is_utf8(line)}
        looks_western = any(map(_AMONG_PLAIN_LETTERS.search, others.values()))
        for index, line in others.items():
            if _NOT_WESTERN.search(line) or (not looks_western and _SHORT_CYRILLIC_WORD.search(line)):
                place = f"at line {piece.first_line + index}"
                predicate = f"has text {place} whose encoding is not UTF-8, UTF-16 or Windows-1252"
                raise self.file.refusal(predicate, "Save it as UTF-8.")
            lines[index] = line.decode("cp1252").encode()
        return b"".join(lines)


def _up_to_a_line_end(stored: IO[bytes], size: int) -> int:
    """At least `size`. A part that ends with its line becomes a piece without being copied."""
    ahead = os.pread(stored.fileno(), min(size, _LOOK_AHEAD_BYTES), stored.tell() + size)
    return size + ahead.find(b"\n") + 1


def _without_lines(data: bytes, most: int) -> tuple[bytes, int]:
    """What follows the first lines, and how many those were."""
    ends = [line_end.end() for line_end in islice(re.finditer(rb"\r\n|\n|\r(?=.)", data, re.DOTALL), most)]
    return data[max(ends, default=0) :], len(ends)


def end_of_lines(data: bytes) -> int:
    """A carriage return at the very end may be half of a line end, so it waits for the next part."""
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, -1)) + 1


def count_lines(data: bytes) -> int:
    """It takes a part at a time, which stays in the processor's cache."""
    codes, has_returns = np.frombuffer(data, np.uint8), b"\r" in data
    lines = int(data.endswith(b"\r"))
    for start in range(0, len(codes), _CACHED_BYTES):
        part = codes[start : start + _CACHED_BYTES + 1]  # one byte more, to see what follows a carriage return
        feeds = part == ord("\n")
        lines += int(np.count_nonzero(feeds[:_CACHED_BYTES]))
        if has_returns:
            lines += int(np.count_nonzero((part[:-1] == ord("\r")) & ~feeds[1:]))
    return lines


def filled_lines(data: bytes) -> NDArray[np.intp]:
    """The indices of the lines that hold more than white space. `data` ends with a line end."""
    if not data or data.isspace():
        return np.empty(0, np.intp)
    starts = np.append(0, _line_ends(data)[:-1] + 1)
    return np.flatnonzero(np.maximum.reduceat(np.frombuffer(data, np.uint8), starts) > ord(" "))


def _line_ends(data: bytes) -> NDArray[np.intp]:
    """The position of each line's last byte."""
    codes = np.frombuffer(data, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in data:
        is_end |= (codes == ord("\r")) & ~np.append(is_end[1:], False)
    return np.flatnonzero(is_end)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _encoding_of(start: bytes) -> str:
    """Code pages are left to `Text.decoded`: on a table's few words, chardet mistakes one for another."""
    if b"\x00" not in start:  # which spares every other file the loading of chardet's models
        return "utf-8"
    found = chardet.detect(
        start, max_bytes=512, include_encodings=_WIDE_ENCODINGS, no_match_encoding=None, compat_names=False
    )
    return found["encoding"] or "utf-8"
