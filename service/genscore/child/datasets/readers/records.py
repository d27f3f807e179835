"""JSON Lines, and a JSON array of records."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from numpy.typing import NDArray

from genscore.child.datasets import cells, limits, lists
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, counted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import loose
from genscore.child.datasets.readers.text import Piece, Text, end_of_lines, filled_lines
from genscore.errors import GenscoreError, blamed, listed, private, quoted

Record = dict[str, Any]

_HINT = 'Write one JSON object for each row, as df.to_json(file, orient="records", lines=True) does.'
_SAMPLE_BYTES = 2**18
_ARRAY_BLOCK_CELLS = 2**16


def read(text: Text) -> Contents:
    return _read_array(text) if text.start.lstrip().startswith(b"[") else _read_lines(text)


def _read_array(text: Text) -> Contents:
    file, content = text.file, bytearray()
    for data, _ in text.parts(limits.BLOCK_BYTES):
        content += data
        if len(content) > limits.MAX_JSON_ARRAY_BYTES:
            hint = "Save it as JSON Lines or Parquet, which have no such limit."
            raise file.too_large("is a JSON array of", limits.MAX_JSON_ARRAY_BYTES, hint)
    records = _parse(file, text.decoded(Piece(bytes(content), 1, 1)), 1)
    for number, record in enumerate(records, 1):
        _check_record(file, record, f"record {number}")
    columns = _columns(file, records)

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        step = max(1, _ARRAY_BLOCK_CELLS // len(wanted.names))
        for start in range(0, len(records), step):
            part = records[start : start + step]
            share = (start + len(part)) / len(records)
            yield Chunk(
                partial(_block, part, wanted, "record", counted(start + 1, len(part)), share), part.__len__, share
            )

    return Contents(text.format("json"), columns, chunks, rows=len(records), samples=_samples(columns, records))


def _read_lines(text: Text) -> Contents:
    pieces = text.pieces(_SAMPLE_BYTES, end_of_lines)
    sample = [record for piece in islice(pieces, 1) for _, record in _records(text, piece)]
    if len(sample) == 1 and sample[0] and all(isinstance(value, dict | list) for value in sample[0].values()):
        raise text.file.refusal("is one JSON object of columns, not a record for each row", _HINT)
    columns = _columns(text.file, sample)
    texts = {key for record in sample for key, value in record.items() if isinstance(value, str)}
    lines = _Lines(text, {column.name for column in columns}, texts)
    omitted = {key for keys in set(map(tuple, sample)) for key in lines.keys.difference(keys)}
    samples = _samples(columns, sample)
    return Contents(text.format("jsonl"), columns, lines.chunks, samples=samples, omitted_keys=omitted)


@dataclass(frozen=True)
class _Lines:
    text: Text
    keys: set[str]
    texts: set[str]
    """The keys that hold text, which Arrow would otherwise turn into dates where it can."""

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        for piece in self.text.pieces(self.text.piece_size(wanted, len(self.keys)), end_of_lines):
            yield Chunk(partial(self._decode, piece, wanted), partial(_count, piece), piece.share)

    def _decode(self, piece: Piece, wanted: Wanted) -> Block | None:
        table = self._by_arrow(piece.data, wanted)
        if table is not None and table.num_rows == piece.lines:
            return Block(table, "line", counted(piece.first_line, piece.lines), piece.share)
        lines = piece.first_line + filled_lines(piece.data)
        if table is not None and table.num_rows == len(lines):
            return Block(table, "line", lines, piece.share)
        records = []
        for line, record in _records(self.text, piece):
            if late := [key for key in record.keys() - self.keys if not self._may_be_skipped(key)]:
                raise self.text.file.refusal(
                    f"has the key {private(quoted(min(late)))} at line {line}, but not in its first records",
                    "Give every record the same keys, with null for a missing value, "
                    f"or name the inputs in {blamed('features')}.",
                )
            records.append(record)
        return _block(records, wanted, "line", lines, piece.share) if records else None

    def _by_arrow(self, data: bytes, wanted: Wanted) -> pa.RecordBatch | None:
        """None if the piece is not clean: a key changes its type, comes or goes."""
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError):
            table = pyarrow.json.read_json(
                pa.py_buffer(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(pa.schema([(key, pa.string()) for key in self.texts])),
            )
            names = set(table.schema.names)
            if names.issuperset(wanted.names) and all(map(self._may_be_skipped, names - self.keys)):
                table = table.select(wanted.names)
                table.validate(full=True)  # pyarrow 21 lets text through that is not UTF-8
                if table.num_rows and "timestamp[" not in str(table.schema.types):
                    return table.combine_chunks().to_batches()[0]
        return None

    def _may_be_skipped(self, key: str) -> bool:
        options = self.text.file.options
        return bool(options.features) or loose(key) in map(loose, options.ignore)


def _count(piece: Piece) -> int:
    return len(filled_lines(piece.data))


def _records(text: Text, piece: Piece) -> Iterator[tuple[int, Record]]:
    lines = text.decoded(piece).splitlines()
    for index in filled_lines(piece.data).tolist():
        number = piece.first_line + index
        yield number, _check_record(text.file, _parse(text.file, lines[index], number), f"line {number}")


def _parse(file: DatasetFile, data: bytes, first_line: int) -> Any:
    try:
        return _DECODER.decode(data.decode())
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        near = error.doc[max(error.pos - 20, 0) :][:40]
        raise _invalid(file, place, f"{error.msg} near {private(quoted(near))}") from None
    except (ValueError, RecursionError) as error:
        raise _invalid(file, f"or after line {first_line}", str(error).partition(":")[0]) from None


def _invalid(file: DatasetFile, place: str, reason: str) -> GenscoreError:
    return file.refusal(f"is not valid JSON at {place}: {reason}", f"Is the file cut off? {_HINT}")


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a record has the same key twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_with_distinct_keys, strict=False)


def _check_record(file: DatasetFile, record: object, place: str) -> Record:
    if not isinstance(record, dict):
        raise file.refusal(f"has {private(quoted(record))} at {place}, which is not a JSON object", _HINT)
    return record


def _columns(file: DatasetFile, records: Sequence[Record]) -> list[Column]:
    """Spark and others leave out the keys of null values, so one record alone does not give the order."""
    if not any(records):
        raise file.empty()
    names: list[str] = []
    known: set[str] = set()
    orders = [keys for keys, _ in Counter(map(tuple, records)).most_common()]
    for keys in sorted(orders, key=len, reverse=True):
        for before, key in zip((None, *keys), keys, strict=False):
            if key not in known:
                names.insert(_place_after(names, before), key)
                known.add(key)
    places = {name: place for place, name in enumerate(names)}
    if any(list(keys) != sorted(keys, key=places.__getitem__) for keys in orders):
        file.notes.add(f"The records differ in the order of their keys, and were read as {listed(names)}.")
    with file.parsing("JSON"):
        "".join(names).encode()  # An escape can spell half a character, which no report could hold.
        return [_column(name, records) for name in names]


def _column(name: str, records: Sequence[Record]) -> Column:
    """By the first record that has a value for it. An empty list tells a shape, but not what the lists hold."""
    first = next((record[name] for record in records if record.get(name) is not None), None)
    filled = next((record[name] for record in records if record.get(name) not in (None, [])), None)
    shape = lists.shape_of(cells.objects([first]))
    is_text = any(isinstance(value, str) for value in lists.innermost(filled)[:1])
    return Column(name, shape, "text" if is_text else "numbers", ragged=bool(shape))


def _samples(columns: Sequence[Column], records: Sequence[Record]) -> dict[str, list[Any]]:
    first = records[: limits.SAMPLE_ROWS]
    plain = [column for column in columns if not column.shape]
    names = [c.name for c in plain if c.holds == "text" or isinstance(first[0].get(c.name), dict)]
    return {name: [record.get(name) for record in first] for name in names}


def _place_after(names: list[str], before: str | None) -> int:
    if before is None:
        return 0
    return len(names) if before == names[-1] else names.index(before) + 1


def _block(records: Sequence[Record], wanted: Wanted, noun: str, places: NDArray[np.integer], share: float) -> Block:
    columns = {name: cells.objects([record.get(name) for record in records]) for name in wanted.names}
    return Block(columns, noun, places, share)
