"""One array of an npz file, a few rows at a time."""

import copy
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

_PACKED_BYTES = 2**14
_COLUMN_STEP_BYTES = 2**12
_CURSOR_BYTES = 2**16
"""About what the state of one decompressor takes."""


@dataclass(frozen=True)
class StoredArray:
    member: zipfile.ZipInfo
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    header_bytes: int

    @classmethod
    def describe(cls, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> "StoredArray":
        with archive.open(member) as stream:
            is_first_version = np.lib.format.read_magic(stream) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            array = cls(member, *read(stream), stream.tell())
        size = array.header_bytes + math.prod(array.shape) * array.dtype.itemsize
        if not array.dtype.hasobject and (size != member.file_size or min(array.shape, default=0) < 0):
            raise ValueError(f"{member.filename} does not have the size that it declares")
        return array

    @property
    def rows(self) -> int | None:
        return self.shape[0] if self.shape else None

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def can_seek(self) -> bool:
        """Whether a row can be reached without reading those before it."""
        return self.member.compress_type == zipfile.ZIP_STORED and not (self.fortran_order and len(self.shape) > 1)

    def blocks(self, archive: zipfile.ZipFile, file: IO[bytes], step: int, first_row: int) -> Iterator[NDArray[Any]]:
        """`step` rows each, but for the last. `first_row` must be 0 unless the array `can_seek`."""
        if self.fortran_order and len(self.shape) > 1:
            for window in self._windows(archive, file, step):
                yield from (window[start : start + step] for start in range(0, len(window), step))
            return
        if first_row:
            cursor = _Cursor(file, self.member, skip=self.header_bytes + first_row * self.row_bytes)
            yield from self._read(cursor.read, step, first_row)
            return
        with archive.open(self.member) as stream:
            stream.read(self.header_bytes)
            yield from self._read(stream.read, step, 0)

    def _read(self, read: Callable[[int], bytes], step: int, first_row: int) -> Iterator[NDArray[Any]]:
        for start in range(first_row, self.shape[0], step):
            rows = min(step, self.shape[0] - start)
            yield np.frombuffer(read(rows * self.row_bytes), self.dtype).reshape(rows, *self.shape[1:])

    def _windows(self, archive: zipfile.ZipFile, file: IO[bytes], step: int) -> Iterator[NDArray[Any]]:
        """Fortran order stores one column after the other, so each column gets a cursor of its own."""
        total, item_bytes = self.shape[0], self.dtype.itemsize
        if total * item_bytes <= _CURSOR_BYTES:
            data = archive.read(self.member)
            yield np.frombuffer(data, self.dtype, offset=self.header_bytes).reshape(self.shape, order="F")
            return
        cursors = self._column_cursors(file)
        step *= math.ceil(_COLUMN_STEP_BYTES / (step * item_bytes))
        for start in range(0, total, step):
            rows = min(step, total - start)
            data = b"".join(cursor.read(rows * item_bytes) for cursor in cursors)
            yield np.frombuffer(data, self.dtype).reshape((rows, *self.shape[1:]), order="F")

    def _column_cursors(self, file: IO[bytes]) -> list["_Cursor"]:
        scout, cursors = _Cursor(file, self.member), []
        checksum = zlib.crc32(scout.read(self.header_bytes))
        column_bytes = self.shape[0] * self.dtype.itemsize
        for _ in range(math.prod(self.shape[1:])):
            cursors.append(scout.fork())
            for start in range(0, column_bytes, _CURSOR_BYTES):
                checksum = zlib.crc32(scout.read(min(_CURSOR_BYTES, column_bytes - start)), checksum)
        if checksum != self.member.CRC:
            raise ValueError(f"{self.member.filename} fails its checksum")
        return cursors


class _Cursor:
    """A place in a zip member that can be copied, which `zipfile` does not offer."""

    def __init__(self, file: IO[bytes], member: zipfile.ZipInfo, skip: int = 0) -> None:
        """Only a member that is not compressed can `skip` bytes."""
        file.seek(member.header_offset)
        local_header = struct.Struct("<26xHH")
        name_bytes, extra_bytes = local_header.unpack(file.read(local_header.size))
        self._file, self._offset = file, file.tell() + name_bytes + extra_bytes + skip
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS) if member.compress_type else None

    def fork(self) -> "_Cursor":
        twin = copy.copy(self)
        twin._inflater = self._inflater and self._inflater.copy()
        return twin

    def read(self, size: int) -> bytes:
        parts = []
        while size:
            self._file.seek(self._offset)
            packed = self._file.read(_PACKED_BYTES if self._inflater else size)
            part = self._inflater.decompress(packed, size) if self._inflater else packed
            if not part and (not packed or (self._inflater and self._inflater.eof)):
                raise EOFError("an array ends early")
            self._offset += len(packed) - (len(self._inflater.unconsumed_tail) if self._inflater else 0)
            parts.append(part)
            size -= len(part)
        return b"".join(parts)
