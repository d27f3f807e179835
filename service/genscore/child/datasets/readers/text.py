"""A text file as UTF-8 in whole rows, whatever its compression and encoding."""

import codecs
import gzip
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from genscore.child.datasets import limits
from genscore.child.datasets.file import DatasetFile

_HEAD_BYTES = 2**16
_HEAD_LINES = 60
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Western languages put accented letters among plain ones; Cyrillic, Greek and East Asian encodings do not.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")


@dataclass(frozen=True)
class Piece:
    """Whole rows."""

    data: bytes
    first_line: int
    share: float


class Text:
    def __init__(self, file: DatasetFile, gzipped: bool) -> None:
        self.file, self.gzipped = file, gzipped
        with closing(self._unpacked(_HEAD_BYTES)) as parts:
            self.signature = next(parts, (b"", 1))[0]
        self._encoding, self._mark_bytes = _encoding_of(self.signature)
        if self._encoding != "utf-8":
            file.notes.add(f"The text was read as {self._encoding[:6].upper()}.")

    def format(self, name: str) -> str:
        return f"{name}.gz" if self.gzipped else name

    @cached_property
    def head(self) -> bytes:
        """Enough lines to tell the dialect by. It ends within a line only if the file does, or the line is huge."""
        head, lines = bytearray(), 0
        with closing(self.parts(_HEAD_BYTES)) as parts:
            for data, _ in parts:
                if lines >= _HEAD_LINES or len(head) > limits.MAX_ROW_BYTES:
                    return bytes(head[: end_of_lines(bytes(head)) or None])
                head += data
                lines += count_lines(data)
        return bytes(head)

    def pieces(self, size: int, end_of_rows: Callable[[bytes], int], skip_lines: int = 0) -> Iterator[Piece]:
        """`end_of_rows` says how many bytes at the start of its argument are whole rows."""
        rest, line = b"", 1
        for data, share in self._terminated(size):
            rest += data
            while line <= skip_lines and (end := re.search(rb"\r\n|\n|\r(?=.)", rest, re.DOTALL)):
                rest, line = rest[end.end() :], line + 1
            if line > skip_lines and (length := end_of_rows(rest)):
                piece, rest = Piece(rest[:length], line, share), rest[length:]
                line += count_lines(piece.data)
                yield piece
            if len(rest) > limits.MAX_ROW_BYTES:
                hint = "Check that line for a quote that is not closed."
                raise self.file.too_large(f"has a row at line {line} that takes", limits.MAX_ROW_BYTES, hint)
        if rest:
            raise self.file.refusal(
                f"has a quote in the row at line {line} that is not closed properly",
                'Is the file cut off? A quote inside quoted text must be doubled: "5"" disk". '
                "Spark does so if its option escape is a quote, and R's write.table if qmethod is double.",
            )

    def _terminated(self, size: int) -> Iterator[tuple[bytes, float]]:
        """Ends the last line, at the cost of a look ahead."""
        parts = self.parts(size)
        last = next(parts, (b"", 1.0))
        for part in parts:
            yield last
            last = part
        yield (last[0] if last[0].endswith(b"\n") else last[0] + b"\n"), 1.0

    def parts(self, size: int) -> Generator[tuple[bytes, float], None, None]:
        """Cut anywhere, each with the share of the file that is read. Windows-1252 is left to `decoded`."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        skip = self._mark_bytes
        with self.file.parsing(f"{self._encoding.upper()} text"):
            for data, share in self._unpacked(size):
                data, skip = data[skip:], 0
                yield (data if self._encoding == "utf-8" else decoder.decode(data).encode()), share
            decoder.decode(b"", final=True)

    def _unpacked(self, size: int) -> Generator[tuple[bytes, float], None, None]:
        with self.file.parsing("gzip" if self.gzipped else "text"), self.file.path.open("rb") as stored:
            stream = gzip.GzipFile(fileobj=stored) if self.gzipped else stored
            while data := stream.read(size):
                self.file.check_unpacked(stream.tell())
                yield data, min(stored.tell() / max(self.file.bytes, 1), 1)

    def decoded(self, piece: Piece) -> bytes:
        """Valid UTF-8. The first byte that is not may come anywhere in a file, so this is decided line by line."""
        if _is_utf8(piece.data):
            return piece.data
        self.file.notes.add("Text that is not UTF-8 was read as Windows-1252.")
        lines = piece.data.splitlines(keepends=True)
        for index, line in enumerate(lines):
            if not _is_utf8(line):
                if _NOT_WESTERN.search(line):
                    place = f"at line {piece.first_line + index}"
                    predicate = f"has text {place} whose encoding is not UTF-8, UTF-16 or Windows-1252"
                    raise self.file.refusal(predicate, "Save it as UTF-8.")
                lines[index] = line.decode("cp1252").encode()
        return b"".join(lines)


def end_of_lines(data: bytes) -> int:
    """A carriage return at the very end may be half of a line end, so it waits for the next part."""
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, -1)) + 1


def count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    feeds = codes == ord("\n")
    lone_returns = np.count_nonzero((codes[:-1] == ord("\r")) & ~feeds[1:]) if b"\r" in data else 0
    return int(np.count_nonzero(feeds) + lone_returns + data.endswith(b"\r"))


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def _encoding_of(start: bytes) -> tuple[str, int]:
    """The encoding of a file that starts so, and the length of its byte order mark."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding, len(mark)
    even, odd = start[0:512:2], start[1:512:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 20:
            return encoding, 0
    return "utf-8", 0
